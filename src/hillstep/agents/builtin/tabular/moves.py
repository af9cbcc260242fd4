"""The changes to try on one best idea, in order. When none is left, the search is over."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from math import ceil

from hillstep.agents.builtin import Builtin
from hillstep.agents.builtin.tabular.evidence import Evidence
from hillstep.agents.builtin.tabular.formulas import Formula
from hillstep.loop.state import Trial

MANY, FEW = 12, 4
IDLE = 0.001  # the rise in loss, on shuffling, below which a column is not earning its place
ADDITIONS, PRUNINGS = 2, 2  # the tries that follow each gain
SMALL, ADDITIONS_IF_SMALL = 5000, 5  # up to this many rows a trial is quick, and one discard proves less
PRUNE = "Prune"  # how the title of a pruning starts


@dataclass(frozen=True)
class Move:
    add: Sequence[Formula] = ()
    remove: Sequence[str] = ()


def moves(evidence: Evidence, trials: Sequence[Trial], max_features: int) -> Iterator[Move]:
    """Pruning comes last, so that keeps which gain nothing do not end the run early."""
    recent = list(takewhile(lambda trial: not _opens_the_way(trial), reversed(trials)))
    own = [trial.idea.title.startswith(PRUNE) for trial in recent if trial.idea.author == Builtin.name]
    small, seen = len(evidence.study.train) <= SMALL, set()
    adding = own.count(False) < (ADDITIONS_IF_SMALL if small else ADDITIONS)
    for indices in _additions(evidence, small) if adding else ():
        add = [evidence.pool.formulas[index] for index in indices][: ceil(max_features / 2)]
        if add and frozenset(add) not in seen:
            seen.add(frozenset(add))
            excess = len(evidence.columns) + len(add) - max_features
            yield Move(add, _weakest(evidence)[:excess] if excess > 0 else ())
    if own.count(True) < PRUNINGS:
        weakest = _weakest(evidence)[:-1]
        idle = sum(evidence.worth[name] < IDLE for name in weakest)
        sizes = {idle, ceil(len(weakest) / 3), ceil(len(weakest) / 8)} - {0}
        yield from (Move(remove=weakest[:size]) for size in sorted(sizes, reverse=True))


def _opens_the_way(trial: Trial) -> bool:
    return trial.kept and (trial.verdict.ground != "simpler" or trial.idea.author != Builtin.name)


def _additions(evidence: Evidence, small: bool) -> Iterator[list[int]]:
    """Large ones first, since a verdict cannot tell a small gain from noise."""
    by_worth = sorted(evidence.shortlist, key=lambda index: -evidence.promise[index])
    useful = [index for index in by_worth if evidence.promise[index] > 0]
    yield useful[:MANY]
    if small:  # few rows cannot say which formulas matter, and may still show that all together do
        yield by_worth
    yield sorted(evidence.shortlist, key=lambda index: -evidence.misses[index])[:FEW]


def _weakest(evidence: Evidence) -> list[str]:
    return sorted(evidence.worth, key=evidence.worth.__getitem__)
