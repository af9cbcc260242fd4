"""Evaluates one trial. A function of the job's folder alone: it reads neither the journal nor git."""

import dataclasses
import json
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hillstep import files, settings, workspace
from hillstep.errors import Crash, UserError
from hillstep.launchers import REFUSAL, Needs, hardware
from hillstep.loop import guards
from hillstep.loop.events import Verdict
from hillstep.loop.fingerprints import Fingerprints
from hillstep.loop.verdict import Noise
from hillstep.sandbox import crashes
from hillstep.tasks import Bench, Candidate, Explains, InCopy, Measurement, Task, traits
from hillstep.text import one_line

ENTRY = f"{__name__}:evaluate"
JOB, VERDICT, FINDINGS = "job.json", "verdict.json", "findings.json"
EARLIER = "earlier.json"  # the verdict against an older best, if the trial is being judged again
MEASURED = "measured"  # beside a verdict's fields: the score and details for each seed, where scores are all there is
COMMIT = "commit"  # likewise: the idea that it is about


@dataclass(frozen=True)
class Job:
    config: dict[str, Any]
    fingerprints: dict[str, Any]
    trial: int
    benches: dict[str, list[str]]  # their paths in the workspace, by trial number: this trial's and its rivals'
    verdicts: dict[str, dict[str, Any]]  # the rivals', likewise
    best: int | None
    record_holder: int | None
    noise: dict[str, Any]  # between seeds, from all earlier repeats
    drift: float
    size: int  # of the idea's code
    guards: list[dict[str, Any]]  # each keep's readings
    packed: dict[str, Any] | None = None  # for a node that has only a copy of the workspace
    commit: str = ""

    def bench(self, trial: int, root: Path) -> Bench:
        idea, artifacts, log, shared = (root / path for path in self.benches[str(trial)])
        artifacts.mkdir(parents=True, exist_ok=True)
        return Bench(idea, artifacts, log, shared, baseline=self.best is None)


def make_task(config: dict[str, Any], root: Path) -> Task:
    task: Task = workspace.locate(config["task"]["_target_"], root)(config, root)
    return task


def needs(task: Task) -> Needs:
    return Needs(traits(task).uses_gpu, traits(task).timed, task.seconds)


class Remembering(guards.Recorder):
    """Gives a seed's score again without measuring, so that a second verdict rests on the runs of the first."""

    def __init__(self, candidate: Candidate, known: dict[str, Any]) -> None:
        super().__init__(candidate)
        self.known = known

    def measure(self, seed: int) -> Measurement:
        if str(seed) in self.known:
            score, details = self.known[str(seed)]
            self.details.append(details)
            return Measurement(score, details=details)
        measurement = super().measure(seed)
        if measurement.losses is None and isinstance(measurement.score, int | float):
            self.known[str(seed)] = measurement.score, measurement.details
        return measurement


def evaluate(folder: Path) -> None:
    """Leaves a verdict in the folder, or a refusal if the trial could not be judged fairly."""
    job = Job(**json.loads((folder / JOB).read_bytes()))
    earlier = json.loads((folder / EARLIER).read_bytes()) if (folder / EARLIER).exists() else {}
    root, started, measured = folder.parents[3], time.monotonic(), earlier.get(MEASURED, {})  # runs/RUN/jobs/TRIAL
    try:
        task = _verified_task(job, root)
        machine = _machine(job, needs(task), run=folder.parents[1].name)
        try:
            verdict = _judge(job, task, root, measured, folder / FINDINGS)
        except Crash as crash:
            verdict = Verdict("crash", crashes.ground(crash), one_line(str(crash)), against=job.best)
        _verified_task(job, root)
    except UserError as error:
        files.write(folder / REFUSAL, str(error))
        return
    if verdict.status != "keep" and verdict.ground != "noise":  # it will not be judged again, and they may be large
        files.remove(job.bench(job.trial, root).artifacts)
    seconds = round(time.monotonic() - started + earlier.get("seconds", 0), 2)
    verdict = dataclasses.replace(verdict, seconds=seconds, hardware=machine)
    files.write(folder / VERDICT, json.dumps(vars(verdict) | {MEASURED: measured, COMMIT: job.commit}))


