"""What the built-in researcher asks of a task, and what it tells it of the moves so far."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import islice
from typing import Protocol

import numpy as np

from hillstep.tasks import Bench
from hillstep.tasks.supervised.evaluator import Evaluator
from hillstep.tasks.supervised.scoring.candidate import SupervisedCandidate
from hillstep.tasks.supervised.search.recipe import Files, Recipe

NEAR_MISS = 0.5  # the least gain, in standard errors
COMBINED = 3  # the most near misses in one idea


class Kind(Enum):
    """The journal stores the name. The value is the first word of the idea's title."""

    add = "Add"
    block = "Describe"
    swap = "Swap"
    combine = "Combine"
    prune = "Prune"
    learn = "Learn"
    invent = "Invent"


@dataclass(frozen=True)
class Attempt:
    """One of the search's moves, and its verdict unless it is in flight."""

    trial: int
    parent: int
    kind: Kind
    added: frozenset[str] = frozenset()
    sources: Sequence[int] = ()  # the near misses that it combines
    ground: str = ""
    gain: float = 0.0
    uncertainty: float = 0.0
    overtaken: bool = False  # it lost to a best that came while it was in flight, which says little about the move
    beat_parent: bool = False

    @property
    def t(self) -> float:
        return self.gain / self.uncertainty if self.uncertainty else 0.0

    @property
    def near_miss(self) -> bool:
        if self.overtaken:
            return self.beat_parent and self.ground in ("noise", "worse")
        return self.ground == "noise" and self.t > NEAR_MISS


@dataclass(frozen=True)
class Move:
    kind: Kind
    add: Sequence[str] = ()  # the most promising first
    remove: Sequence[str] = ()
    sources: Sequence[Attempt] = ()
    model: tuple[str, str] | None = None  # what the title says of a new model, and its code
    code: Mapping[str, str] = field(default_factory=dict)  # of those additions that the search space does not know


@dataclass(frozen=True)
class Position:
    best: int
    attempts: Sequence[Attempt] = ()  # in the order of their verdicts
    pending: Sequence[Attempt] = ()
    pruned_from: Collection[int] = field(default_factory=set)  # the keeps that the search pruned to reach the best

    def failed(self, *kinds: Kind) -> list[Attempt]:
        """Changes to the present best. Any that it merely overtook were changes to another."""
        return [each for each in self.attempts if each.kind in kinds and each.parent == self.best]

    def tried(self) -> list[Kind]:
        """Of the judged changes to the best and to those that it was pruned from, which share one allowance."""
        bests = {self.best, *self.pruned_from}
        return [each.kind for each in self.attempts if each.parent in bests and not each.overtaken]

    def flying(self, *kinds: Kind) -> list[Attempt]:
        """Changes to the present best that have no verdict yet."""
        return [each for each in self.pending if each.kind in kinds and each.parent == self.best]

    def near_misses(self, usable: set[str]) -> tuple[list[Attempt], set[str]]:
        """The best that no combination has used, and those of their additions that are `usable`.

        One is enough if it was overtaken, since the best is then the other half.
        """
        used, union = {trial for each in (*self.attempts, *self.pending) for trial in each.sources}, set[str]()

        def distinct() -> Iterator[Attempt]:
            """Where one holds all that the others add, their union has been tried already."""
            for each in sorted((a for a in self.attempts if a.near_miss and a.trial not in used), key=lambda a: -a.t):
                if (added := each.added & usable) - union and (not union or union - added):
                    union.update(added)
                    yield each

        chosen = list(islice(distinct(), COMBINED))
        return (chosen, union) if chosen[1:] or any(each.overtaken for each in chosen) else ([], set())


class Evidence(Protocol):
    """What the exploration rows say about the best idea."""

    @property
    def columns(self) -> list[str]:
        """Those that it returns."""

    def moves(self, position: Position) -> Iterator[Move]:
        """The most promising first. When there is none, the search is over."""

    def reasons(self, move: Move, best: int) -> list[str]:
        """Paragraphs for the hypothesis."""


class SearchSpace:
    """The columns that a search may add to an idea, and how they are written. It sees exploration labels alone."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.seed = evaluator, evaluator.task.config["autoresearch"]["seed"]
        self.shown = evaluator.train[evaluator.exploration]

    def examine(self, bench: Bench, best: SupervisedCandidate, seeds: Sequence[int]) -> Evidence:
        """`best` is as it explores, and is to be cross-validated on these seeds."""
        raise NotImplementedError

    def read(self, files: Files, trial: int) -> Recipe:
        """Without running the code."""
        raise NotImplementedError

    def write(self, recipe: Recipe) -> bytes:
        """An idea.py that a person can go on editing."""
        raise NotImplementedError

    def code(self, column: str) -> str:
        """What a recipe needs to know of a column besides its name."""
        return ""

    def subject(self, column: str) -> str:
        """What the column's block describes, for a title."""
        return column

    def dependencies(self, recipe: Recipe) -> list[str]:
        """Paragraphs on what the code imports."""
        return [f"NumPy, and whatever `{recipe.module}.py` imports." if recipe.module else "At most NumPy."]


def residuals_of(best: SupervisedCandidate, seeds: Collection[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The scored rows, by their place among the exploration rows; their target; and their mean residuals.

    The last two are (rows, outputs): the number, or an indicator for each class.
    """
    repeats = [best.out_of_fold(seed, best.folds) for seed in seeds]
    scored = np.sort(repeats[0][0])
    predicted = np.mean([predicted[np.argsort(rows)] for rows, predicted in repeats], axis=0)
    target = as_outputs(best.rows.target[scored], best.model.classes)
    return np.cumsum(best.rows.exploration)[scored] - 1, target, target - predicted.reshape(len(scored), -1)


def as_outputs(target: np.ndarray, classes: int) -> np.ndarray:
    return np.eye(classes)[target] if classes else target[:, None]


def clipped(residuals: np.ndarray) -> np.ndarray:
    """Centred, and with the largest cut down so that no outlier picks the columns."""
    limit = np.quantile(np.abs(residuals), 0.95) or np.inf
    errors = residuals.clip(-limit, limit)
    return np.asarray(errors - errors.mean(axis=0))
