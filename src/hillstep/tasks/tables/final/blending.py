"""Weights for a blend, from its members' out-of-fold predictions."""

from collections.abc import Callable, Mapping

import numpy as np

BAGS = 24
STEPS = 12
LEAST = 0.07  # a member with less weight is not worth its time in prediction

Losses = Callable[[np.ndarray], np.ndarray]  # from predictions to a loss for each row


def evenly(predictions: Mapping[str, np.ndarray], losses: Losses) -> dict[str, float]:
    """Equal weights for all that are not clearly worse than the best. Weights fitted to few rows are mostly noise."""
    own = {name: losses(member) for name, member in predictions.items()}
    best = min(own.values(), key=np.mean)
    names = [name for name, each in own.items() if (each - best).mean() <= 2 * (each - best).std() / len(best) ** 0.5]
    return dict.fromkeys(names, 1 / len(names))


def greedily(predictions: Mapping[str, np.ndarray], losses: Losses) -> dict[str, float]:
    """Greedy selection with replacement (Caruana et al. 2004), averaged over random weightings of the rows.

    The averaging keeps it from staking all on the member that happened to do best.
    """
    members = list(predictions.values())
    rng, counts = np.random.default_rng(0), np.zeros(len(members))
    for _ in range(BAGS):
        bag, total = rng.exponential(size=len(members[0])), np.zeros_like(members[0])
        for step in range(1, STEPS + 1):
            pick = int(np.argmin([bag @ losses((total + member) / step) for member in members]))
            total += members[pick]
            counts[pick] += 1
    counts[counts < LEAST * counts.sum()] = 0
    names = list(predictions)
    return {names[i]: float(counts[i] / counts.sum()) for i in np.argsort(-counts, kind="stable") if counts[i]}
