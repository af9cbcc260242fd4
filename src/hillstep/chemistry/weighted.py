"""Statistics over the sites of each row: `values` and `weights` are (rows, sites), and each row's weights sum to 1.

A site without weight takes no part. Sums run from left to right, so padding changes no bit of a result.
"""

from collections.abc import Callable

import numpy as np

from hillstep.errors import UserError, suggest


def total(values: np.ndarray) -> np.ndarray:
    result = np.zeros(len(values))
    for column in values.T:
        result += column
    return result


def ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float = 0.0) -> np.ndarray:
    """`top / bottom`, and `otherwise` where the bottom is zero."""
    return np.where(bottom != 0, top / np.where(bottom != 0, bottom, 1), otherwise)


def normalised(weights: np.ndarray) -> np.ndarray:
    return ratio(weights, total(weights)[:, None])


def mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return total(values * weights)


def minimum(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.where(weights > 0, values, np.inf).min(axis=1)


def maximum(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.where(weights > 0, values, -np.inf).max(axis=1)


def spread(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return maximum(values, weights) - minimum(values, weights)


def _deviations(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    shifted = values - minimum(values, weights)[:, None]  # so that equal values deviate by exactly zero
    return shifted - mean(shifted, weights)[:, None]


def avg_dev(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return mean(np.abs(_deviations(values, weights)), weights)


def std(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The population's standard deviation. Matminer's `std_dev` is the sample's, which jumps with a trace dopant."""
    return np.sqrt(mean(_deviations(values, weights) ** 2, weights))


def mode(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The value of the most abundant element; of several, the lowest."""
    return minimum(values, np.isclose(weights, weights.max(axis=1, keepdims=True)))


def minority(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The value of the least abundant element; of several, the lowest."""
    return minimum(values, (weights > 0) & np.isclose(weights, minimum(weights, weights)[:, None], atol=0))


STATISTICS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "mean": mean,
    "minimum": minimum,
    "maximum": maximum,
    "range": spread,
    "avg_dev": avg_dev,
    "std": std,
    "mode": mode,
    "minority": minority,
}


def statistic(name: str, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    if name not in STATISTICS:
        raise UserError(f"'{name}' is no statistic. {suggest(name, STATISTICS)}")
    return STATISTICS[name](values, weights)
