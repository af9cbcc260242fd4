"""The order in which a model could spare its features. Every function takes standardised values."""

from collections.abc import Iterable, Iterator

import numpy as np

CLIP = 4.0  # standard deviations
RIDGE = 1e-3  # of the variance, to keep the linear algebra stable among near copies


def standardised(values: np.ndarray, clip: bool) -> np.ndarray:
    """Zero mean and unit variance in each column. `clip` keeps a few extreme rows from speaking for a whole column."""
    values = values - values[0]  # so that a constant column is exactly 0, whatever its size
    values = values - values.mean(axis=0)
    deviations = values.std(axis=0)
    values = (values / np.where(deviations > 0, deviations, 1)).astype(np.float32)
    return standardised(values.clip(-CLIP, CLIP), False) if clip else values


def forest_importances(values: np.ndarray, target: np.ndarray) -> np.ndarray:
    """From a small forest, which stands in for a tree model that reports none."""
    from sklearn.ensemble import ExtraTreesRegressor

    forest = ExtraTreesRegressor(10, max_features=min(values.shape[1], 30), min_samples_leaf=5, random_state=0)
    return np.asarray(forest.fit(values, np.squeeze(standardised(target, clip=False))).feature_importances_)


def precision_of(values: np.ndarray) -> np.ndarray:
    values = values.astype(float)
    return np.linalg.inv(values.T @ values + RIDGE * len(values) * np.eye(values.shape[1]))


def weakest_for_trees(values: np.ndarray, weights: np.ndarray, among: Iterable[int]) -> Iterator[tuple[int, float]]:
    """Each feature in turn, and its worth: its importance, less what its closest remaining twin could take over."""
    shared = (values.T @ values / len(values)) ** 2
    np.fill_diagonal(shared, 0)
    weights, left, twins = weights.astype(float), list(among), shared.argmax(axis=1)
    while left:
        worth = weights[left] * np.sqrt(1.01 - shared[left, twins[left]])
        column = left.pop(int(worth.argmin()))
        weights[twins[column]] += weights[column] * shared[column, twins[column]]
        shared[:, column] = 0
        twins[twins == column] = shared[twins == column].argmax(axis=1)
        yield column, float(worth.min())


def weakest_for_lines(values: np.ndarray, target: np.ndarray, among: Iterable[int]) -> Iterator[tuple[int, float]]:
    """Backward elimination: each time, the feature whose loss adds least to a ridge fit's squared error, and that."""
    precision, left = precision_of(values), list(among)
    slopes = precision @ values.T @ (target - target.mean(axis=0))
    while left:
        worth = (slopes[left] ** 2).sum(axis=1) / precision.diagonal()[left]
        column = left.pop(int(worth.argmin()))
        step = precision[:, column] / precision[column, column]
        slopes -= np.outer(step, slopes[column])
        precision -= np.outer(step, precision[column])
        yield column, float(worth.min())
