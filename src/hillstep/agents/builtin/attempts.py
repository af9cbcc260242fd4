"""What a search over columns has tried and has in flight, read back from the journal and the history."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import islice

from hillstep.agents.builtin.prose import listed
from hillstep.loop.events import Submitted
from hillstep.loop.idea import Files, code_digest
from hillstep.loop.state import State, Trial

NAME = "builtin"
MEMORY = 200  # the latest trials that a search reads, so that a proposal costs no more late in a long run
NEAR_MISS = 0.5  # the least gain, in standard errors
COMBINED = 3  # the most near misses in one idea


class Kind(Enum):
    """The value is the first word of the idea's title, from which a later proposal reads the kind back."""

    screen = "Add"
    block = "Describe"
    swap = "Swap"
    combine = "Combine"
    prune = "Prune"


@dataclass(frozen=True, eq=False)
class Attempt:
    """One of this researcher's earlier moves, and its verdict."""

    trial: Trial
    kind: Kind
    added: frozenset[str]
    beat_parent: bool = False

    @property
    def t(self) -> float:
        verdict = self.trial.verdict
        return verdict.gain / verdict.uncertainty if verdict.gain and verdict.uncertainty else 0.0

    @property
    def gained(self) -> bool:
        return self.trial.verdict.ground == "better"

    @property
    def overtaken(self) -> bool:
        """It lost to a best that came while it was in flight, which says little about the move."""
        return not self.trial.kept and self.trial.verdict.against not in (None, self.trial.idea.parent)

    @property
    def near_miss(self) -> bool:
        ground = self.trial.verdict.ground
        if self.overtaken:
            return self.beat_parent and ground in ("noise", "worse")
        return ground == "noise" and self.t > NEAR_MISS


@dataclass(frozen=True)
class Pending:
    """One of its moves that has no verdict yet."""

    idea: Submitted
    kind: Kind
    added: frozenset[str]


def recall(state: State, columns: Callable[[str], Collection[str]]) -> tuple[list[Attempt], list[Pending]]:
    """Attempts come in the order of their verdicts. `columns` names those that the code at a commit adds."""
    kinds = {kind.value: kind for kind in Kind}

    def move(idea: Submitted) -> tuple[Kind, frozenset[str]] | None:
        if idea.author != NAME or not idea.parent or not (kind := kinds.get(idea.title.split()[0])):
            return None
        return kind, frozenset(columns(idea.commit)).difference(columns(state.by_number[idea.parent].idea.commit))

    def beat_parent(trial: Trial) -> bool:
        ours, theirs = trial.verdict.score, state.by_number[trial.idea.parent or 0].verdict.score
        return ours is not None and theirs is not None and state.goal.advantage(ours, theirs) > 0

    return (
        [Attempt(trial, *made, beat_parent(trial)) for trial in state.trials[-MEMORY:] if (made := move(trial.idea))],
        [Pending(idea, *made) for idea in state.in_flight.values() if (made := move(idea))],
    )


def spent(state: State, files: Files) -> bool:
    """Whether this code is no new idea: it is the best's, has lost to the best, or is in flight."""
    best, code = state.keeps[-1], code_digest(files)
    return (code, best.number) in state.by_code or any(
        idea.code == code for idea in (best.idea, *state.in_flight.values())
    )


def to_combine(
    attempts: Sequence[Attempt], pending: Sequence[Pending], usable: set[str]
) -> tuple[list[Attempt], set[str]]:
    """The best near misses that no combination has used, and those of their additions that are `usable`.

    One is enough if it was overtaken, since the best is then the other half.
    """
    titles = [each.trial.idea.title for each in attempts if each.kind is Kind.combine]
    titles += [each.idea.title for each in pending if each.kind is Kind.combine]
    used = {int(number) for number in re.findall(r"\d+", " ".join(titles))}
    misses = sorted((a for a in attempts if a.near_miss and a.trial.number not in used), key=lambda each: -each.t)
    chosen = list(islice(_distinct(misses, usable), COMBINED))
    if len(chosen) < 2 and not any(each.overtaken for each in chosen):
        return [], set()
    return chosen, {name for each in chosen for name in each.added & usable}


def _distinct(misses: Iterable[Attempt], usable: set[str]) -> Iterable[Attempt]:
    """Where one holds all that the others add, their union has been tried already."""
    union: set[str] = set()
    for each in misses:
        added = each.added & usable
        if added - union and (not union or union - added):
            union |= added
            yield each


def combination_title(sources: Sequence[Attempt]) -> str:
    """`to_combine` reads the numbers back."""
    numbers = listed([str(each.trial.number) for each in sources])
    if len(sources) == 1:
        return f"{Kind.combine.value} the best with the additions of trial {numbers}"
    return f"{Kind.combine.value} the near misses of trials {numbers}"


def combination_reason(sources: Sequence[Attempt]) -> str:
    def result(each: Attempt) -> str:
        number, verdict = each.trial.number, each.trial.verdict
        if each.overtaken:
            return f"trial {number} beat its own parent, but not a best that came meanwhile"
        return f"trial {number} gained {verdict.gain:.1%} ± {verdict.uncertainty:.1%}"

    return f"Gains that were not kept alone may add up to one that is: {listed(list(map(result, sources)))}."
