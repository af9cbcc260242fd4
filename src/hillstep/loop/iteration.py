"""One iteration in its three steps: submit an idea, have it evaluated, record the verdict.

The job's folder is made after the journal says `submitted` and deleted after everything that follows from `recorded`.
So the journal and that folder together always tell the next command what a killed one left undone.
"""

import dataclasses
import json
from collections.abc import Callable
from pathlib import Path
from statistics import median

from hillstep import files, launchers, workspace
from hillstep.errors import UserError
from hillstep.loop import calibration, idea, ledger, worker, working
from hillstep.loop.beginning import adopt
from hillstep.loop.events import Cancelled, Recorded, Submitted, Verdict
from hillstep.loop.idea import Files, Notes
from hillstep.loop.run import Run
from hillstep.loop.state import Trial
from hillstep.text import one_line

RESEARCHER = "researcher"
ATTEMPTS = 2  # a worker that is lost is started again, and that is no verdict on the idea


def admit(run: Run, new: Files, again: bool = False) -> Notes:
    """Refuses an idea that is not worth an iteration. It changes nothing."""
    state, prefix = run.state, run.editable.prefix
    notes = idea.checked_notes(new, prefix)
    best = state.best
    if best is None:
        return notes
    code = idea.code_digest(new)
    if code == best.idea.code:
        last = state.trials[-1]
        raise UserError(
            f"The code in {prefix or run.editable.code} is that of trial {best.number}, the best, "
            f"layout and comments aside. Edit {run.editable.code} and {prefix}idea.md first. "
            f"(The last verdict was `{last.verdict.status}`, for trial {last.number}: {last.idea.title})"
        )
    for trial in reversed(state.trials):
        crashed = trial.verdict.status == "crash"
        if trial.idea.code == code and trial.verdict.against == best.number and not (again and crashed):
            raise UserError(
                f"This idea was already tried as trial {trial.number} ({trial.idea.title}): {trial.verdict.status}, "
                f"{trial.verdict.reason}\nTry something else; `hillstep restore best` brings back the best."
                + (" If the crash was no fault of the code's, pass --again." if crashed else "")
            )
    for trial in (best, _parent(run)):
        repair = trial.verdict.status == "crash"
        if not repair and idea.same_notes(new, run.history.read(trial.idea.commit)):
            raise UserError(
                f"The code has changed, but {prefix}idea.md is still that of trial {trial.number}. "
                'Give it a new title and hypothesis, or pass -m "your hypothesis".'
            )
    return notes


def submit(run: Run, new: Files, notes: Notes, author: str = RESEARCHER) -> int:
    """Commits an admitted idea, and returns its trial's number."""
    adopt(run)
    number, best = run.state.next_number, run.state.best
    parent = best and (_parent(run) if author == RESEARCHER else best)
    submitted = Submitted(
        trial=number,
        commit=run.history.commit(number, new, notes.title, parent.idea.commit if parent else None),
        title=notes.title,
        hypothesis=one_line(notes.sections[idea.HYPOTHESIS], 300),
        author=author,
        parent=parent.number if parent else None,
        rewrite=bool(parent and idea.is_rewrite(new, run.history.read(parent.idea.commit))),
        files=idea.files_digest(new),
        code=idea.code_digest(new),
    )
    run.append(submitted)
    return number


def recover(run: Run, say: Callable[[str], None]) -> Trial | None:
    """Finishes the trial that a killed command left, before its verdict or after."""
    last = [trial.number for trial in run.state.trials[-1:] if _job(run, trial.number).exists()]
    for number in (*run.state.in_flight, *last):
        say(f"Finishing trial {number}, which an earlier command left.")
        return finish(run, number)
    return None


