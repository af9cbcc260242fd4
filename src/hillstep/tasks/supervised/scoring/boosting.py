"""LightGBM as scikit-learn estimators that suit a table of any size, and a target in any unit."""

from typing import Any, Self

import lightgbm
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

PATIENCE = 50  # rounds without a gain on the watched rows
WIDE = 100  # columns, from which each tree gets only some, in fewer bins
Watched = tuple[np.ndarray, np.ndarray]  # the features and target of rows that are not learnt


class Booster(BaseEstimator):
    """The settings have scikit-learn's names. Those left at None follow from the table's size.

    `huber` is the error, in standard deviations of the target, beyond which the loss is the absolute error.
    `smoothing` is LightGBM's `path_smooth`. It keeps to one thread, since hillstep fits several folds at once.
    """

    def __init__(
        self,
        max_iter: int = 200,
        learning_rate: float = 0.08,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int | None = None,
        max_features: float = 0.5,
        max_bins: int | None = None,
        subsample: float = 0.8,
        smoothing: float = 0.0,
        huber: float | None = None,
        random_state: int = 0,
    ) -> None:
        self.max_iter, self.learning_rate = max_iter, learning_rate
        self.max_leaf_nodes, self.min_samples_leaf = max_leaf_nodes, min_samples_leaf
        self.max_features, self.max_bins, self.subsample = max_features, max_bins, subsample
        self.smoothing, self.huber, self.random_state = smoothing, huber, random_state

    def _train(self, X: Any, y: np.ndarray, watched: Watched | None, **loss: Any) -> Self:
        X = np.asarray(X)
        rows, columns = X.shape
        per_tree = min(1.0, max(0.15, WIDE / 2 / columns)) if columns > WIDE else 1.0
        settings = loss | {
            "learning_rate": self.learning_rate,
            "num_leaves": self.max_leaf_nodes or leaves_for(rows),
            "min_data_in_leaf": self.min_samples_leaf or int(np.clip(rows**0.5 / 6, 2, 20)),
            "feature_fraction": per_tree,
            "feature_fraction_bynode": min(1.0, self.max_features / per_tree),
            "max_bin": self.max_bins or (63 if columns > WIDE else 255),
            "min_data_in_bin": 1,
            "bagging_fraction": self.subsample if rows > 10 else 1.0,
            "bagging_freq": 1,
            "path_smooth": self.smoothing,
            "lambda_l2": 1.0,
            "seed": self.random_state % 2**31,
            "num_threads": 1,
            "force_col_wise": True,
            "verbosity": -1,
        }
        data, watching = lightgbm.Dataset(X, y), dict[str, Any]()
        if watched:
            stop = lightgbm.early_stopping(PATIENCE, verbose=False)
            watching = {"valid_sets": [data.create_valid(*watched)], "callbacks": [stop]}
        try:  # a booster that is kept as it is has the rounds after its best, too
            self.booster_ = lightgbm.train(
                settings, data, self.max_iter, keep_training_booster=bool(watched), **watching
            )
        except lightgbm.basic.LightGBMError as error:
            raise ValueError(error) from error
        self.rounds_, self.n_features_in_ = self.booster_.best_iteration or self.max_iter, columns
        return self

    def _predict(self, X: Any) -> np.ndarray:
        return np.asarray(self.booster_.predict(np.asarray(X), num_iteration=self.rounds_, num_threads=1))

    @property
    def feature_importances_(self) -> np.ndarray:
        gains = self.booster_.feature_importance("gain")
        return np.asarray(gains / (gains.sum() or 1))


class BoostedRegressor(RegressorMixin, Booster):
    def fit(self, X: Any, y: Any, watched: Watched | None = None) -> Self:
        """With rows to watch, it stops once their error no longer falls."""
        y = np.asarray(y, float).ravel()
        self.centre_, self.unit_ = np.median(y), y.std() or 1.0
        watched = watched and (watched[0], (watched[1] - self.centre_) / self.unit_)
        loss = {"objective": "huber", "alpha": self.huber, "metric": "l1"} if self.huber else {"objective": "l2"}
        return self._train(X, (y - self.centre_) / self.unit_, watched, **loss)

    def predict(self, X: Any) -> np.ndarray:
        return np.asarray(self._predict(X) * self.unit_ + self.centre_)


class BoostedClassifier(ClassifierMixin, Booster):
    def fit(self, X: Any, y: Any, watched: Watched | None = None) -> Self:
        """With rows to watch, it stops once their log loss no longer falls."""
        self.classes_, y = np.unique(y, return_inverse=True)
        if watched:
            seen = np.isin(watched[1], self.classes_)
            watched = (watched[0][seen], np.searchsorted(self.classes_, watched[1][seen])) if seen.any() else None
        many = {"objective": "multiclass", "num_class": len(self.classes_)}
        return self._train(X, y, watched, **many if len(self.classes_) > 2 else {"objective": "binary"})

    def predict_proba(self, X: Any) -> np.ndarray:
        predicted = self._predict(X)
        both = predicted if predicted.ndim == 2 else np.column_stack([1 - predicted, predicted])
        return both[:, : len(self.classes_)]

    def predict(self, X: Any) -> np.ndarray:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])


def leaves_for(rows: int) -> int:
    return int(np.clip(rows**0.5 / 3, 6, 63))


def suited(features: np.ndarray, target: np.ndarray, held: np.ndarray, classify: bool, median: bool) -> dict[str, Any]:
    """Settings for a search model: the metric's loss, and the rounds that do best on the `held` rows, within bounds."""
    settings: dict[str, Any] = {"huber": 0.1, "learning_rate": 0.3} if median else {}
    most = 250 if not classify or target.max() < 2 else 100  # each class has trees of its own
    booster = (BoostedClassifier if classify else BoostedRegressor)(max_iter=most, **settings)
    booster.fit(features[~held], target[~held], (features[held], target[held]))
    return settings | {"max_iter": max(booster.rounds_, 50)}
