"""How much say each member of a blend gets, from their out-of-fold predictions."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from hillstep.tasks.supervised.scoring.metrics import Metric

BAGS = 24
STEPS = 12
LEAST = 0.05  # a member with less weight is not worth its time in prediction
ALIKE, CALIBRATED = 5.0, 2.0  # penalties, in nats, on weights that differ and on a sum other than 1


@dataclass(frozen=True)
class Pooling:
    """Probabilities are blended by their logarithms, which are then scaled, and mixed with some uniform doubt."""

    sharpness: float
    doubt: float

    def probabilities(self, logarithms: np.ndarray) -> np.ndarray:
        return np.asarray(
            (1 - self.doubt) * softmax(self.sharpness * logarithms, axis=1) + self.doubt / logarithms.shape[1]
        )


def blended(members: Mapping[str, np.ndarray], weights: Mapping[str, float], pooling: Pooling | None) -> np.ndarray:
    if pooling:
        return pooling.probabilities(np.sum([share * np.log(members[name]) for name, share in weights.items()], axis=0))
    first = members[next(iter(weights))]  # as differences from it, so that a value on which all agree stays exact
    return np.asarray(first + sum(weight * (members[name] - first) for name, weight in weights.items()))


def chosen(
    members: Mapping[str, np.ndarray], truth: np.ndarray, metric: Metric
) -> tuple[dict[str, float], Pooling | None]:
    """Classes are weighed by log loss, whatever the metric: ranks and thresholds are too rough for this."""
    if not metric.classify:
        return _shares(members, greedily(list(members.values()), truth, metric)), None
    weights, pooling = _pooled(np.log(list(members.values())), truth)
    return _shares(members, weights), pooling


def _shares(members: Mapping[str, np.ndarray], weights: np.ndarray) -> dict[str, float]:
    names, weights = list(members), np.where(weights < LEAST * weights.sum(), 0, weights)
    return {names[at]: float(weights[at] / weights.sum()) for at in np.argsort(-weights, kind="stable") if weights[at]}


def greedily(members: list[np.ndarray], truth: np.ndarray, metric: Metric) -> np.ndarray:
    """Greedy selection with replacement (Caruana et al. 2004), summed over bootstrap samples of the rows.

    The samples keep it from staking all on the member that happened to do best.
    """
    rng, counts = np.random.default_rng(0), np.zeros(len(members))
    for _ in range(BAGS):
        rows = rng.integers(len(truth), size=len(truth))
        labels, sampled, total = truth[rows], [member[rows] for member in members], np.zeros(len(rows))
        for step in range(1, STEPS + 1):
            pick = int(np.argmin([metric.loss(labels, (total + member) / step) for member in sampled]))
            total += sampled[pick]
            counts[pick] += 1
    return counts


def _pooled(logarithms: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, Pooling]:
    """The likeliest weights and doubt. n rows cannot show that less than about one prediction in n is wrong."""
    count, rows, classes = logarithms.shape
    right = np.eye(classes)[truth]

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, doubt = point[:-1], np.exp(point[-1])
        shares = softmax(np.tensordot(weights, logarithms, 1), axis=1)
        own = (shares * right).sum(axis=1)
        likelihood, apart, excess = (1 - doubt) * own + doubt / classes, weights - weights.mean(), weights.sum() - 1
        slopes = np.tensordot(logarithms, ((1 - doubt) * own / likelihood)[:, None] * (shares - right), 2)
        slopes += 2 * ALIKE * apart + 2 * CALIBRATED * excess
        loss = ALIKE * apart @ apart + CALIBRATED * excess**2 - np.log(likelihood).sum()
        return loss, np.append(slopes, doubt * ((own - 1 / classes) / likelihood).sum())

    least = np.log(0.5 / rows)
    bounds = [(1e-3, 3)] * count + [(least, max(least, np.log(0.2)))]
    point = minimize(objective, np.append(np.full(count, 1 / count), least + 1), jac=True, bounds=bounds).x
    return point[:-1], Pooling(float(point[:-1].sum()), float(np.exp(point[-1])))
