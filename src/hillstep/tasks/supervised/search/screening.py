"""Which of a library's columns explain the best idea's errors, and which of its own it could spare."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from hillstep.tasks.supervised.search import ranking
from hillstep.tasks.supervised.search.space import clipped

NEIGHBOURS = 8
COPY = 0.995  # the correlation from which a column says nothing that another does not
SHORTLIST = 400
TWINS = 0.9  # the shared variance from which two novelties count as one
HANDICAP = 1.0  # standard errors, for a column that is no block's default: of thousands, some correlate by chance


@dataclass(frozen=True)
class Pool:
    """A library's columns on a sample of the exploration rows."""

    rows: np.ndarray
    names: list[str]
    values: np.ndarray  # (rows, columns), standardised
    blocks: np.ndarray  # the title of each column's block
    usual: np.ndarray  # whether its block returns it by default
    reasons: Mapping[str, str]  # by title: why a block may matter


@dataclass(frozen=True)
class Screening:
    """Everything here is on the pool's rows."""

    pool: Pool
    names: list[str]  # the columns that the best returns
    values: np.ndarray  # those columns and then the conditions, standardised
    target: np.ndarray  # (rows, outputs): the number, or an indicator for each class
    residuals: np.ndarray  # (rows, outputs), out of fold
    groups: np.ndarray
    trees: bool
    importances: np.ndarray | None  # of `values`, where the model reports them
    needed: Collection[str] = ()  # by the best's own model

    @cached_property
    def weights(self) -> np.ndarray:
        """Each column's importance to a tree model. For one that reports none, a small forest stands in."""
        return ranking.forest_importances(self.values, self.target) if self.importances is None else self.importances

    @cached_property
    def unused(self) -> np.ndarray:
        """A mask of the pool's columns that the best has under no name, and whose names are free."""
        overlap = np.abs(self.values.T @ self.pool.values).max(axis=0) / len(self.values)
        return (overlap < COPY) & ~np.isin(self.pool.names, self.names)

    @cached_property
    def novelty(self) -> np.ndarray:
        """The part of each of the pool's columns that the model cannot already see, at unit length.

        A forest predicts a row from its neighbours, so it misses what sets the row apart from them. A linear model
        misses what is not a linear function of its columns.
        """
        columns = self.pool.values
        if self.trees:
            rest = columns - self._neighbours() @ columns
        else:
            slopes = ranking.precision_of(self.values) @ (self.values.T @ columns)
            rest = columns - self.values @ slopes.astype(np.float32)
        rest /= np.sqrt(np.einsum("ij,ij->j", rest, rest) + ranking.RIDGE * len(rest))
        return np.asarray(rest)

    @cached_property
    def errors(self) -> np.ndarray:
        """The residuals at unit length, with the largest cut down so that no outlier picks the columns."""
        errors = clipped(self.residuals)
        return np.asarray(errors / (np.linalg.norm(errors) or 1), np.float32)

    @cached_property
    def correlations(self) -> np.ndarray:
        """Of each column's novelty with the errors, without sign."""
        return np.asarray(np.linalg.norm(self.errors.T @ self.novelty, axis=0))

    @cached_property
    def scores(self) -> np.ndarray:
        """How promising each of the pool's columns is. One that the best has already gets 0."""
        handicaps = ~self.pool.usual * HANDICAP / np.sqrt(len(self.values))
        return np.asarray(np.maximum(self.correlations - handicaps, 0) * self.unused)

    def screen(self, count: int, priors: np.ndarray, taken: Collection[str] = ()) -> list[str]:
        """Columns that explain the errors and differ from each other.

        `priors` scales the score of each of the pool's columns, and 0 rules one out. The columns that are found differ
        from those that are `taken`, too.
        """
        scores, elsewhere = self.scores * priors, np.isin(self.pool.names, list(taken))
        if elsewhere.any():
            scores *= ~elsewhere & (np.abs(self.novelty[:, elsewhere].T @ self.novelty).max(axis=0) ** 2 < TWINS)
        shortlist = np.argsort(-scores, kind="stable")[: min(SHORTLIST, np.count_nonzero(scores))]
        novelty, scores = self.novelty[:, shortlist], scores[shortlist]
        overlaps = np.abs(novelty.T @ novelty)
        found: list[str] = []
        closest = np.zeros(len(shortlist))
        while len(found) < count and (left := scores * np.sqrt(np.maximum(TWINS - closest**2, 0))).any():
            pick = left.argmax()
            found.append(self.pool.names[shortlist[pick]])
            closest = np.maximum(closest, overlaps[pick])
            closest[pick] = 1
        return found

    @cached_property
    def dispensable(self) -> list[str]:
        """The best's columns, from the one that it would miss least."""
        own = [at for at, name in enumerate(self.names) if name not in self.needed]
        if self.trees:
            return [self.names[column] for column, _ in ranking.weakest_for_trees(self.values, self.weights, own)]
        return [self.names[column] for column, _ in ranking.weakest_for_lines(self.values, self.target, own)]

    def importance(self, names: Collection[str]) -> float | None:
        """These columns' share of the model's impurity importance, if it reports any."""
        if self.importances is None:
            return None
        return float(self.importances[: len(self.names)][np.isin(self.names, list(names))].sum())

    def _neighbours(self) -> sparse.csr_array:
        """The matrix that averages each row's nearest rows of other groups, in the columns that the model uses."""
        points = self.values * self.weights.astype(np.float32) ** 0.25  # flattened: weak columns get splits too
        distances = (points**2).sum(axis=1) - 2 * points @ points.T
        distances[self.groups[:, None] == self.groups] = np.inf
        count = min(NEIGHBOURS, len(points) - 1)
        nearest = np.argpartition(distances, count, axis=1)[:, :count].ravel()
        shares, starts = np.full(len(nearest), 1 / count, np.float32), np.arange(0, len(nearest) + 1, count)
        return sparse.csr_array((shares, nearest, starts), shape=distances.shape)
