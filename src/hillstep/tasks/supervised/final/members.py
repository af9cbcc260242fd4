"""The kinds of model that a blend is made of.

A target is numbers, or class indices if `classes` is not 0, and `predict` then gives probabilities.
Their settings follow from the table's size alone.
"""

from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.stats import skew
from sklearn import ensemble

from hillstep.tasks.supervised.final.gaussian_process import GaussianProcess
from hillstep.tasks.supervised.scoring.models import Model, predictions, smoothed
from hillstep.tasks.supervised.scoring.units import Unitless

LARGE = 10_000  # rows from which the forest thins out and boosting grows
SKEWED = 0.75


class SearchModel:
    """The run's own model."""

    def __init__(self, model: Model) -> None:
        self.model, self.classes = model, model.classes

    def fit(self, features: np.ndarray, target: np.ndarray) -> Self:
        self.estimator = self.model.fit(features, target, seed=0)
        del self.model  # it belongs to the workspace, and this is exported
        return self

    def predict(self, features: np.ndarray) -> np.ndarray:
        return predictions(self.estimator, features, self.classes)


@dataclass
class Forest:
    """Extra trees. An absolute error rewards the median of their votes, for which the middle third's mean stands."""

    classes: int
    median: bool = False

    def fit(self, features: np.ndarray, target: np.ndarray) -> Self:
        rows, columns = features.shape
        settings: dict[str, Any] = {
            "n_estimators": int(np.clip(150 * LARGE / rows, 40, 150)),
            "max_features": max(round(0.3 * columns), min(columns, 7)),
            "min_samples_split": 2 + rows // (3 * LARGE),
            "random_state": 0,
        }
        if self.classes:
            forest = ensemble.ExtraTreesClassifier(criterion="entropy", **settings)
        else:
            forest = ensemble.ExtraTreesRegressor(**settings)
        self.forest = Unitless.fit(forest, features, target, trees=True, as_given=bool(self.classes))
        return self

    def predict(self, features: np.ndarray) -> np.ndarray:
        if not self.median:
            return predictions(self.forest, features, self.classes)
        forest = self.forest
        features = forest.features.apply(features)
        votes = np.column_stack([tree.predict(features, check_input=False) for tree in forest.estimator.estimators_])
        votes.sort(axis=1)
        third = votes.shape[1] // 3
        return forest.target.restore(votes[:, third:-third].mean(axis=1))


@dataclass
class Boosting:
    classes: int
    median: bool = False  # it minimises the absolute error

    def fit(self, features: np.ndarray, target: np.ndarray) -> Self:
        rows, classes = len(features), self.classes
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
            **({"loss": "absolute_error"} if self.median else {}),
        )
        self.booster = Unitless.fit(booster, features, target, trees=True, as_given=bool(classes))
        return self

    def predict(self, features: np.ndarray) -> np.ndarray:
        return predictions(self.booster, features, self.classes)


@dataclass
class Kernel:
    """A Gaussian process, which interpolates where trees make steps. For classes it regresses on their indicators."""

    classes: int

    def fit(self, features: np.ndarray, target: np.ndarray) -> Self:
        self.process = GaussianProcess().fit(
            features, np.eye(self.classes)[target] if self.classes else target[:, None]
        )
        return self

    def predict(self, features: np.ndarray) -> np.ndarray:
        predicted = self.process.predict(features)
        if not self.classes:
            return predicted[:, 0]
        shares = predicted.clip(0, None)  # they summed to 1, so some are positive
        return smoothed(shares / shares.sum(axis=1, keepdims=True))


@dataclass
class Logarithm:
    """Another learner on the logarithm of the target, where errors grow with its size. That predicts a median."""

    learner: Any

    @staticmethod
    def suits(target: np.ndarray) -> bool:
        """Whether the target is positive and skewed, and its logarithm less so."""
        return bool(
            target.min() > 0 and (own := skew(target / target.max())) > SKEWED and abs(skew(np.log(target))) < own
        )

    def fit(self, features: np.ndarray, target: np.ndarray) -> Self:
        self.learner, self.highest = copy(self.learner).fit(features, np.log(target)), np.log(target.max()) + 1
        return self

    def predict(self, features: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(self.learner.predict(features), self.highest))
