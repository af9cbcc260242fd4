"""Takes the units out of features and targets before a model sees them, and puts them back into its predictions.

Estimators have sizes built in. scikit-learn's trees work in single precision, take features within 1e-7 for equal
and stop at a variance of 2e-16, and a penalty or a kernel suits numbers near 1.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

FAR = 100  # a column that lies this many spreads from zero is moved there. Any other keeps its zero and its signs
TREE_SPREAD = 1e6  # so that trees tell apart values that differ by 1e-13 of the spread, but not by rounding alone
ROUNDING = 2e-14  # of their size: values that are closer differ by rounding alone
LIMIT = 1e30  # trees sum a column in single precision to check it
SAMPLE = 255  # rows that set a column's centre and spread for trees


@dataclass(frozen=True)
class Scale:
    """For one column, or for each column of a table."""

    origin: Any = 0.0
    unit: Any = 1.0
    single: bool = False  # rounding to single precision makes the result the same to the last bit in any unit

    @classmethod
    def standard(cls, values: np.ndarray, single: bool = False) -> "Scale":
        """To a standard deviation of 1. A positive column stays positive, as a logarithm or a Poisson loss needs."""
        low, high = values.min(axis=0), values.max(axis=0)
        unit = np.where(low < high, (values - low).std(axis=0), np.where(low == 0, 1, np.abs(low)))
        return cls(np.where(np.maximum(low, -high) > FAR * unit, low - unit, 0), unit, single)

    @classmethod
    def for_trees(cls, features: np.ndarray) -> "Scale":
        """By medians, so that neither an outlier nor a range of many decades runs the other values together."""
        sample = features[:: len(features) // SAMPLE + 1]
        centre = np.sort(sample, axis=0)[len(sample) // 2]
        distances = np.sort(np.abs(sample - centre), axis=0)
        rounding = ROUNDING * (np.abs(centre) + distances[len(sample) * 49 // 50])
        varied = (distances > rounding).sum(axis=0)
        spread = distances[-1 - varied // 2, np.arange(len(centre))]
        if (rare := varied == 0).any():
            spread[rare] = np.abs(features[:, rare] - centre[rare]).max(axis=0)
        unit = np.where(spread > rounding, spread, np.where(centre == 0, 1, np.abs(centre)))
        return cls(np.where(np.abs(centre) > FAR * unit, centre, 0), unit / TREE_SPREAD, True)

    def apply(self, values: np.ndarray, order: Any = "C") -> np.ndarray:
        scaled = np.subtract(values, self.origin, dtype=float)
        scaled /= self.unit
        return np.asarray(scaled.clip(-LIMIT, LIMIT, out=scaled), np.float32 if self.single else float, order)

    def restore(self, scaled: np.ndarray) -> np.ndarray:
        return np.asarray(np.asarray(scaled, float) * self.unit + self.origin)


@dataclass(frozen=True)
class Unitless:
    """A fitted estimator, which takes features and gives predictions in the data's own units."""

    estimator: Any
    features: Scale = Scale()
    target: Scale = Scale()

    @classmethod
    def fit(cls, estimator: Any, features: np.ndarray, target: np.ndarray, trees: bool, as_given: bool) -> "Unitless":
        """A target is left `as_given` if it holds classes."""
        scale = Scale.for_trees(features) if trees else Scale.standard(features)
        fitted = cls(estimator, scale, Scale() if as_given else Scale.standard(target, single=trees))
        learnt = target if as_given else fitted.target.apply(target).astype(float)
        estimator.fit(scale.apply(features, "F" if trees else "C"), learnt)  # trees read a column at a time
        return fitted

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.target.restore(np.ravel(self.estimator.predict(self.features.apply(features))))

    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        return np.asarray(self.estimator.predict_proba(self.features.apply(features)))

    @property
    def classes_(self) -> np.ndarray:
        return np.asarray(self.estimator.classes_)

    @property
    def feature_importances_(self) -> np.ndarray | None:
        return getattr(self.estimator, "feature_importances_", None)
