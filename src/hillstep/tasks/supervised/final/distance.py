"""How far a row lies from the rows that a model was fitted on."""

import numpy as np

from hillstep.tasks.supervised.scoring import threads

DIMENSIONS = 31  # principal components. What they leave out counts as one more
LANDMARKS = 2048
SAMPLE = 20_000  # rows that set the components
USUAL = 0.99  # the share of the fitted rows that count as near the others
BLOCK = 512  # rows whose distances to the landmarks fit in a processor's cache


class Neighbourhood:
    """Distances between standardised features, to the nearest of some fitted rows that are spread over them all."""

    def __init__(self, features: np.ndarray, groups: np.ndarray) -> None:
        with threads.single("blas"):  # the products are small, and its threads would mostly wait
            self._fit(features, groups)

    def _fit(self, features: np.ndarray, groups: np.ndarray) -> None:
        self.centre, spread = features.mean(axis=0), features.std(axis=0)
        self.scale = np.divide(1, spread, out=np.zeros_like(spread), where=np.ptp(features, axis=0) > 0)
        sample = (features[:: len(features) // SAMPLE + 1] - self.centre) * self.scale
        self.axes = principal_axes(sample, DIMENSIONS)
        points = self._points(features)
        chosen, radius = _spread_out(points)
        self.landmarks = points[chosen]
        # A new row has none of its own group among the fitted rows, so neither may a row that stands in for one.
        self.own = self._nearest(points, groups, groups[chosen])
        self.limit = max(float(np.quantile(self.own, USUAL, method="higher")), radius, 0.01) * 1.001

    def distances(self, features: np.ndarray) -> np.ndarray:
        """Beyond `limit`, a row is far from all. No fitted row is."""
        parts = np.array_split(features, len(features) // (8 * BLOCK) + 1)
        return np.concatenate(threads.each(lambda part: self._nearest(self._points(part)), parts))

    def _points(self, features: np.ndarray) -> np.ndarray:
        points = np.empty((len(features), self.axes.shape[1] + 1))
        for start in range(0, len(features), BLOCK):
            standard = (features[start : start + BLOCK] - self.centre) * self.scale
            along = standard @ self.axes
            left = np.einsum("ij,ij->i", standard, standard) - np.einsum("ij,ij->i", along, along)
            points[start : start + BLOCK] = np.column_stack([along, np.sqrt(np.fmax(left, 0))])
        return np.clip(points, -1e9, 1e9)  # squares must fit single precision

    def _nearest(
        self, points: np.ndarray, groups: np.ndarray | None = None, own: np.ndarray | None = None
    ) -> np.ndarray:
        # |p - l|² less |p|², which is the same for every landmark, as one product.
        landmarks = np.column_stack([-2 * self.landmarks, (self.landmarks**2).sum(axis=1)]).T.astype(np.float32)
        extended = np.column_stack([points, np.ones(len(points))]).astype(np.float32)
        nearest = np.empty(len(points), int)
        for start in range(0, len(points), BLOCK):
            squares = extended[start : start + BLOCK] @ landmarks
            if groups is not None:
                squares[groups[start : start + BLOCK, None] == own] = np.inf
            nearest[start : start + BLOCK] = squares.argmin(axis=1)
        return np.asarray(np.linalg.norm(points - self.landmarks[nearest], axis=1))


def principal_axes(points: np.ndarray, count: int) -> np.ndarray:
    """(columns, count), the widest last. The work is cubic in the rows or in the columns, whichever are fewer."""
    if len(points) < points.shape[1]:
        return np.linalg.svd(points, full_matrices=False)[2][:count][::-1].T.copy()
    return np.linalg.eigh(points.T @ points)[1][:, -count:].copy()


def _spread_out(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Each landmark is the point farthest from those before it. Also returns how far any point is from one."""
    if len(points) <= LANDMARKS:
        return np.arange(len(points)), 0.0
    lengths, squares, chosen = (points**2).sum(axis=1), np.full(len(points), np.inf), []
    for _ in range(LANDMARKS):
        chosen.append(int(squares.argmax()))
        np.minimum(squares, lengths - 2 * (points @ points[chosen[-1]]) + lengths[chosen[-1]], out=squares)
    return np.array(chosen), float(np.sqrt(max(squares.max(), 0)))
