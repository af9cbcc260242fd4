"""The changes to try on one best idea, in order. When none is left, the search is over."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil

from hillstep.agents.builtin.attempts import NAME, Attempt, Kind, Pending, to_combine
from hillstep.agents.builtin.tabular.evidence import Evidence
from hillstep.agents.builtin.tabular.formulas import Formula
from hillstep.loop.state import Trial
from hillstep.tasks.tabular.featurizer import room

MANY, FEW = 12, 4
IDLE = 0.001  # the rise in loss, on shuffling, below which a column is not earning its place
ADDITIONS, PRUNINGS = 2, 2  # the tries that follow each gain
SMALL, ADDITIONS_IF_SMALL = 5000, 5  # up to this many rows a trial is quick, and one discard proves less
ALIKE = 0.5  # the share of their formulas that two additions in flight may have in common


@dataclass(frozen=True)
class Move:
    add: Sequence[Formula] = ()
    remove: Sequence[str] = ()
    sources: Sequence[Attempt] = ()  # the near misses that it combines


def moves(
    evidence: Evidence,
    keeps: Sequence[Trial],
    attempts: Sequence[Attempt],
    pending: Sequence[Pending],
    max_features: int,
) -> Iterator[Move]:
    """Pruning comes last, so that keeps which gain nothing do not end the run early.

    Only verdicts use up the tries, so trials that run together reach further down the list.
    """
    bests = _since_the_last_gain(keeps)
    tried = [each.kind for each in attempts if each.trial.idea.parent in bests and not each.overtaken]
    flying = [each for each in pending if each.idea.parent == keeps[-1].number]
    formulas = {each.name: each for each in evidence.pool.formulas}

    def within_cap(add: list[Formula], sources: Sequence[Attempt] = ()) -> Move:
        add = add[: ceil(max_features / 2)]
        excess = len(evidence.columns) + len(add) - room(max_features, len(evidence.study.schema.kinds))
        return Move(add, _weakest(evidence)[:excess] if excess > 0 else (), sources)

    misses, names = to_combine(attempts, pending, formulas.keys() - evidence.columns)
    if misses:
        yield within_cap([formula for name, formula in formulas.items() if name in names], misses)
    small = len(evidence.study.train) <= SMALL
    if tried.count(Kind.screen) + tried.count(Kind.swap) < (ADDITIONS_IF_SMALL if small else ADDITIONS):
        for indices in _additions(evidence, small):
            move = within_cap([evidence.pool.formulas[index] for index in indices])
            names = {each.name for each in move.add}
            # The order of its lines is all that would set it apart from one of these.
            again = any(each.added == names for each in attempts if each.trial.idea.parent == keeps[-1].number)
            if names and not again and all(len(names & f.added) <= ALIKE * len(names | f.added) for f in flying):
                yield move
    if tried.count(Kind.prune) < PRUNINGS and not any(each.kind is Kind.prune for each in flying):
        weakest = _weakest(evidence)[:-1]
        idle = sum(evidence.worth[name] < IDLE for name in weakest)
        sizes = {idle, ceil(len(weakest) / 3), ceil(len(weakest) / 8)} - {0}
        yield from (Move(remove=weakest[:size]) for size in sorted(sizes, reverse=True))


def _since_the_last_gain(keeps: Sequence[Trial]) -> set[int]:
    """The best, and the keeps that it came from by this search's own prunings. They share one allowance of tries."""
    bests = set()
    for keep in reversed(keeps):
        bests.add(keep.number)
        if keep.verdict.ground != "simpler" or keep.idea.author != NAME:
            break
    return bests


def _additions(evidence: Evidence, small: bool) -> Iterator[list[int]]:
    """Large ones first, since a verdict cannot tell a small gain from noise."""
    by_worth = sorted(evidence.shortlist, key=lambda index: -evidence.promise[index])
    useful = [index for index in by_worth if evidence.promise[index] > 0]
    yield useful[:MANY]
    if small:  # few rows cannot say which formulas matter, and may still show that all together do
        yield by_worth
    yield sorted(evidence.shortlist, key=lambda index: -evidence.misses[index])[:FEW]
    yield from (by_worth[start : start + FEW] for start in range(0, len(by_worth), FEW))
    yield from ([index] for index in by_worth)


def _weakest(evidence: Evidence) -> list[str]:
    return sorted(evidence.worth, key=evidence.worth.__getitem__)
