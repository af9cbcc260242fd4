"""Evaluates one trial. A function of the job's folder alone: it reads neither the journal nor git."""

import dataclasses
import json
import signal
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hillstep import files, settings, workspace
from hillstep.errors import Crash, UserError
from hillstep.loop import guards
from hillstep.loop.events import Verdict
from hillstep.loop.seal import Seal
from hillstep.sandbox import crashes
from hillstep.tasks import Bench, Candidate, Task
from hillstep.text import one_line

ENTRY = f"{__name__}:evaluate"
JOB, VERDICT, FINDINGS, REFUSAL = "job.json", "verdict.json", "findings.json", "refusal.txt"


@dataclass(frozen=True)
class Job:
    root: str
    config: dict[str, Any]
    seal: dict[str, Any]
    trial: int
    benches: dict[str, list[str]]  # their paths, by trial number: this trial's and its rivals'
    verdicts: dict[str, dict[str, Any]]  # the rivals', likewise
    best: int | None
    record_holder: int | None
    repeats: list[list[float]]
    drift: float
    size: int  # of the idea's code
    guards: list[dict[str, Any]]  # each keep's readings

    def bench(self, trial: int) -> Bench:
        idea, artifacts, log, shared = map(Path, self.benches[str(trial)])
        return Bench(idea, artifacts, log, shared, baseline=self.best is None)


def make_task(config: dict[str, Any], root: Path) -> Task:
    task: Task = workspace.locate(config["task"]["_target_"], root)(config, root)
    return task


def evaluate(folder: Path) -> None:
    """Leaves a verdict in the folder, or a refusal if the trial could not be judged fairly."""
    job = Job(**json.loads((folder / JOB).read_bytes()))
    root, seal, started = Path(job.root), Seal(**job.seal), time.monotonic()
    try:
        seal.verify(make_task(job.config, root), job.config, root)
        try:
            verdict = _judge(job, folder / FINDINGS)
        except Crash as crash:
            verdict = Verdict("crash", crashes.ground(crash), one_line(str(crash)), against=job.best)
        seal.verify(make_task(job.config, root), job.config, root)
    except UserError as error:
        files.write(folder / REFUSAL, str(error))
        return
    verdict = dataclasses.replace(verdict, seconds=round(time.monotonic() - started, 2))
    files.write(folder / VERDICT, json.dumps(dataclasses.asdict(verdict)))


def _judge(job: Job, findings: Path) -> Verdict:
    from hillstep.loop import explaining
    from hillstep.loop.judge import Contest, Rival, judge

    task = make_task(job.config, Path(job.root))
    rules = settings.Autoresearch(**job.config["autoresearch"])
    # The sandbox limits the idea's code. This ends a worker whose own fitting never does.
    signal.alarm(int(6 * 3600 + 10 * max(rules.trial_seconds or 0, rules.baseline_repeats * task.seconds)))

    def rival(trial: int) -> Rival:
        def load() -> Candidate:
            try:
                return task.load(job.bench(trial))
            except Crash as crash:  # no fault of the idea that is on trial
                raise UserError(f"Trial {trial}, which was kept, cannot be run again: {crash}") from crash

        return Rival(trial, Verdict(**job.verdicts[str(trial)]), load)

    rivals = {trial: rival(trial) for trial in (job.best, job.record_holder) if trial}
    bench = job.bench(job.trial)
    candidate = guards.Recorder(task.load(bench))
    size = job.size if candidate.size is None else candidate.size
    best, holder = rivals.get(job.best or 0), rivals.get(job.record_holder or 0)
    contest = Contest(job.trial, candidate, size, task.goal, rules, best, holder, job.repeats, job.drift)
    verdict = judge(contest)
    if verdict.ground == "same":  # nothing was measured
        return verdict
    shell = getattr(candidate, "shell", None) or guards.beside_idea(task, bench, job.config, Path(job.root))
    # On the run's shared seed, so that a guard's readings of two trials differ by the idea alone.
    seed = contest.seeds(0)[0]
    verdict = guards.apply(verdict, settings.guards(job.config), job.guards, shell, seed, candidate.details)
    explaining.leave(findings, task, contest, verdict)
    return verdict