def _verified_task(job: Job, root: Path) -> Task:
    task, fingerprints = make_task(job.config, root), Fingerprints(**job.fingerprints)
    if job.packed is None:
        fingerprints.verify(task, job.config, root)
    else:
        from hillstep.tasks import travel

        fingerprints.verify_node(job.packed["outside"], job.packed["versions"], root)
        travel.of(task).unpack(job.packed["notes"])
    return task


def _machine(job: Job, needs: Needs, run: str) -> dict[str, Any]:
    machine = hardware.describe(settings.LauncherSettings(**job.config["launcher"]).wants_gpu(needs.gpu))
    best = job.verdicts.get(str(job.best), {}).get("hardware", {}).get("device")
    if needs.timed and best not in (None, machine["device"]):
        raise UserError(
            f"This run's score depends on speed, and its best was measured on {best}, but trial {job.trial} got "
            f"{machine['device']} on {machine['host']}. No iteration was spent. To go on, use such a device, with the "
            "same launcher.workers and .cpus (on a cluster, ask with .accelerator, .constraint or .partition). "
            f"Or measure the best afresh on this one: `hillstep new --from {run}`."
        )
    return machine


def _unnoticed_cuts(candidate: InCopy, bench: Bench) -> int:
    """The code that an idea has cut from files which nothing runs. It still counts towards the idea's size."""
    from hillstep.loop.idea import code_size

    cuts = 0
    for name, content in candidate.unread().items():
        left = (bench.idea / name).read_bytes() if (bench.idea / name).is_file() else b""
        cuts += max(0, code_size({name: content}) - code_size({name: left})) if left != content else 0
    return cuts


def _judge(job: Job, task: Task, root: Path, measured: dict[str, Any], findings: Path) -> Verdict:
    from hillstep.loop.judge import Contest, Rival, judge

    rules = settings.Autoresearch(**job.config["autoresearch"])
    # The sandbox limits the idea's code. This ends a worker whose own fitting never does.
    signal.alarm(int(6 * 3600 + 10 * max(rules.trial_seconds or 0, rules.baseline_repeats * task.seconds)))

    def rival(trial: int) -> Rival:
        def load() -> Candidate:
            try:
                return task.load(job.bench(trial, root))
            except Crash as crash:  # no fault of the idea that is on trial
                raise UserError(f"Trial {trial}, which was kept, cannot be run again: {crash}") from crash

        return Rival(trial, Verdict(**job.verdicts[str(trial)]), load)

    rivals = {trial: rival(trial) for trial in (job.best, job.record_holder) if trial}
    bench = job.bench(job.trial, root)
    candidate = Remembering(loaded := task.load(bench), measured)
    size = job.size if candidate.size is None else candidate.size
    size += _unnoticed_cuts(loaded, bench) if isinstance(loaded, InCopy) else 0
    best, holder = rivals.get(job.best or 0), rivals.get(job.record_holder or 0)
    noise = dataclasses.replace(Noise(**job.noise), drift=job.drift)
    contest = Contest(job.trial, candidate, size, task.goal, rules, best, holder, noise)
    verdict = judge(contest)
    if verdict.ground == "same":  # nothing was measured
        return verdict
    shell = loaded.shell if isinstance(loaded, InCopy) else guards.beside_idea(task, bench, job.config, root)
    # On the run's shared seed, so that a guard's readings of two trials differ by the idea alone.
    seed = contest.seeds(0)[0]
    verdict = guards.apply(verdict, settings.guards(job.config), job.guards, shell, seed, candidate.details)
    if isinstance(task, Explains):
        explain(findings, task, loaded, best.candidate if best else None, verdict.status == "keep")
    return verdict


def explain(path: Path, task: Explains, idea: Candidate, rival: Candidate | None, kept: bool) -> None:
    """Writes a trial's findings, or why there are none."""
    try:
        found = task.explain(idea, rival, kept)
        content = json.dumps({key: value for key, value in dataclasses.asdict(found).items() if value != []})
    except Exception as error:  # the verdict stands, whatever went wrong here
        content = json.dumps({"failure": one_line(f"{type(error).__name__}: {error}", 300)})
    with suppress(OSError):
        files.write(path, content)
