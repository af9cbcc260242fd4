"""Each metric as a loss for every row, whose mean moves with the score. That is what lets ideas be compared in pairs.

Predictions are numbers for regression, and (rows, classes) probabilities for classification.
"""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from hillstep import provenance
from hillstep.errors import UserError, suggest
from hillstep.tasks.supervised.data.groups import evidence

BLOCKS = 50  # that a jackknife leaves out in turn
AFFIRMATIVE = ("1", "yes", "true", "positive")


@dataclass(frozen=True)
class Metric:
    """One that is no mean over rows has its loss in `whole`. Its `losses` are then those of a related metric."""

    classify: bool
    minimize: bool
    losses: Callable[[np.ndarray, np.ndarray], np.ndarray]  # of truth and prediction
    from_loss: Callable[[float, np.ndarray], float] = lambda loss, truth: loss  # the score, from the loss
    relative: bool = False  # it compares rows with each other
    aim: Literal["mean", "median", "log1p"] = "mean"  # what a model should learn of the target
    tilts: tuple[float, ...] = (0.0,)  # how far to even out the classes' frequencies. The best may be among these
    whole: Callable[[np.ndarray, np.ndarray], float] | None = None

    def loss(self, truth: np.ndarray, predicted: np.ndarray) -> float:
        return float(self.whole(truth, predicted) if self.whole else self.losses(truth, predicted).mean())

    def score(self, truth: np.ndarray, predicted: np.ndarray) -> float:
        return float(self.from_loss(self.loss(truth, predicted), truth))

    def evidence(self, truth: np.ndarray, predicted: np.ndarray, unit: np.ndarray) -> np.ndarray:
        """Independent losses, from each row's independent unit. For a `whole` loss, the jackknife's pseudo-values."""
        if not self.whole:
            return evidence(self.losses(truth, predicted), unit)
        blocks, loss = min(BLOCKS, unit.max() + 1), self.loss(truth, predicted)
        rests = (unit % blocks != block for block in range(blocks))
        without = np.array([self.loss(truth[r], predicted[r]) if r.any() and np.ptp(truth[r]) else loss for r in rests])
        return np.asarray(loss + (blocks - 1) * (without.mean() - without))

    @property
    def smooth(self) -> "Metric":
        """To choose between close models by. Ranks and thresholds are too rough for that."""
        if not self.classify:
            return self
        if self.tilts == (1.0,):
            return Metric(True, True, lambda truth, predicted: class_weights(truth) * _log_loss(truth, predicted))
        return METRICS["log_loss"]

    def defined(self, truth: np.ndarray) -> bool:
        """A ROC AUC or an R² needs labels that differ."""
        return not self.relative or bool(np.ptp(truth))

    def guess(self, target: np.ndarray, classes: int) -> np.ndarray:
        """The best prediction that uses no feature."""
        if classes:
            return (np.bincount(target, minlength=classes) + 1) / (len(target) + classes)
        if self.aim == "log1p":
            return np.asarray(np.expm1(np.log1p(target).mean()))
        if self.whole:
            guesses = np.append(np.quantile(target, np.linspace(0, 1, 41)), target.mean())
            return np.asarray(min(guesses, key=lambda guess: self.loss(target, np.full(len(target), guess))))
        return np.asarray(target.mean() if self.aim == "mean" else np.median(target))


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


def _absolute(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(truth - predicted))


