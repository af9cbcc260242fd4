"""The kinds of model that a blend is made of. Each is fitted by making it, and predicts by being called.

A target is numbers, or class indices if `classes` is not 0. Their settings follow from the table's size alone.
"""

from typing import Any

import numpy as np
from sklearn import ensemble

from hillstep.tasks.tables.final import process
from hillstep.tasks.tables.models import Model, predictions, smoothed
from hillstep.tasks.tables.units import Scale, Unitless

LARGE = 10_000  # rows from which the forest thins out and boosting grows


class Search:
    """The run's own model."""

    def __init__(self, features: np.ndarray, target: np.ndarray, classes: int, model: Model) -> None:
        self.estimator, self.classes = model.fit(features, target, seed=0), classes

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return predictions(self.estimator, features, self.classes)


class Forest:
    """Extra trees. An absolute error rewards the median of their votes, for which the middle third's mean stands."""

    def __init__(self, features: np.ndarray, target: np.ndarray, classes: int, median: bool = False) -> None:
        rows, columns = features.shape
        settings: dict[str, Any] = {
            "n_estimators": int(np.clip(150 * LARGE / rows, 40, 150)),
            "max_features": max(round(0.3 * columns), min(columns, 7)),
            "min_samples_split": 2 + rows // (3 * LARGE),
            "random_state": 0,
        }
        if classes:
            forest = ensemble.ExtraTreesClassifier(criterion="entropy", **settings)
        else:
            forest = ensemble.ExtraTreesRegressor(**settings)
        self.forest = Unitless.fit(forest, features, target, trees=True, as_given=bool(classes))
        self.classes, self.median = classes, median

    def __call__(self, features: np.ndarray) -> np.ndarray:
        if not self.median:
            return predictions(self.forest, features, self.classes)
        # The first release's exports hold the bare forest.
        forest = self.forest if isinstance(self.forest, Unitless) else Unitless(self.forest, Scale(single=True))
        features = forest.features.apply(features)
        votes = np.column_stack([tree.predict(features, check_input=False) for tree in forest.estimator.estimators_])
        votes.sort(axis=1)
        third = votes.shape[1] // 3
        return forest.target.restore(votes[:, third:-third].mean(axis=1))


class Boosting:
    def __init__(self, features: np.ndarray, target: np.ndarray, classes: int) -> None:
        rows = len(features)
        kind = ensemble.HistGradientBoostingClassifier if classes else ensemble.HistGradientBoostingRegressor
        booster = kind(
            max_iter=(600 if rows > LARGE else 300) // (1 if classes < 3 else 2),
            learning_rate=0.04 if classes == 2 else 0.07,
            max_leaf_nodes=int(np.clip(rows**0.5 / 2, 6, 63)),
            min_samples_leaf=int(np.clip(rows / 400, 5, 20)),
            l2_regularization=1.0,
            max_bins=255 if rows > LARGE else 63,
            max_features=0.25,
            early_stopping=False,
            random_state=0,
        )
        self.booster, self.classes = (
            Unitless.fit(booster, features, target, trees=True, as_given=bool(classes)),
            classes,
        )

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return predictions(self.booster, features, self.classes)


class Kernel:
    """A Gaussian process, which interpolates where trees make steps. For classes it regresses on their indicators."""

    def __init__(self, features: np.ndarray, target: np.ndarray, classes: int) -> None:
        self.process = process.Process(features, np.eye(classes)[target] if classes else target[:, None])
        self.classes = classes

    def __call__(self, features: np.ndarray) -> np.ndarray:
        predicted = self.process(features)
        if not self.classes:
            return predicted[:, 0]
        shares = predicted.clip(0, None)  # they summed to 1, so some are positive
        return smoothed(shares / shares.sum(axis=1, keepdims=True))
