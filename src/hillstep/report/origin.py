"""Where the baseline came from, if an earlier run of the workspace found it."""

import copy
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from hillstep import config
from hillstep.errors import UserError
from hillstep.loop import journal
from hillstep.loop.events import Submitted
from hillstep.loop.run import JOURNAL, Run
from hillstep.loop.state import Trial
from hillstep.report import wording
from hillstep.text import count


@dataclass(frozen=True)
class Origin:
    name: str  # as in "trial 11 of run enthalpy"
    title: str  # the one it had there
    search: str  # a sentence on the search that found it


def find(run: Run) -> Origin | None:
    """The latest keep with the baseline's code that another run made before this one began, its own baseline aside."""
    state = run.state
    if not state.keeps or not (found := _finder(run.root, state.keeps[0].idea.code, state.started.time)):
        return None
    source, keep = found
    trials = sum(trial.finished <= state.started.time for trial in source.state.trials)
    first, last = (wording.figure(trial.score, wording.digits(source.state)) for trial in (source.state.keeps[0], keep))
    search = f"That search of {count(trials, 'trial')} took {source.state.goal.score} from {first} to {last}"
    if _protocol(source) == _protocol(run):
        same = "folds" if "cv" in run.config else "settings"
        search += f" on the same data and {same}, so the baseline's score is optimistic."
    else:
        search += " with other data or settings, so its scores need not compare with these."
    return Origin(f"trial {keep.number} of run {source.name}", keep.idea.title, search)


def retitled(run: Run, origin: Origin | None) -> Run:
    """A copy to draw and describe, whose baseline is named for its origin: its own title is about the other run."""
    if origin is None:
        return run
    shown, state, old = copy.copy(run), copy.copy(run.state), run.state.keeps[0]
    new = replace(old, idea=replace(old.idea, title=f"Baseline: {origin.name}"))
    state.trials = [new if trial is old else trial for trial in state.trials]
    state.keeps, state.by_number = [new, *state.keeps[1:]], state.by_number | {new.number: new}
    shown.state = state
    return shown


@cache  # the past does not change, and a live report asks at each refresh
def _finder(root: Path, code: str, began: float) -> tuple[Run, Trial] | None:
    found = []
    for path in root.glob(f"runs/*/{JOURNAL}"):
        with suppress(UserError, OSError):  # another run's damage is no reason to draw nothing
            # Replaying a long journal is slow, and most runs either start from the same idea or never have it.
            first = next((event.code for event in journal.read(path) if isinstance(event, Submitted)), code)
            if first != code and code.encode() in path.read_bytes() and (source := Run.open(root, path.parent.name)):
                found += [(source, t) for t in source.state.keeps[1:] if t.idea.code == code and t.finished <= began]
    return max(found, key=lambda each: each[1].finished, default=None)


def _protocol(run: Run) -> object:
    settings = config.frozen(run.config)
    return run.state.started.inputs, {key: value for key, value in settings.items() if key != "task.name"}
