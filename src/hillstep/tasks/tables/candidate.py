"""A table of features on trial: cross-validation on the training rows decides, and validation audits."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from hillstep import files
from hillstep.errors import Crash
from hillstep.tasks import Measurement
from hillstep.tasks.tables.columns import canonical
from hillstep.tasks.tables.folds import Fold, dealt_folds
from hillstep.tasks.tables.metrics import METRICS, all_scores
from hillstep.tasks.tables.models import Model

LARGE = 20_000  # training rows, from which one fold shows a clear loser


@dataclass(frozen=True)
class Split:
    features: np.ndarray  # (rows, columns)
    target: np.ndarray  # numbers, or class indices
    groups: np.ndarray  # a hash for each row. Rows of one group stay in one fold, and count as one piece of evidence


class Fit(NamedTuple):
    seed: int
    fold: int
    trees: int | None  # of a smaller forest than the model's own


class Folding(Protocol):
    """Cross-validation for features that take statistics from the rows to fit on, and so differ from fold to fold."""

    def folds(self, seed: int) -> list[Fold]: ...

    def features(self, fitted: np.ndarray, scored: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

    def close(self) -> None:
        """Ends the idea's process, if it has one. A later call starts another."""


class TableCandidate:
    def __init__(
        self,
        train: Split,
        held_out: Split,
        names: list[str],
        *,
        model: Model,
        metric: str,
        folds: int,
        memory: Path,
        details: dict[str, Any],
        folding: Folding | None = None,
    ) -> None:
        """`memory` is a folder of this candidate's own, where predictions are kept so that none is made twice."""
        form = canonical(train.features, by_rank=model.is_trees)
        if not form.columns:
            raise Crash("every feature is constant, so there is nothing to learn from")
        self.size: int | None = len(form.columns)
        self.fingerprint: str | None = form.fingerprint
        self.names = [names[column] for column in form.columns]
        self.set_aside = [names[column] for column in sorted(set(range(len(names))) - set(form.columns))]
        self.train = Split(train.features[:, form.columns], train.target, train.groups)
        self.held_out = Split(held_out.features[:, form.columns], held_out.target, held_out.groups)
        self.model, self.metric, self.folds, self.memory = model, METRICS[metric], folds, memory
        self.folding = folding
        self.details = details | {"columns_set_aside": len(self.set_aside)}
        self.fits: dict[Fit, tuple[np.ndarray, np.ndarray]] = {}  # those asked for so far: the rows, and predictions

    def glimpses(self, seed: int) -> Iterator[Measurement]:
        """Fold by fold, with each of the model's smaller forests. Without those, one fold if the table is large."""
        whole = self.model.parameters.get("n_estimators")
        smaller = [trees for trees in self.model.race_trees if trees < (whole or trees + 1)]
        looks: list[tuple[int, int | None]] = [(folds, n) for n in smaller for folds in range(1, self.folds + 1)]
        if not looks and len(self.train.target) >= LARGE:
            looks = [(1, whole // 6), (1, None)] if whole and whole >= 30 else [(1, None)]
        for folds, trees in looks:
            measurement = self._measurement(self.train, *self.out_of_fold(seed, folds, trees), "cv")
            yield replace(measurement, complete=folds == self.folds)

    def measure(self, seed: int) -> Measurement:
        return self._measurement(self.train, *self.out_of_fold(seed, self.folds), "cv")

    def audit(self) -> Measurement:
        return self.held_out_score("val")

    def close(self) -> None:
        if self.folding:
            self.folding.close()

    def held_out_score(self, prefix: str) -> Measurement:
        return self._measurement(self.held_out, slice(None), self.held_out_predictions(), prefix)

    def held_out_predictions(self) -> np.ndarray:
        def predict() -> np.ndarray:
            estimator = self._fit_on_all()
            self.importances(estimator)
            return self.model.predict(estimator, self.held_out.features)

        return self._remembered("held-out", predict)

    def importances(self, estimator: Any = None) -> dict[str, float]:
        """The model's own, if it reports any. A keep has them from its audit, with no further fit."""

        def save(path: Path) -> None:
            found = getattr(self._fit_on_all() if estimator is None else estimator, "feature_importances_", None)
            path.write_text(json.dumps({} if found is None else dict(zip(self.names, found.tolist(), strict=True))))

        return dict(files.derived(self.memory / "importances.json", files.read_json, save))

    def _fit_on_all(self) -> Any:
        return self.model.fit(self.train.features, self.train.target, seed=0)

    def plan(self, seed: int) -> list[Fold]:
        train = self.train
        return self.folding.folds(seed) if self.folding else dealt_folds(train.groups, train.target, self.folds, seed)

    def out_of_fold(self, seed: int, folds: int, trees: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the first `folds` folds, and their predictions. The seed sets the folds and the model's own."""
        train, plan = self.train, self.plan(seed)

        def predict(fold: int) -> tuple[np.ndarray, np.ndarray]:
            def fit_and_predict() -> np.ndarray:
                inside, outside = self._features(*plan[fold])
                own_seed = (seed * self.folds + fold) % 2**32
                estimator = self.model.fit(inside, train.target[plan[fold][0]], own_seed, trees)
                return self.model.predict(estimator, outside)

            predicted = self._remembered(f"seed-{seed}-fold-{fold}-trees-{trees or 'all'}", fit_and_predict)
            return self.fits.setdefault(Fit(seed, fold, trees), (np.flatnonzero(plan[fold][1]), predicted))

        rows, predicted = zip(*map(predict, range(folds)), strict=True)
        return np.concatenate(rows), np.concatenate(predicted)

    def _features(self, fitted: np.ndarray, scored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.folding is None:
            return self.train.features[fitted], self.train.features[scored]
        inside, outside = self.folding.features(fitted, scored)
        columns = canonical(inside, by_rank=self.model.is_trees).columns
        if not columns:  # a model can still predict the mean from this
            return np.zeros((len(inside), 1)), np.zeros((len(outside), 1))
        return inside[:, columns], outside[:, columns]

    def _remembered(self, name: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        return np.asarray(files.derived(self.memory / f"{name}.npy", np.load, lambda draft: np.save(draft, compute())))

    def _measurement(self, split: Split, rows: np.ndarray | slice, predicted: np.ndarray, prefix: str) -> Measurement:
        truth, group = split.target[rows], np.unique(split.groups[rows], return_inverse=True)[1]
        losses = np.bincount(group, self.metric.losses(truth, predicted))
        return Measurement(
            self.metric.score(truth, predicted), losses, all_scores(truth, predicted, prefix) | self.details
        )
