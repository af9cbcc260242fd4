"""One iteration in its three steps: submit an idea, have it evaluated, record the verdict.

The job's folder is made after the journal says `submitted` and deleted after everything that follows from `recorded`.
So the journal and that folder together always tell the next command what a killed one left undone.
"""

from collections.abc import Callable
from statistics import median

from hillstep.errors import UserError
from hillstep.loop import dispatch, idea
from hillstep.loop.beginning import adopt
from hillstep.loop.events import Submitted
from hillstep.loop.idea import Files, Notes
from hillstep.loop.run import Run
from hillstep.loop.state import RESEARCHER, Trial
from hillstep.text import one_line


def twin(run: Run, new: Files) -> Submitted | None:
    """The trial in flight that has this idea's code, if there is one."""
    code = idea.code_digest(new)
    return next((other for other in run.state.in_flight.values() if other.code == code), None)


def is_spent(run: Run, new: Files) -> bool:
    """Whether this code is no new idea: it is the best's, has lost to the best, or is in flight."""
    best, code = run.trial(), idea.code_digest(new)
    return code == best.idea.code or (code, best.number) in run.state.by_code or bool(twin(run, new))


def check_launcher(run: Run) -> None:
    """Refuses, before anything is submitted, a launcher that could run none of this run's trials."""
    if run.launcher_checked:
        return
    if not run.launcher.shares_files:
        from hillstep.tasks import travel

        travel.of(run.task).pack(None)
    run.launcher.check()
    run.launcher_checked = True


def admit(run: Run, new: Files, again: bool = False, parent: int | None = None) -> Notes:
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
    if other := twin(run, new):
        raise UserError(f"This idea is being scored now, as trial {other.trial} ({other.title}). Try something else.")
    start = state.by_number[parent] if parent else _parent(run)
    if parent and start.idea.code == code:
        raise UserError(f"The code is that of trial {parent}, layout and comments aside. Edit {run.editable.code}.")
    if trial := state.by_code.get((code, best.number)):
        crashed = trial.verdict.status == "crash"
        if not (again and crashed):
            raise UserError(
                f"This idea was already tried as trial {trial.number} ({trial.idea.title}): {trial.verdict.status}, "
                f"{trial.verdict.reason}\nTry something else; `hillstep restore best` brings back the best."
                + (" If the crash was no fault of the code's, pass --again." if crashed else "")
            )
    for trial in (best, start):
        repair = trial.verdict.status == "crash"
        if not repair and idea.same_claim(notes, Notes.parse(run.history.read(trial.idea.commit)[idea.NOTES])):
            raise UserError(
                f"The code has changed, but {prefix}idea.md is still that of trial {trial.number}, by its title and "
                f'its {idea.HYPOTHESIS}. Give it a new title and hypothesis, or pass -m "your hypothesis".'
            )
    return notes


def submit(run: Run, new: Files, notes: Notes, author: str = RESEARCHER, parent: int | None = None) -> int:
    """Commits an admitted idea, and returns its trial's number. An agent's is written from `parent`, or the best."""
    adopt(run)
    number, best = run.state.next_number, run.state.best
    start = run.state.by_number[parent] if parent else best and (_parent(run) if author == RESEARCHER else best)
    submitted = Submitted(
        trial=number,
        commit=run.history.commit(number, new, notes.title, start.idea.commit if start else None),
        title=notes.title,
        hypothesis=one_line(notes.sections[idea.HYPOTHESIS], 300),
        author=author,
        parent=start.number if start else None,
        rewrite=bool(start and idea.is_rewrite(new, run.history.read(start.idea.commit))),
        files=idea.files_digest(new),
        code=idea.code_digest(new),
        move=new.move if isinstance(new, idea.Proposal) else {},
    )
    run.append(submitted)
    return number


def recover(run: Run, say: Callable[[str], None], in_flight: bool = True) -> Trial | None:
    """Finishes the trials that a killed command left, before their verdicts or after. Returns the last."""
    folders = (int(path.name) for path in (run.folder / "jobs").glob("*") if path.name.isdecimal())
    numbers = [*(number for number in folders if number in run.state.by_number), *run.state.in_flight]
    numbers = [number for number in numbers if in_flight or number not in run.state.in_flight]
    for number in numbers:
        say(f"Finishing trial {number}, which an earlier command left.")
    return _finish(run, numbers) if numbers else None


def finish(run: Run, number: int) -> Trial:
    """Takes a submitted trial from wherever it stands to its end. Ctrl-C cancels it."""
    return _finish(run, [number])


def is_running(run: Run, number: int) -> bool:
    launcher = dispatch.started_by(run, number)
    return launcher is not None and launcher.running(run.job(number))


def expected_seconds(run: Run) -> float:
    """How long the next trial is likely to take, if it is not kept."""
    discards = [trial.verdict.seconds for trial in run.state.trials[-20:] if trial.verdict.status == "discard"]
    repeats = 1 if run.state.best else run.config["autoresearch"]["baseline_repeats"]
    return max(run.task.seconds * repeats, median(discards) if discards else 0)


def _parent(run: Run) -> Trial:
    return run.state.by_number[run.state.restored] if run.state.restored else run.trial()


def _finish(run: Run, numbers: list[int]) -> Trial:
    dispatcher, unfinished = dispatch.Dispatcher(run), [number for number in numbers if number in run.state.in_flight]
    for number in numbers:
        if number not in unfinished:
            dispatch.tidy(run, number)
    if not unfinished:
        return run.state.by_number[numbers[-1]]
    check_launcher(run)
    try:
        for number in unfinished:
            dispatcher.add(number)
        dispatcher.fill()
        while dispatcher.active:
            dispatcher.next()
            dispatcher.fill()
    except KeyboardInterrupt:
        dispatcher.cancel()
        raise
    dispatcher.conclude()
    return run.state.trials[-1]
