"""A Gaussian process with a Matérn 3/2 kernel and a length for each column.

scikit-learn's holds a (rows, rows, columns) gradient, which is gigabytes at a few hundred columns. This one sums it.
"""

from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky
from scipy.linalg.lapack import dpotri
from scipy.optimize import minimize

from hillstep.tasks.supervised.final.distance import principal_axes

MAX_ROWS = 6000  # fitting is cubic in the rows, and predicting linear
BLOCK = 400  # the lengths are learnt on blocks of neighbouring rows, taken as independent
MAX_BLOCKS = 4
STEPS = 25
CLIP = 5.0  # standard deviations
_CELLS = 500_000  # of a kernel matrix at once in prediction, so that it stays in the processor's cache


class GaussianProcess:
    def fit(self, features: np.ndarray, target: np.ndarray) -> Self:
        """`target` is (rows, outputs)."""
        self.centre, deviation = features.mean(axis=0), features.std(axis=0)
        self.deviation = np.where(np.ptp(features, axis=0) > 0, deviation, np.inf)
        self.mean, points = target.mean(axis=0), self._standard(features)
        logs = _likeliest(points, (target - self.mean) / (target.std(axis=0).mean() or 1))
        self.scales, noise = np.exp(logs[:-2]), np.exp(logs[-1] - logs[-2])
        points *= self.scales
        covariance = _matern(_distances(points, points))
        np.fill_diagonal(covariance, 1 + noise)
        self.weights = cho_solve(
            cho_factor(covariance.T, overwrite_a=True, check_finite=False), target - self.mean, check_finite=False
        )
        self.points = points
        return self

    def predict(self, features: np.ndarray) -> np.ndarray:
        blocks = np.array_split(self._standard(features) * self.scales, 1 + len(features) * len(self.points) // _CELLS)
        squares = np.einsum("ij,ij->i", self.points, self.points)
        return self.mean + np.vstack([_matern(_distances(b, self.points, squares)) @ self.weights for b in blocks])

    def _standard(self, features: np.ndarray) -> np.ndarray:
        return ((features - self.centre) / self.deviation).clip(-CLIP, CLIP)


def _distances(one: np.ndarray, other: np.ndarray, other_squares: np.ndarray | None = None) -> np.ndarray:
    squares = (-2 * one) @ other.T
    squares += np.einsum("ij,ij->i", one, one)[:, None]
    squares += np.einsum("ij,ij->i", other, other) if other_squares is None else other_squares
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def _matern(distances: np.ndarray) -> np.ndarray:
    """Overwrites its argument."""
    decay = np.exp(-distances)
    distances += 1
    distances *= decay
    return distances


def _likeliest(points: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The logarithms of each column's scale, of the signal's variance and of the noise's.

    A unit normal prior on how far each scale lies from the others keeps a few hundred rows from overfitting them.
    """
    count = -(-len(points) // BLOCK)
    blocks = np.array_split(np.argsort(points @ principal_axes(points, 1)[:, 0], kind="stable"), count)
    blocks = blocks[:: -(-count // MAX_BLOCKS)]

    def objective(logs: np.ndarray) -> tuple[float, np.ndarray]:
        losses, gradients = zip(
            *(negative_log_likelihood(logs, points[rows], target[rows]) for rows in blocks), strict=True
        )
        apart = np.append(logs[:-2] - logs[:-2].mean(), [0, 0])
        return sum(losses) + apart @ apart / 2, sum(gradients) + apart

    columns = points.shape[1]
    start = np.append(np.full(columns, -(np.log(columns) + 1) / 2), [0, -3])
    bounds = [(-9, 3)] * columns + [(-3, 5), (-7, 1)]
    return minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": STEPS}).x


def negative_log_likelihood(logs: np.ndarray, points: np.ndarray, target: np.ndarray) -> tuple[float, np.ndarray]:
    """The negative log marginal likelihood, less a constant, and its gradient (Rasmussen and Williams, eq. 5.9)."""
    scaled, (signal, noise), outputs = points * np.exp(logs[:-2]), np.exp(logs[-2:]), target.shape[1]
    distances = _distances(scaled, scaled)
    decay = np.exp(-distances)
    decay *= signal
    covariance = np.multiply(distances + 1, decay, out=distances)
    np.fill_diagonal(covariance, signal + noise)
    factor = cholesky(covariance.T, lower=True, check_finite=False)
    weights, inverse = cho_solve((factor, True), target, check_finite=False), dpotri(factor, lower=True)[0]
    slope = inverse + inverse.T  # LAPACK fills one triangle
    np.fill_diagonal(slope, inverse.diagonal())
    slope *= outputs
    slope -= weights @ weights.T  # twice the derivative by the covariance
    by_noise = noise * slope.trace() / 2
    by_signal = np.vdot(slope, covariance) / 2 - by_noise
    slope *= decay
    by_scale = np.einsum("ij,ij->j", scaled, slope @ scaled) - slope.sum(axis=1) @ scaled**2
    loss = (target * weights).sum() / 2 + outputs * np.log(factor.diagonal()).sum()
    return float(loss), np.append(by_scale, [by_signal, by_noise])
