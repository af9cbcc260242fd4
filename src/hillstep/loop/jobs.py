"""A trial's job folder: writing one, reading what the worker left, and whether that verdict still holds."""

import json
import platform
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hillstep import files, settings
from hillstep.launchers import JobFiles
from hillstep.loop import calibration, fingerprints, guards, idea, worker
from hillstep.loop.events import Verdict
from hillstep.loop.run import Run
from hillstep.loop.state import State, Trial
from hillstep.sandbox import reach
from hillstep.tasks import Bench, traits, travel

LAUNCHER = "launcher.json"  # the settings under which the job was started, which a later command may not share


def write(run: Run, number: int, travelling: bool) -> JobFiles | None:
    """Against the present best. Only an earlier verdict stays, so that what a killed attempt left is never read."""
    state, folder = run.state, run.job(number)
    first = earlier(run, number)
    if first is None:
        for path in (folder, run.log(number)):
            files.remove(path)
    else:
        for path in folder.iterdir():
            if path.name != worker.EARLIER:
                files.remove(path)
    if not (first and first.scores):  # scores are used again, and so are the weights that they came from
        files.remove(run.artifacts(number))
    rivals = {trial.number: trial for trial in (state.best, state.record_holder) if trial}
    commits = {number: state.in_flight[number].commit} | {n: trial.idea.commit for n, trial in rivals.items()}
    benches = {n: run.export(n, commit, folder / str(n)) for n, commit in commits.items()}
    job_files = packed = None
    if travelling:
        job_files, packed = _job_files(
            run, folder, replace(benches[number], baseline=not rivals), list(rivals.values())
        )
    job = worker.Job(
        config=run.config,
        fingerprints=vars(run.fingerprints),
        trial=number,
        benches={
            str(n): [str(path.relative_to(run.root)) for path in (b.idea, b.artifacts, b.log, run.shared)]
            for n, b in benches.items()
        },
        verdicts={str(n): vars(trial.verdict) for n, trial in rivals.items()},
        best=state.best.number if state.best else None,
        record_holder=state.record_holder.number if state.record_holder else None,
        noise=vars(calibration.noise(state)),
        drift=calibration.drift(state.calibrations) or 0.0,
        size=idea.code_size(run.history.read(commits[number])),
        guards=[trial.verdict.guards for trial in state.keeps],
        packed=packed,
        commit=commits[number],
    )
    files.write(folder / worker.JOB, json.dumps(vars(job)))
    files.write(folder / LAUNCHER, json.dumps(run.config["launcher"]))
    return job_files


def verdict(run: Run, number: int) -> Verdict | None:
    return _verdict(run, number, worker.VERDICT)


def earlier(run: Run, number: int) -> Verdict | None:
    """The verdict that was set aside because the best changed."""
    return _verdict(run, number, worker.EARLIER)


def set_aside(run: Run, number: int) -> None:
    (run.job(number) / worker.VERDICT).replace(run.job(number) / worker.EARLIER)


def holds(state: State, found: Verdict) -> bool:
    """Whether a verdict may be recorded, although the best may have changed since its job was written.

    A keep holds only against the present best. What did not beat an older best does not beat a better one, but a
    close call is judged again if the present best scores below it, or below the best that it was compared with.
    """
    best = state.best
    if best is None or found.against == best.number or found.status == "crash":
        return True
    if found.status == "keep" or found.against is None:
        return False
    others = (score for score in (found.score, state.by_number[found.against].score) if score is not None)
    return found.ground != "noise" or all(state.goal.advantage(best.score, score) >= 0 for score in others)


def completed(state: State, number: int, found: Verdict, first: Verdict | None) -> Verdict:
    """The verdict, saying how it relates to the present best and to the idea's own parent."""
    best, parent = state.best, state.by_number.get(state.in_flight[number].parent or 0)
    if best is None or found.status == "crash":
        return found
    gain = None
    if parent and parent.kept and parent.number != found.against and not state.restored:
        gain = _over(state, parent, found, first)
    remarks = [found.reason]
    remarks += [f"it beat its own parent, trial {parent.number}"] if parent and gain is not None else []
    remarks += [f"trial {best.number} has since become the best"] if found.against != best.number else []
    return replace(found, reason="; ".join(remarks), over_parent=gain)


def _over(state: State, parent: Trial, found: Verdict, first: Verdict | None) -> float | None:
    """A discard's gain over its parent, if it has one beyond its own uncertainty."""
    if found.ground not in ("worse", "noise") or found.score is None:
        return None
    if first and first.against == parent.number:
        return first.gain if first.status == "keep" else None
    # It was never raced against its parent, but both scores are on record.
    gain = state.goal.advantage(found.score, parent.score) / (abs(parent.score) or 1.0)
    return gain if gain > (found.uncertainty or 0.0) else None


def _verdict(run: Run, number: int, name: str) -> Verdict | None:
    """A cancelled job on a cluster may end all the same, and leave its verdict for the next idea with its number."""
    if not (path := run.job(number) / name).exists():
        return None
    fields, commit = json.loads(path.read_bytes()), run.state.in_flight[number].commit
    fields.pop(worker.MEASURED, None)
    return Verdict(**fields) if fields.pop(worker.COMMIT, commit) == commit else None


def _job_files(run: Run, job: Path, bench: Bench, rivals: Sequence[Trial]) -> tuple[JobFiles, dict[str, Any]]:
    """What a trial takes to a node that does not see the workspace, and what the worker must be told instead."""
    from hillstep.launchers import transfer

    root, pack = run.root, travel.of(run.task).pack(bench)
    wanted, env = [*pack.files, *fingerprints.plugged_in(run.config, root)], dict(pack.env)
    for guard in settings.guards(run.config).values():
        wanted += reach.paths(guards.reads(guard, run.task, root), root)
        env |= reach.passed_on(guard)
    withheld = [path.resolve() for path in pack.withheld]
    members = (member for path in wanted if path.is_relative_to(root) for member in reach.members(path))
    followed = {_name(root, each) for each in members if not any(map(each.resolve().is_relative_to, withheld))}
    # A rival with scores of its own is at most run afresh, and its artifacts may be a model's weights.
    kept = [run.artifacts(rival.number) for rival in rivals if not rival.verdict.scores]
    own = [job, bench.artifacts, bench.log]
    (own if bench.baseline else kept).append(run.shared)
    job_files = JobFiles(
        root=root,
        key=files.digest([platform.node(), run.folder, run.state.started.time])[:16],
        fixed=[*sorted(followed), *transfer.listing(root, (_name(root, path) for path in kept))],
        own=[_name(root, path) for path in own],
        followed=followed,
        env=env,
    )
    # A path outside the workspace is not sent, so the node must have the same.
    outside = {name: mark for name, mark in run.fingerprints.inputs.items() if _stays(name, run)}
    return job_files, {
        "notes": pack.notes,
        "outside": outside,
        "versions": fingerprints.versions(traits(run.task).libraries),
    }


def _stays(name: str, run: Run) -> bool:
    reads = [*traits(run.task).reads, *(path for guard in settings.guards(run.config).values() for path in guard.read)]
    return name in reads and not reach.paths([name], run.root)[0].is_relative_to(run.root)


def _name(root: Path, path: Path) -> str:
    return path.relative_to(root).as_posix()