def _log_loss(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return np.asarray(-np.log(probabilities[np.arange(len(truth)), truth]))


def _wrong(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return np.asarray(probabilities.argmax(axis=1) != truth, float)


def _f1(inside: np.ndarray, probabilities: np.ndarray, label: int) -> float:
    named = probabilities.argmax(axis=1) == label
    return float(2 * (inside & named).sum() / (inside.sum() + named.sum()))


def _average_precision(inside: np.ndarray, probabilities: np.ndarray, label: int) -> float:
    """The mean, over the class's rows, of the precision at that row's probability."""
    everyone, own = np.sort(probabilities[:, label]), np.sort(probabilities[inside, label])
    return float(np.mean((len(own) - np.searchsorted(own, own)) / (len(everyone) - np.searchsorted(everyone, own))))


def _shortfall(score: Callable[..., float], truth: np.ndarray, predicted: np.ndarray, positive: int = 1) -> float:
    """From 1: of the positive class's score, or with more than two classes, of their mean."""
    labels = [label for label in np.unique(truth) if predicted.shape[1] > 2 or label == positive]
    return 1 - float(np.mean([score(truth == label, predicted, label) for label in labels] or 0))


def _complement(loss: float, truth: np.ndarray) -> float:
    return 1 - loss


def _root(loss: float, truth: np.ndarray) -> float:
    return float(loss**0.5)


ANY_TILT = (0.5, 0.0, 0.25, 0.75, 1.0)
METRICS = {
    "mae": Metric(False, True, _absolute, aim="median"),
    "rmse": Metric(False, True, _squared, _root),
    "r2": Metric(False, False, _squared, lambda loss, truth: 1 - loss / truth.var() if truth.var() else 0.0, True),
    "rmsle": Metric(False, True, lambda truth, p: _squared(np.log1p(truth), np.log1p(p.clip(0))), _root, aim="log1p"),
    "log_loss": Metric(True, True, _log_loss),
    "roc_auc": Metric(True, False, _misranked, _complement, True),
    "accuracy": Metric(True, False, _wrong, _complement),
    "balanced_accuracy": Metric(
        True, False, lambda truth, p: _wrong(truth, p) * class_weights(truth), _complement, True, tilts=(1.0,)
    ),
    "f1": Metric(True, False, _log_loss, _complement, True, tilts=ANY_TILT, whole=partial(_shortfall, _f1)),
    "average_precision": Metric(
        True, False, _log_loss, _complement, True, whole=partial(_shortfall, _average_precision)
    ),
}
ALWAYS_SHOWN = ("mae", "rmse", "r2", "log_loss", "roc_auc", "accuracy", "balanced_accuracy")


def all_scores(truth: np.ndarray, predicted: np.ndarray, prefix: str) -> dict[str, float]:
    """Every usual metric that fits these predictions."""
    fitting = {name: METRICS[name] for name in ALWAYS_SHOWN if METRICS[name].classify == (predicted.ndim == 2)}
    return {
        f"{prefix}_{name}": metric.score(truth, predicted) for name, metric in fitting.items() if metric.defined(truth)
    }


def name_of(setting: str) -> str:
    """A built-in metric's key, or else the dotted path of the user's function."""
    name = setting if "." in setting else setting.lower().removeprefix("cv_").replace("²", "2")
    if "." not in name and name not in METRICS:
        raise UserError(
            f"autoresearch.metric cannot be '{setting}'. {suggest(name, METRICS)} "
            "For your own, name a function of the truth and the predictions, such as my_metrics.pinball."
        )
    return name


def positive_class(classes: Sequence[str], target: np.ndarray) -> int:
    """Of two: the one that says yes, or else the rarer."""
    said = [place for place, name in enumerate(classes) if name.casefold() in AFFIRMATIVE]
    return said[0] if said and "2" not in classes else int(np.bincount(target, minlength=2).argmin())


def for_run(name: str, classes: Sequence[str], target: np.ndarray, root: Path) -> Metric:
    """`target` is that of the training rows."""
    if name not in METRICS:
        return _own(name, provenance.locate(name, root), len(classes), target)
    metric = METRICS[name]
    if metric.whole and len(classes) == 2:
        return replace(metric, whole=partial(metric.whole, positive=positive_class(classes, target)))  # type: ignore[call-arg]
    return metric


def _own(name: str, function: Any, classes: int, target: np.ndarray) -> Metric:
    """Its loss is the distance from what it gives for perfect predictions, which also shows which way is better."""
    related = METRICS["log_loss" if classes else "mae"]

    def score(truth: np.ndarray, predicted: np.ndarray) -> float:
        try:
            if classes and not re.search("prob|score", list(inspect.signature(function).parameters)[1]):
                predicted = predicted.argmax(axis=1)
            elif classes == 2:
                predicted = predicted[:, 1]
            if np.isfinite(value := float(np.mean(function(truth.copy(), predicted.copy())))):
                return value
            raise ValueError(f"it gave {value}")
        except Exception as error:
            raise UserError(f"autoresearch.metric, {name}(truth, predicted), fails: {error!r}") from error

    exact = np.eye(classes)[target] if classes else target
    chance = np.random.default_rng(0).permutation(exact)
    best, poor = score(target, exact), score(target, 0.98 * chance + 0.02 / classes if classes else chance)
    if best == poor:
        raise UserError(f"autoresearch.metric, {name}, gives {best:g} for perfect and for random predictions alike.")
    sign = 1 if best < poor else -1
    return replace(
        related,
        minimize=best < poor,
        relative=bool(classes),  # it may need both classes
        from_loss=lambda loss, truth: best + sign * loss,
        tilts=(0.0, 0.25, 0.5, 0.75, 1.0),
        whole=lambda truth, predicted: sign * (score(truth, predicted) - best),
    )


def tilted(predicted: np.ndarray, priors: np.ndarray | None) -> np.ndarray:
    """Probabilities over the priors. With the classes' frequencies for those, as if all were equally common."""
    if priors is None:
        return predicted
    odds = predicted / priors
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def priors_of(target: np.ndarray, classes: int, tilt: float) -> np.ndarray | None:
    return (np.bincount(target, minlength=classes) + 1.0) ** tilt if classes and tilt else None
