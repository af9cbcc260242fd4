"""Intervals and sets of classes that hold the truth nine times in ten, set by a model's out-of-fold errors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hillstep.tasks.supervised.data.rows import Rows
from hillstep.tasks.supervised.final.blend import FinalModel
from hillstep.tasks.supervised.final.distance import Neighbourhood
from hillstep.tasks.supervised.scoring.features import Inputs
from hillstep.tasks.supervised.scoring.folds import assign_folds

LEVEL = 0.9
HALVINGS = 16  # each gives two trees
LEAF = 5
TREE_ROWS = 10_000
FLOOR = 0.05  # of the mean error: no row counts as easier than this


@dataclass(frozen=True)
class Assessment:
    far: np.ndarray  # from all fitted rows
    spans: np.ndarray  # (rows, 2): the ends of each interval; or (rows, classes): whether each class is in the set

    def covers(self, truth: np.ndarray) -> np.ndarray:
        if self.spans.dtype == bool:
            return np.asarray(self.spans[np.arange(len(truth)), truth])
        return np.asarray((self.spans[:, 0] <= truth) & (truth <= self.spans[:, 1]))

    @property
    def widths(self) -> np.ndarray:
        """Of the intervals, or the sizes of the sets."""
        return np.asarray(self.spans.sum(axis=1) if self.spans.dtype == bool else np.ptp(self.spans, axis=1))


class ConformalPredictor:
    """`final` was fitted on `rows`, as `inputs`."""

    def __init__(self, final: FinalModel, rows: Rows, inputs: Inputs) -> None:
        self.neighbourhood = Neighbourhood(inputs.features, rows.group)
        scored, predicted = final.scored, final.out_of_fold
        truth, groups = rows.target[scored], rows.group[scored]
        self.signs = bool((rows.target >= 0).all()), bool((rows.target <= 0).all())
        if predicted.ndim == 2:
            scores = 1 - predicted[np.arange(len(truth)), truth]
        else:
            errors, distances = np.abs(truth - predicted), self.neighbourhood.own[scored]
            self.floor = FLOOR * errors.mean() or 1.0
            self.trees, expected = _learn_errors(_clues(inputs.features[scored], predicted, distances), errors, groups)
            scores = errors / self._difficulty(expected, distances)
        self.threshold = _threshold(scores, groups)

    def assess(self, inputs: Inputs, predicted: np.ndarray) -> Assessment:
        distances = self.neighbourhood.distances(inputs.features)
        far = distances > self.neighbourhood.limit
        if predicted.ndim == 2:
            likeliest = predicted.argmax(axis=1)[:, None] == np.arange(predicted.shape[1])
            return Assessment(far, likeliest | (1 - predicted <= self.threshold))
        clues = _clues(inputs.features, predicted, distances)
        expected = np.mean([tree.predict(clues, check_input=False) for tree in self.trees], axis=0)
        reach = self.threshold * self._difficulty(expected, distances)
        low, high = predicted - reach, predicted + reach
        # A band gap is never negative, and nor is its interval.
        low = np.maximum(low, np.minimum(predicted, 0)) if self.signs[0] else low
        high = np.minimum(high, np.maximum(predicted, 0)) if self.signs[1] else high
        return Assessment(far, np.column_stack([low, high]))

    def coverage(self, inputs: Inputs, predicted: np.ndarray, truth: np.ndarray) -> dict[str, float]:
        """On rows that were not fitted: the share that is covered, and the mean width or size of set."""
        assessment = self.assess(inputs, predicted)
        name, width = "interval_width" if predicted.ndim == 1 else "set_size", float(assessment.widths.mean())
        return {"coverage": float(assessment.covers(truth).mean())} | ({name: width} if np.isfinite(width) else {})

    def _difficulty(self, expected: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """Trees cannot extrapolate, so beyond the usual distances their estimate is made to grow."""
        return np.asarray((expected + self.floor) * np.sqrt(np.maximum(distances / self.neighbourhood.limit, 1)))


def _clues(features: np.ndarray, predicted: np.ndarray, distances: np.ndarray) -> np.ndarray:
    clues = np.empty((len(features), features.shape[1] + 2), np.float32)
    clues[:, :-2], clues[:, -2], clues[:, -1] = features, predicted, distances
    return clues


def _learn_errors(clues: np.ndarray, errors: np.ndarray, groups: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """Trees that estimate a row's error, and each row's estimate from those that never saw its group."""
    from sklearn.tree import ExtraTreeRegressor

    trees, expected = [], np.zeros(len(errors))
    for seed in range(HALVINGS):
        half = assign_folds(groups, np.zeros(len(groups)), 2, seed)
        for side in (0, 1):
            seen = np.random.default_rng(seed).permutation(np.flatnonzero(half == side))[:TREE_ROWS]
            seen = seen if len(seen) else np.arange(len(errors))  # with one group, no interval is finite anyway
            tree = ExtraTreeRegressor(min_samples_leaf=LEAF, random_state=2 * seed + side)
            trees.append(tree.fit(np.asfortranarray(clues[seen]), errors[seen]))
            expected += (half != side) * tree.predict(clues, check_input=False) / HALVINGS
    return trees, expected


def _threshold(scores: np.ndarray, groups: np.ndarray) -> float:
    """The score that a row of a new group stays within, whether rows or groups are counted.

    Rows of one group err together, so only groups are evidence. Fewer than nine can promise nothing: that is infinity.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order, needed = np.argsort(scores), LEVEL * (len(sizes) + 1) / len(sizes) - 1e-9
    shares = (np.cumsum(weights[order]) / weights.sum() for weights in (1 / sizes[group], np.ones(len(scores))))
    return float(np.append(scores[order], np.inf)[max(np.searchsorted(share, needed) for share in shares)])
