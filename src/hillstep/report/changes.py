"""Each trial's hypothesis and diff, from its commit, within limits that keep a report fit to mail."""

import re
from dataclasses import dataclass

from hillstep.loop import idea
from hillstep.loop.run import Run
from hillstep.loop.state import State, Trial

TRIALS = 500
DIFF_LINES, DIFF_CHARACTERS = 200, 12_000
ALL_CHARACTERS = 2_000_000
_BOOKKEEPING = re.compile(r"^(?:index \w+\.\.|diff --git ).*\n", re.MULTILINE)


@dataclass(frozen=True)
class Change:
    hypothesis: str
    diff: str | None  # from its parent, or from nothing. None if it is left out


def chosen(state: State) -> list[Trial]:
    """The keeps come first, then the latest."""
    return sorted(state.trials, key=lambda trial: (not trial.kept, -trial.number))[:TRIALS]


def read(run: Run) -> dict[int, Change]:
    """By trial. One whose commit is lost is left out."""
    trials = chosen(run.state)
    if not trials:
        return {}
    parents = [run.state.by_number.get(trial.idea.parent or 0) for trial in trials]
    lost = set(run.history.missing([trial.idea.commit for trial in (*trials, *parents) if trial]))
    found = [(trial, parent) for trial, parent in zip(trials, parents, strict=True) if trial.idea.commit not in lost]
    notes = run.history.read_each([trial.idea.commit for trial, _ in found], idea.NOTES)
    pairs = [[t.idea.commit for t in pair if t and t.idea.commit not in lost] for pair in found]
    changes, room = {}, ALL_CHARACTERS
    for (trial, _), content, diff in zip(found, notes, map(_cut, run.history.diff_each(pairs)), strict=True):
        room -= len(diff)
        hypothesis = idea.Notes.parse(content).sections.get(idea.HYPOTHESIS, "")
        changes[trial.number] = Change(hypothesis, diff if room >= 0 else None)
    return changes


def _cut(diff: str) -> str:
    diff = _BOOKKEEPING.sub("", diff).removesuffix("\n")
    shown = "\n".join(diff.split("\n", DIFF_LINES)[:DIFF_LINES])[:DIFF_CHARACTERS]
    return shown if shown == diff else f"{shown}\n… cut short: `hillstep show` has all of it."
