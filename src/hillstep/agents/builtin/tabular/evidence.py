"""What the exploration rows say about the best idea: which formulas it lacks, and which columns it could spare."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest

import numpy as np

from hillstep.agents.builtin.residuals import clipped
from hillstep.agents.builtin.tabular.formulas import Family
from hillstep.agents.builtin.tabular.pool import Pool, binned, explained, ranked
from hillstep.tasks.tables.features import Features
from hillstep.tasks.tables.folds import dealt_folds, forward_folds
from hillstep.tasks.tables.metrics import METRICS
from hillstep.tasks.tabular.study import TableStudy

SHORTLIST = 36
COPY = 0.98  # the rank correlation from which a formula says nothing that another column does not
ENOUGH_ROWS = 2000  # to score a trial fit on, after which no further fold is fitted


@dataclass(frozen=True)
class Evidence:
    pool: Pool
    study: TableStudy
    features: Features  # the best's; the pool's rows are its first
    scored: np.ndarray  # those of the pool's rows that have a residual
    residuals: np.ndarray
    seed: int

    @property
    def columns(self) -> list[str]:
        """Those that the best returns."""
        return list(dict.fromkeys(self.features.origins))

    @cached_property
    def _present(self) -> np.ndarray:
        return self.features.values[: self.pool.values.shape[1]]

    @cached_property
    def misses(self) -> np.ndarray:
        """The share of the variance of the best's errors that each formula explains."""
        errors = clipped(self.residuals)
        if self.study.model.is_trees:
            return np.array([explained(binned(ranks[self.scored]), errors) for ranks in self.pool.ranks])
        basis = np.linalg.qr(_unit(self._present[self.scored].T).T)[0]
        values = _unit(self.pool.values[:, self.scored])
        novelty = values - values @ basis @ basis.T
        shares = ((novelty @ errors) ** 2).sum(axis=1) / ((novelty**2).sum(axis=1) + 1e-3)
        return np.asarray(shares / ((errors**2).sum() or 1))

    @cached_property
    def shortlist(self) -> list[int]:
        """By turns, the formula that explains most of the errors and the one that adds most to its own columns."""
        trees, taken = self.study.model.is_trees, set(self.columns)
        shapes = _unit(self.pool.ranks if trees else self.pool.values)
        present = _unit(np.array([ranked(column) for column in self._present.T]) if trees else self._present.T)
        closest = np.abs(shapes @ present.T).max(axis=1)
        closest[np.array([each.family is Family.bands for each in self.pool.formulas], bool)] = (
            0  # near copies by design
        )
        found: list[int] = []
        orders = (np.argsort(-scores, kind="stable").tolist() for scores in (self.misses, self.pool.synergy))
        for index in chain.from_iterable(zip_longest(*orders)):
            if (
                index not in found
                and closest[index] < (COPY if trees else 0.9999)
                and self.pool.formulas[index].name not in taken
            ):
                found.append(index)
                closest = np.maximum(closest, np.abs(shapes @ shapes[index]))
                if len(found) == SHORTLIST:
                    break
        return found

    @cached_property
    def promise(self) -> dict[int, float]:
        """For each formula of the shortlist, its worth to a model that has them all."""
        worth = self._worth(self.shortlist, [self.pool.formulas[index].name for index in self.shortlist])
        return dict(zip(self.shortlist, worth, strict=True))

    @cached_property
    def worth(self) -> dict[str, float]:
        """Of each of the best's columns, to the best."""
        return dict(zip(self.columns, self._worth([], self.columns), strict=True))

    def _worth(self, added: list[int], names: Iterable[str]) -> list[float]:
        """The run's model is fitted on some of the rows. By what share does its loss on the others rise when a
        column is shuffled?
        """
        model, metric = self.study.model, METRICS[self.study.task.summary["metric"]]
        values = np.hstack([self._present, self.pool.values[added].T])
        origins = np.array([*self.features.origins, *(self.pool.formulas[index].name for index in added)])
        rows, rng = self.study.train[self.study.exploration][: len(values)], np.random.default_rng(self.seed)
        folds = dealt_folds(rows.group, rows.target, 3, self.seed) if rows.time is None else forward_folds(rows.time, 2)
        masks = [origins == name for name in names]
        losses, seen = np.zeros(len(masks) + 1), 0
        for fitted, scored in reversed(folds):
            if masks and seen < ENOUGH_ROWS and scored.any():
                estimator = model.fit(values[fitted], rows.target[fitted], self.seed, *model.race_trees[:1])
                held, truth = values[scored], rows.target[scored]
                shuffled, seen = rng.permutation(held), seen + len(held)
                for position, mask in enumerate([*masks, False]):
                    losses[position] += metric.losses(
                        truth, model.predict(estimator, np.where(mask, shuffled, held))
                    ).sum()
        return list(((losses[:-1] - losses[-1]) / (losses[-1] or 1)).tolist())


def _unit(rows: np.ndarray) -> np.ndarray:
    """Each row centred and at unit length, so that products are correlations."""
    centred = rows - rows.mean(axis=1, keepdims=True, dtype=float)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-300), np.float32)
