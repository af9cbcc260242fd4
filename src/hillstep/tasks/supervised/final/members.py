"""The kinds of model that a blend is made of.

A target is numbers, or class indices if `classes` is not 0, and `predict` then gives probabilities.
Their settings follow from the table's size alone.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.stats import skew
from sklearn import ensemble
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, RidgeCV

from hillstep.tasks.supervised.final.gaussian_process import GaussianProcess
from hillstep.tasks.supervised.scoring.boosting import BoostedClassifier, BoostedRegressor, Watched, leaves_for
from hillstep.tasks.supervised.scoring.metrics import METRICS
from hillstep.tasks.supervised.scoring.models import Model, predictions, smoothed
from hillstep.tasks.supervised.scoring.units import Scale, Unitless

LARGE = 10_000  # rows from which the forest thins out
SKEWED = 0.75
KNOTS, MOST_CURVES = 5, 80
MOST_ROUNDS = 1500
STYLES: dict[str, dict[str, Any]] = {
    "plain": {"learning_rate": 0.04, "max_features": 0.4},
    "deep": {"learning_rate": 0.04, "max_features": 0.25, "subsample": 1.0, "min_samples_leaf": 4, "smoothing": 5.0},
    "robust": {"learning_rate": 0.15, "max_features": 0.4, "huber": 0.1},
    "median": {"learning_rate": 0.6, "max_features": 0.6, "huber": 0.02},
}


class SearchModel:
    """The run's own model, or the idea's."""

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
    """Boosted trees. Without `rounds`, they go on for as long as the error on some watched rows falls."""

    classes: int
    style: str = "plain"  # one of STYLES
    haste: int = 1  # the factor by which they learn faster, in fewer rounds
    rounds: int | None = None
    line: "Additive | None" = None  # which they correct. Unlike trees, it follows a series beyond its past range

    def fit(self, features: np.ndarray, target: np.ndarray, watched: Watched | None = None) -> Self:
        settings, most = dict(STYLES[self.style]), MOST_ROUNDS // self.haste // (1 if watched else 5)
        settings["learning_rate"] = min(self.haste * settings["learning_rate"], 0.6)
        if self.style == "deep":
            settings["max_leaf_nodes"] = 2 * leaves_for(len(features))
        booster = (BoostedClassifier if self.classes else BoostedRegressor)(self.rounds or most, **settings)
        scale = Scale.for_trees(features)
        self.line = self.line and copy(self.line).fit(features, target)

        def rest(rows: np.ndarray, truth: np.ndarray) -> Watched:
            return scale.apply(rows), truth - self.line.predict(rows) if self.line else truth

        booster.fit(*rest(features, target), watched and rest(*watched))
        self.booster = Unitless(booster, scale)
        return self

    def predict(self, features: np.ndarray) -> np.ndarray:
        return predictions(self.booster, features, self.classes) + (self.line.predict(features) if self.line else 0)


@dataclass
class Kernel:
    """A Gaussian process, which interpolates where trees make steps. For classes it regresses on their indicators."""

    classes: int
    offsets: np.ndarray | None = None

    def fit(self, features: np.ndarray, target: np.ndarray) -> Self:
        self.offsets, outputs = _offsets(features), np.eye(self.classes)[target] if self.classes else target[:, None]
        self.process = GaussianProcess().fit(_unskewed(features, self.offsets), outputs)
        return self

    def predict(self, features: np.ndarray) -> np.ndarray:
        predicted = self.process.predict(_unskewed(features, self.offsets))
        if not self.classes:
            return predicted[:, 0]
        shares = predicted.clip(0, None)  # they summed to 1, so some are positive
        return smoothed(shares / shares.sum(axis=1, keepdims=True))


@dataclass
class Additive:
    """A penalised sum of a line and a smooth curve for each column. Only the line goes on beyond the data."""

    classes: int
    curves: bool = True

    def fit(self, features: np.ndarray, target: np.ndarray) -> Self:
        self.offsets = _offsets(features)
        values = _unskewed(features, self.offsets)
        levels = np.array([len(np.unique(column)) for column in values.T])
        self.centre = values.mean(axis=0)
        self.unit = np.where(levels > 2, 2 * values.std(axis=0), np.ptp(values, axis=0))
        curved = np.flatnonzero(levels > 2 * KNOTS)
        curved = curved if self.curves and len(curved) <= MOST_CURVES else curved[:0]
        self.knots = {int(at): np.unique(np.quantile(values[:, at], np.linspace(0, 1, KNOTS))) for at in curved}
        if self.classes and np.ptp(target):
            strength = 0.5 if np.bincount(target).min() < 5 else self._strength(self._basis(features), target)
            self.model = LogisticRegression(C=strength, max_iter=300).fit(self._basis(features), target)
        elif self.classes:
            self.model = DummyClassifier().fit(features, target)
        else:
            self.model = RidgeCV(np.logspace(-3, 3, 13)).fit(self._basis(features), target)
        return self

    def predict(self, features: np.ndarray) -> np.ndarray:
        return predictions(self.model, self._basis(features), self.classes)

    def _basis(self, features: np.ndarray) -> np.ndarray:
        values = _unskewed(features, self.offsets)
        lines = ((values - self.centre) / np.where(self.unit > 0, self.unit, np.inf)).clip(-3, 3)
        tents = (
            np.interp(values[:, at], knots, tent) for at, knots in self.knots.items() for tent in np.eye(len(knots))
        )
        return np.column_stack([lines, *(tent / 2 for tent in tents)])

    def _strength(self, basis: np.ndarray, target: np.ndarray) -> float:
        """The inverse penalty that does best on every fourth row of each class."""
        held, best = np.zeros(len(target), bool), (np.inf, 0.0)
        held[np.argsort(target, kind="stable")[::4]] = True
        model = LogisticRegression(max_iter=100, warm_start=True)
        for strength in (0.1, 0.3, 1, 3, 10, 30):
            model.set_params(C=strength).fit(basis[~held], target[~held])
            predicted = predictions(model, basis[held], self.classes)
            if (loss := METRICS["log_loss"].loss(target[held], predicted)) > best[0]:
                break
            best = loss, strength
        return best[1]


def _offsets(features: np.ndarray) -> np.ndarray:
    """For each column that is skewed and never negative, what is added before its logarithm is taken; else NaN."""
    offsets = np.full(features.shape[1], np.nan)
    for at in np.flatnonzero((features.min(axis=0) >= 0) & (np.ptp(features, axis=0) > 0)):
        if len(np.unique(column := features[:, at])) > 4 and skew(column / column.max()) > 1:
            offsets[at] = np.quantile(column[column > 0], 0.05) * (1 if column.min() == 0 else 0.1)
    return offsets


def _unskewed(features: np.ndarray, offsets: np.ndarray | None) -> np.ndarray:
    if offsets is None:
        return features
    values, logged = features.astype(float), ~np.isnan(offsets)
    values[:, logged] = np.log1p(values[:, logged].clip(0) / offsets[logged])
    return values


@dataclass
class Logarithm:
    """Another learner on the logarithm of the target, where errors grow with its size. That predicts a median."""

    learner: Any
    shift: float = 0.0  # added to the target first

    @staticmethod
    def suits(target: np.ndarray) -> bool:
        """Whether the target is positive and skewed, and its logarithm less so."""
        return bool(
            target.min() > 0 and (own := skew(target / target.max())) > SKEWED and abs(skew(np.log(target))) < own
        )

    def fit(self, features: np.ndarray, target: np.ndarray, *watched: Watched) -> Self:
        logs = np.log(target + self.shift)
        self.learner = copy(self.learner).fit(features, logs, *((rows, np.log(y + self.shift)) for rows, y in watched))
        self.highest = logs.max() + 1
        return self

    def predict(self, features: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(self.learner.predict(features), self.highest)) - self.shift


@dataclass
class Committee:
    """A learner that differs from seed to seed. The mean of its fits on the folds does better than one on all rows."""

    learner: Any
    fits: Sequence[Any] = ()
    out_of_fold: np.ndarray | None = None

    def fit(self, features: np.ndarray, target: np.ndarray) -> Any:
        """One more member; or itself, once it has them all."""
        return self if self.fits else copy(self.learner).fit(features, target)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return np.asarray(np.mean([each.predict(features) for each in self.fits], axis=0))


def boosting_in(learner: Any) -> Boosting | None:
    inner = learner.learner if isinstance(learner, Logarithm) else learner
    return inner if isinstance(inner, Boosting) else None
