"""The kinds of move, and the order in which the verdicts so far say to try them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from math import ceil

import numpy as np

from hillstep.agents.builtin.descriptors.columns import origins
from hillstep.agents.builtin.descriptors.evidence import Evidence
from hillstep.chemistry.catalog import CATALOG
from hillstep.loop.state import Trial


class Kind(Enum):
    """The value is the first word of the idea's title, from which a later proposal reads the kind back."""

    screen = "Add"
    block = "Describe"
    swap = "Swap"
    combine = "Combine"
    prune = "Prune"


@dataclass(frozen=True)
class Move:
    kind: Kind
    add: dict[str, float] = field(default_factory=dict)  # each with its correlation with the errors
    remove: Sequence[str] = ()
    sources: Sequence[Trial] = ()  # the near misses that it combines


@dataclass(frozen=True)
class Attempt:
    """One of this researcher's earlier moves, and its verdict."""

    trial: Trial
    kind: Kind
    added: frozenset[str]

    @property
    def t(self) -> float:
        verdict = self.trial.verdict
        return verdict.gain / verdict.uncertainty if verdict.gain and verdict.uncertainty else 0.0


@dataclass(frozen=True)
class Position:
    best: Trial
    evidence: Evidence
    attempts: Sequence[Attempt]
    max_features: int
    rng: np.random.Generator

    @property
    def size(self) -> int:
        return len(self.evidence.names)

    def failures(self, kind: Kind) -> int:
        """Against the present best."""
        return sum(each.kind is kind and each.trial.number > self.best.number for each in self.attempts)

    @cached_property
    def priors(self) -> np.ndarray:
        """For each of the pool's columns: less for each discard that it was part of."""
        tried = Counter(name for each in self.attempts if not each.trial.kept for name in each.added)
        return np.array([0.6 ** tried[name] for name in self.evidence.pool.names])


PROMISE = {Kind.screen: 1.0, Kind.block: 0.8, Kind.combine: 0.9, Kind.swap: 0.7, Kind.prune: 0.45}
SWAPPED = (0.4, 0.2, 0.6, 0.1)
PRUNED = (0.5, 0.3, 0.15)


def moves(position: Position) -> Iterator[Move]:
    """The most promising first. A kind that has nothing new to offer gives way to the next."""
    makers: dict[Kind, Callable[[Position, int], Move | None]] = {
        Kind.screen: _screen, Kind.block: _block, Kind.swap: _swap, Kind.combine: _combine, Kind.prune: _prune,
    }  # fmt: skip
    for retry in range(6):
        for kind in sorted(Kind, key=lambda kind: -_promise(position, kind)):
            move = makers[kind](position, position.failures(kind) + retry)
            if move and (move.add or move.remove):
                yield move


def _promise(position: Position, kind: Kind) -> float:
    promise = PROMISE[kind]
    for attempt in position.attempts:
        if attempt.kind is kind:
            if attempt.trial.verdict.ground == "better":
                promise = PROMISE[kind] * 0.9
            else:
                promise *= 0.6
    return promise


def _making_room(position: Position, kind: Kind, add: dict[str, float], sources: Sequence[Trial] = ()) -> Move:
    add = dict(list(add.items())[: max(position.max_features - position.size, ceil(position.max_features / 2))])
    excess = max(position.size + len(add) - position.max_features, 0)
    return Move(kind, add, position.evidence.dispensable[:excess] if excess else (), sources)


def _screen(position: Position, turn: int) -> Move:
    count = max(ceil(min(max(position.size, 20), 40) * (1, 0.3, 0.6)[turn % 3]), 4)
    return _making_room(position, Kind.screen, position.evidence.screen(count, position.priors))


def _block(position: Position, turn: int) -> Move | None:
    evidence = position.evidence
    block_of = np.array([origins()[name].block.name for name in evidence.pool.names])
    offers = [evidence.screen(12, position.priors * (block_of == block.name)) for block in CATALOG]
    best = max(offers, key=lambda offer: sum(r**2 for r in offer.values()))
    return _making_room(position, Kind.block, best)


def _swap(position: Position, turn: int) -> Move | None:
    count = ceil(position.size * SWAPPED[turn % len(SWAPPED)])
    add = position.evidence.screen(count, position.priors)
    return Move(Kind.swap, add, position.evidence.dispensable[:count]) if add else None


def _prune(position: Position, turn: int) -> Move | None:
    if turn >= len(PRUNED) or position.size < 2:
        return None
    return Move(Kind.prune, remove=position.evidence.dispensable[: ceil(position.size * PRUNED[turn])])


def _combine(position: Position, turn: int) -> Move | None:
    evidence = position.evidence
    misses = [each for each in position.attempts if each.added and not each.trial.kept and each.t > 0.5]
    misses = sorted((each for each in misses if each.kind is not Kind.combine), key=lambda each: -each.t)[:3]
    if len(misses) < 2:
        return None
    wanted = np.isin(evidence.pool.names, [name for each in misses for name in each.added])
    add = evidence.screen(int(wanted.sum()), wanted)
    return _making_room(position, Kind.combine, add, [each.trial for each in misses])
