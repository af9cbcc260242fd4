"""The model that a run delivers: a blend that cross-validation chooses for the run's metric. See docs/final.md."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hillstep.tasks.tables import threads

FEW_ROWS = 1000  # below this, what a search chose is partly luck
SPIKE = 0.15  # the least share of the rows at the target's lowest or highest value that gets a classifier of its own
MIN_OTHERS = 50
BLOCK = 4096  # rows at once in prediction


@dataclass(frozen=True)
class Inputs:
    features: np.ndarray  # (rows, columns): the idea's, and any that hillstep adds to every idea
    plain: np.ndarray | None = None  # (rows, columns): the rows as they are, where that is a table of numbers
    standard: np.ndarray | None = None  # (rows, columns): further features, which no search has chosen

    def __getitem__(self, rows: Any) -> "Inputs":
        return Inputs(**{name: table[rows] for name, table in vars(self).items() if table is not None})

    @property
    def tables(self) -> list[np.ndarray]:
        return [table for table in vars(self).values() if table is not None]

    def joined(self) -> np.ndarray:
        return np.hstack(self.tables)


@dataclass(frozen=True)
class Spike:
    """A value that many rows share at one end of the target's range, as metals share a band gap of 0."""

    value: float
    lowest: bool
    median: bool

    @classmethod
    def find(cls, target: np.ndarray, median: bool) -> "Spike | None":
        value = max(target.min(), target.max(), key=lambda end: (target == end).sum())
        others = target[target != value]
        if len(others) > (1 - SPIKE) * len(target) or len(others) < MIN_OTHERS or len(np.unique(others)) < 10:
            return None
        return cls(float(value), bool(value == target.min()), median)

    def passing(self, gates: list[np.ndarray]) -> np.ndarray:
        """How much of each row's prediction comes from the models of the other rows: a median takes all or none."""
        chance = np.mean(gates, axis=0)[:, 1]
        return (chance > 0.5).astype(float) if self.median else chance

    def mixed(self, passing: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return self.value + passing * (np.maximum if self.lowest else np.minimum)(predicted - self.value, 0)


@dataclass(frozen=True)
class Part:
    """One model of the blend, before it is fitted or after."""

    columns: np.ndarray  # of `Inputs.joined`
    role: str  # "whole" learns the target; "gate", whether a row is off the spike; "rest", the target of those rows
    model: Any  # a function of features and target that fits a learner, and then that learner


@dataclass(frozen=True)
class FinalModel:
    description: str
    scored: np.ndarray  # the fitted rows that cross-validation scored
    out_of_fold: np.ndarray  # its predictions for them
    weights: dict[str, float]
    parts: dict[str, Part]
    spike: Spike | None
    priors: np.ndarray | None  # where the metric gives each class the same say

    def predict(self, inputs: Inputs) -> np.ndarray:
        """Numbers, or (rows, classes) probabilities. The predicted class is the likeliest."""
        starts = range(0, len(inputs.features), BLOCK)
        return np.concatenate(threads.each(lambda start: self._predict(inputs[start : start + BLOCK].joined()), starts))

    def _predict(self, table: np.ndarray) -> np.ndarray:
        def ask(part: Part, rows: Any = slice(None)) -> np.ndarray:
            return np.asarray(part.model(table[rows][:, part.columns]))

        members = {name: ask(part) for name, part in self.parts.items() if part.role == "whole"}
        if self.spike and (gates := [ask(part) for part in self.parts.values() if part.role == "gate"]):
            passing = self.spike.passing(gates)
            for name, part in self.parts.items():
                if part.role == "rest":
                    predicted = np.zeros(len(table))
                    if passing.any():
                        predicted[passing > 0] = ask(part, passing > 0)
                    members[name] = self.spike.mixed(passing, predicted)
        return blend(members, self.weights, self.priors)


def blend(members: Mapping[str, np.ndarray], weights: Mapping[str, float], priors: np.ndarray | None) -> np.ndarray:
    first = members[next(iter(weights))]  # as differences from it, so that a value on which all agree stays exact
    return balanced(first + sum(weight * (members[name] - first) for name, weight in weights.items()), priors)


def balanced(predicted: np.ndarray, priors: np.ndarray | None) -> np.ndarray:
    """Probabilities as they would be if all classes were equally common."""
    if priors is None:
        return predicted
    odds = predicted / priors
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
