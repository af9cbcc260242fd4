"""Each metric as a loss for every row, whose mean moves with the score. That is what lets ideas be compared in pairs.

Predictions are numbers for regression, and (rows, classes) probabilities for classification.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Metric:
    classify: bool
    minimize: bool
    losses: Callable[[np.ndarray, np.ndarray], np.ndarray]  # of truth and prediction
    from_loss: Callable[[float, np.ndarray], float] = lambda loss, truth: loss  # the score, from the mean loss
    relative: bool = False  # it compares rows with each other

    def score(self, truth: np.ndarray, predicted: np.ndarray) -> float:
        return float(self.from_loss(self.losses(truth, predicted).mean(), truth))

    def defined(self, truth: np.ndarray) -> bool:
        """A ROC AUC or an R² needs labels that differ."""
        return not self.relative or bool(np.ptp(truth))

    def guess(self, target: np.ndarray, classes: int) -> np.ndarray:
        """The best prediction that uses no feature."""
        if classes:
            return (np.bincount(target, minlength=classes) + 1) / (len(target) + classes)
        return np.asarray(target.mean() if self.losses is _squared else np.median(target))


def _squared(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return (truth - predicted) ** 2


def class_weights(truth: np.ndarray) -> np.ndarray:
    """Weights with a mean of 1 that give each class the same say."""
    _, index, sizes = np.unique(truth, return_inverse=True, return_counts=True)
    return len(truth) / (len(sizes) * sizes[index])


def _misranked(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """DeLong's placements: for each row, the share of the other side that it is wrongly ordered with.

    The mean is 1 - ROC AUC. With more than two classes it is the mean over each class against the rest.
    """
    present = np.unique(truth)
    if len(present) < 2:
        return np.full(len(truth), 0.5)
    classes = present[1:] if len(present) == 2 == probabilities.shape[1] else present
    losses = np.zeros(len(truth))
    for label in classes:
        inside, scores = truth == label, probabilities[:, label]
        wrong = np.empty(len(truth))
        wrong[inside] = 1 - _share_below(scores[inside], scores[~inside])
        wrong[~inside] = _share_below(scores[~inside], scores[inside])
        losses += wrong * class_weights(inside) / len(classes)
    return losses


def _share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    others = np.sort(others)
    return (np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")) / (2 * len(others))


METRICS = {
    "mae": Metric(False, True, lambda truth, predicted: np.abs(truth - predicted)),
    "rmse": Metric(False, True, _squared, lambda loss, truth: loss**0.5),
    "r2": Metric(False, False, _squared, lambda loss, truth: 1 - loss / truth.var() if truth.var() else 0.0, True),
    "log_loss": Metric(True, True, lambda truth, p: -np.log(p[np.arange(len(truth)), truth])),
    "roc_auc": Metric(True, False, _misranked, lambda loss, truth: 1 - loss, True),
    "balanced_accuracy": Metric(
        True,
        False,
        lambda truth, p: (p.argmax(axis=1) != truth) * class_weights(truth),
        lambda loss, truth: 1 - loss,
        True,
    ),
}


def all_scores(truth: np.ndarray, predicted: np.ndarray, prefix: str) -> dict[str, float]:
    """Every metric that fits these predictions."""
    fitting = {name: metric for name, metric in METRICS.items() if metric.classify == (predicted.ndim == 2)}
    return {
        f"{prefix}_{name}": metric.score(truth, predicted) for name, metric in fitting.items() if metric.defined(truth)
    }