def finish(run: Run, number: int) -> Trial:
    """Takes a submitted trial from wherever it stands to its end. Ctrl-C cancels it."""
    if number in run.state.in_flight:
        run.append(Recorded(trial=number, verdict=_evaluate(run, number)))  # the commit point
    trial = run.state.by_number[number]
    if (found := _job(run, number) / worker.FINDINGS).exists():
        files.write(run.findings(number), found.read_bytes())
    working.put_back_best(run, trial)
    if run.state.best:
        run.history.point("refs/heads/main", run.state.best.idea.commit)
    run.history.mirror(run.root, run.name)
    ledger.write(run)
    if not trial.kept:
        files.remove(run.artifacts(number))
    files.remove(_job(run, number))
    return trial


def is_running(run: Run, number: int) -> bool:
    return _launcher(run).running(_job(run, number))


def expected_seconds(run: Run) -> float:
    """How long the next trial is likely to take, if it is not kept."""
    discards = [trial.verdict.seconds for trial in run.state.trials[-20:] if trial.verdict.status == "discard"]
    repeats = 1 if run.state.best else run.config["autoresearch"]["baseline_repeats"]
    return max(run.task.seconds * repeats, median(discards) if discards else 0)


def _parent(run: Run) -> Trial:
    return run.state.by_number[run.state.restored] if run.state.restored else run.trial()


def _job(run: Run, number: int) -> Path:
    return run.folder / "jobs" / str(number)


def _launcher(run: Run) -> launchers.Local:
    launcher: launchers.Local = workspace.locate(run.config["launcher"]["_target_"], run.root)()
    return launcher


def _evaluate(run: Run, number: int) -> Verdict:
    job, launcher = _job(run, number), _launcher(run)
    verdict, refusal = job / worker.VERDICT, job / worker.REFUSAL
    try:
        launcher.wait(job)
        for _ in range(ATTEMPTS):
            if not (verdict.exists() or refusal.exists()):
                _write_job(run, number)
                launcher.start(worker.ENTRY, job)
                launcher.wait(job)
    except KeyboardInterrupt:
        launcher.cancel(job)
        if not verdict.exists():  # a trial that did finish is left for the next command to record
            _cancel(run, number)
        raise
    if verdict.exists():
        return Verdict(**json.loads(verdict.read_bytes()))
    if refusal.exists():
        error: Exception = UserError(refusal.read_text("utf-8"))
    else:
        output = (job / launchers.WORKER_LOG).read_text("utf-8", "replace")[-2000:]
        error = OSError(f"The worker for trial {number} died twice, perhaps for lack of memory or disk.\n{output}")
    _cancel(run, number)
    raise error


def _write_job(run: Run, number: int) -> None:
    """From nothing, so that what a killed attempt left is never read as new."""
    state, folder = run.state, _job(run, number)
    for path in (folder, run.artifacts(number), run.log(number)):
        files.remove(path)
    rivals = {trial.number: trial for trial in (state.best, state.record_holder) if trial}
    commits = {number: state.in_flight[number].commit} | {n: trial.idea.commit for n, trial in rivals.items()}
    benches = {n: run.export(n, commit, folder / str(n)) for n, commit in commits.items()}
    job = worker.Job(
        root=str(run.root),
        config=run.config,
        seal=vars(run.seal),
        trial=number,
        benches={str(n): [str(path) for path in (b.idea, b.artifacts, b.log, b.shared)] for n, b in benches.items()},
        verdicts={str(n): vars(trial.verdict) for n, trial in rivals.items()},
        best=state.best.number if state.best else None,
        record_holder=state.record_holder.number if state.record_holder else None,
        repeats=calibration.repeats(state),
        drift=calibration.drift(state.calibrations) or 0.0,
        size=idea.code_size(run.history.read(commits[number])),
        guards=[trial.verdict.guards for trial in state.keeps],
    )
    files.write(folder / worker.JOB, json.dumps(dataclasses.asdict(job)))


def _cancel(run: Run, number: int) -> None:
    commit = run.state.in_flight[number].commit
    run.history.point(f"refs/cancelled/{commit}", commit)
    for path in (_job(run, number), run.artifacts(number)):
        files.remove(path)
    run.append(Cancelled(trial=number))
