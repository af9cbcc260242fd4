"""The editable files, as a run sees it. Nothing here overwrites an edit that is not safe elsewhere."""

from contextlib import suppress
from pathlib import Path

from hillstep import files
from hillstep.errors import UserError
from hillstep.loop import idea
from hillstep.loop.events import Restored
from hillstep.loop.idea import Files
from hillstep.loop.run import Run
from hillstep.loop.state import Trial


def merely_left(run: Run, standing: Files) -> bool:
    """Whether a run of this workspace can have left this idea in the folder, without anyone's choosing it."""
    digest = idea.files_digest(standing)
    for state in (each.state for each in (run, *run.others)):
        ideas = [trial.idea for trial in (*state.keeps, *state.trials[-1:])] + list(state.in_flight.values())
        if any(each.files == digest and each.trial != state.restored for each in ideas):
            return True
    return False


def has_untried_edits(run: Run, standing: Files) -> bool:
    """Whether someone has changed the best's code, in a way that no trial has seen."""
    if not standing or is_recorded(run, standing) or merely_left(run, standing):
        return False
    return idea.code_digest(standing) != run.trial().idea.code


def holds_another(run: Run) -> bool:
    """Whether the folder holds an unedited idea that is not the one to build on, as after work on another run."""
    state, standing = run.state, run.standing()
    start = state.by_number.get(state.restored or 0) or state.best
    if start is None or state.in_flight or idea.files_digest(standing) == start.idea.files:
        return False
    return is_recorded(run, standing) or standing == run.editable.shipped() or merely_left(run, standing)


def is_recorded(run: Run, standing: Files) -> bool:
    return idea.files_digest(standing) in run.state.digests


def put_back_best(run: Run, trial: Trial) -> None:
    """After a verdict. Later edits survive: the folder changes only while it holds what the history has too."""
    if run.state.best is None:
        return
    with suppress(UserError):  # a folder that cannot be read as an idea has been edited
        standing = run.standing()
        if idea.files_digest(standing) == run.state.best.idea.files:
            return
        best = run.history.read(run.state.best.idea.commit)
        if is_recorded(run, standing) or _half_written(run, standing, best, trial) or merely_left(run, standing):
            run.editable.write(run.root, best)


def _half_written(run: Run, standing: Files, best: Files, trial: Trial) -> bool:
    """Whether a killed `put_back_best` explains the folder: each file is either as it was or as it should be."""
    for number in {trial.number, trial.verdict.against or trial.number}:
        before = run.history.read(run.state.by_number[number].idea.commit)
        if all(standing.get(name) in (before.get(name), best.get(name)) for name in {*standing, *before, *best}):
            return True
    return False


def replace(run: Run, new: Files) -> Path | None:
    """Overwrites the folder on request. Edits that no trial holds are first copied to the folder that is returned."""
    standing, saved = run.standing(), None
    safe = standing.items() <= new.items() or standing == run.editable.shipped()
    if not safe and not any(is_recorded(each, standing) for each in (run, *run.others)):
        saved = run.folder / "untried" / idea.files_digest(standing)[:8]
        files.remove(saved)
        with files.staged(saved) as draft:
            idea.export(draft, standing)
    run.editable.write(run.root, new)
    return saved


def restore(run: Run, trial: Trial) -> Path | None:
    """Brings a trial's files back, to build on. The best stays the idea to beat."""
    saved = replace(run, run.history.read(trial.idea.commit))
    run.append(Restored(trial=trial.number))
    return saved
