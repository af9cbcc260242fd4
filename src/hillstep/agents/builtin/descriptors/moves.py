"""The kinds of move, and the order in which the verdicts so far say to try them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, takewhile
from math import ceil, inf

import numpy as np

from hillstep.agents.builtin.attempts import Attempt, Kind, Pending, to_combine
from hillstep.agents.builtin.descriptors.evidence import Evidence
from hillstep.loop.state import Trial

# Numbers of columns, in units of the square root of the rows. Moves are large, since a verdict cannot see small gains.
FEW = 2.0  # a smaller idea is filled up to this in one move
ENOUGH = 3.5  # from here on, more columns slow every trial for little gain, so swapping comes before adding
ADDED = (0.8, 1.3, 0.3)  # the sizes that a kind of move takes in turn
# Shares of the best's columns.
SWAPPED = (0.4, 0.2, 0.1)
PRUNED = (0.5, 0.3)
PLATEAU = 5  # discards in a row, after which it is time to prune
SETBACK = 0.6  # what a discard leaves of the promise of its kind of move
DOUBT = 0.75  # and of the score of each column that it added
RETRIES = 4


@dataclass(frozen=True)
class Move:
    kind: Kind
    add: dict[str, float] = field(default_factory=dict)  # each with its correlation with the errors
    remove: Sequence[str] = ()
    sources: Sequence[Attempt] = ()  # the near misses that it combines


@dataclass(frozen=True)
class Position:
    best: Trial
    evidence: Evidence
    attempts: Sequence[Attempt]
    max_features: int
    pending: Sequence[Pending] = ()

    @property
    def size(self) -> int:
        return len(self.evidence.names)

    @property
    def unit(self) -> float:
        return float(np.sqrt(len(self.evidence.values)))

    def failed(self, *kinds: Kind) -> list[Attempt]:
        """Changes to the present best. Any that it merely overtook were changes to another."""
        return [each for each in self.attempts if each.kind in kinds and each.trial.idea.parent == self.best.number]

    def flying(self, *kinds: Kind) -> list[Pending]:
        """Changes to the present best that have no verdict yet."""
        return [each for each in self.pending if each.kind in kinds and each.idea.parent == self.best.number]

    def screen(self, count: int) -> dict[str, float]:
        return self.evidence.screen(count, self.priors, {name for each in self.flying(*Kind) for name in each.added})

    @cached_property
    def priors(self) -> np.ndarray:
        """For each of the pool's columns: less for each discard that it was part of since the last gain."""
        recent = takewhile(lambda each: not each.gained, reversed(self.attempts))
        tried = Counter(name for each in recent if not (each.trial.kept or each.overtaken) for name in each.added)
        return np.array([DOUBT ** tried[name] for name in self.evidence.pool.names])


def moves(position: Position) -> Iterator[Move]:
    """The most promising first. A kind that has nothing new to offer gives way to the next."""
    for retry in range(RETRIES):
        for kind in sorted(Kind, key=lambda kind: -promise(position, kind)):
            move = _MAKERS[kind](position, len(position.failed(kind)) + len(position.flying(kind)) + retry)
            if move and (move.add or move.remove):
                yield move


def promise(position: Position, kind: Kind) -> float:
    """A prior, cut back by each failure of the kind. A gain restores its own kind, and the others halfway.

    A move in flight counts as a failure, which spreads the trials that run together over the kinds.
    """
    if kind is Kind.prune:
        # Not before the gains stall, because keeps that gain nothing bring the run to an end. Nor much later, because
        # each one starts the run's patience again.
        return inf if len(position.failed(*Kind)) >= PLATEAU else 0.0
    share = 1.0
    for attempt in position.attempts:
        if attempt.gained:
            share = 1.0 if attempt.kind is kind else share**0.5
        elif attempt.kind is kind and not attempt.overtaken:
            share *= SETBACK**0.5 if attempt.near_miss else SETBACK
    share *= SETBACK ** len(position.flying(kind))
    room = min(1.0, min(ENOUGH * position.unit, position.max_features) / (position.size + ADDED[0] * position.unit))
    return share * {Kind.screen: room**2, Kind.combine: 0.9, Kind.swap: 0.75, Kind.block: 0.6}[kind]


def _screen(position: Position, turn: int) -> Move:
    count = ADDED[turn % len(ADDED)] * position.unit
    if not turn:
        count = max(count, FEW * position.unit - position.size)
    return _within_cap(position, Kind.screen, position.screen(ceil(count)))


def _block(position: Position, turn: int) -> Move | None:
    """All that a block returns by default, since columns that are weak alone can be strong together."""
    evidence, pool = position.evidence, position.evidence.pool
    scores = evidence.scores * position.priors
    tried = [name for each in position.failed(Kind.block) for name in each.added]
    tried += [name for each in position.flying(Kind.block) for name in each.added]
    untried = np.setdiff1d(pool.blocks, pool.blocks[np.isin(pool.names, tried)])
    offers = [np.flatnonzero((pool.blocks == name) & pool.usual & evidence.unused) for name in untried]
    offers = [offer[np.argsort(-scores[offer], kind="stable")] for offer in offers if len(offer)]
    if not offers:
        return None
    best = max(offers, key=lambda offer: np.sum(scores[offer[:8]] ** 2) / (position.size + len(offer)))
    return _within_cap(position, Kind.block, {pool.names[c]: float(evidence.correlations[c]) for c in best})


def _swap(position: Position, turn: int) -> Move:
    count = ceil(position.size * SWAPPED[turn % len(SWAPPED)])
    add = position.screen(count)
    return Move(Kind.swap, add, position.evidence.dispensable[: len(add)])


def _combine(position: Position, turn: int) -> Move | None:
    evidence = position.evidence
    unused = set(compress(evidence.pool.names, evidence.unused))
    misses, names = to_combine(position.attempts, position.pending, unused)
    if not misses:
        return None
    columns = np.flatnonzero(np.isin(evidence.pool.names, list(names)))
    columns = columns[np.argsort(-evidence.scores[columns], kind="stable")]
    add = {evidence.pool.names[c]: float(evidence.correlations[c]) for c in columns}
    return _within_cap(position, Kind.combine, add, misses)


def _prune(position: Position, turn: int) -> Move | None:
    if turn >= len(PRUNED) or position.size < 2 or position.flying(Kind.prune):
        return None
    return Move(Kind.prune, remove=position.evidence.dispensable[: ceil(position.size * PRUNED[turn])])


def _within_cap(position: Position, kind: Kind, add: dict[str, float], sources: Sequence[Attempt] = ()) -> Move:
    """Where the cap is in the way, the strongest of the new columns displace the weakest, up to half of the table."""
    cap = position.max_features
    add = dict(list(add.items())[: max(cap - position.size, ceil(cap / 2))])
    excess = position.size + len(add) - cap
    return Move(kind, add, position.evidence.dispensable[:excess] if excess > 0 else (), sources)


_MAKERS: dict[Kind, Callable[[Position, int], Move | None]] = {
    Kind.screen: _screen,
    Kind.block: _block,
    Kind.swap: _swap,
    Kind.combine: _combine,
    Kind.prune: _prune,
}
