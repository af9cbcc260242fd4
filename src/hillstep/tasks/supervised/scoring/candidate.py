"""A table of features on trial. It is judged out of fold, on rows whose labels no researcher has been shown."""

import copy
import json
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from hillstep import files
from hillstep.errors import Crash
from hillstep.tasks import Measurement
from hillstep.tasks.supervised.data.groups import units
from hillstep.tasks.supervised.scoring import threads
from hillstep.tasks.supervised.scoring.columns import canonical
from hillstep.tasks.supervised.scoring.featurizer import FoldByFold
from hillstep.tasks.supervised.scoring.folds import Fold, assign_folds, forward_folds
from hillstep.tasks.supervised.scoring.metrics import Metric, all_scores
from hillstep.tasks.supervised.scoring.models import Model

LARGE = 20_000  # training rows, from which one fold shows a clear loser
AUDIT = "held-out.npy"  # the predictions that only a would-be keep makes


@dataclass(frozen=True)
class Sample:
    """The training rows, and then the held-out ones."""

    features: np.ndarray  # (rows, columns)
    target: np.ndarray  # numbers, or class indices
    groups: np.ndarray  # a hash for each row. Rows of one group stay in one fold
    time: np.ndarray | None
    train: np.ndarray  # a mask of the rows that a model may be fitted on
    held_out: np.ndarray  # and of those that are only ever predicted
    exploration: np.ndarray  # and of the training rows whose labels a researcher is shown


class Fit(NamedTuple):
    seed: int
    fold: int
    trees: int | None  # of a smaller forest than the model's own


class SupervisedCandidate:
    def __init__(
        self,
        rows: Sample,
        names: list[str],
        *,
        model: Model,
        metric: Metric,
        folds: int,
        memory: Path,
        details: dict[str, Any],
        origins: Sequence[str] = (),
        folding: FoldByFold | None = None,
    ) -> None:
        """`memory` is a folder of this candidate's own, where predictions are kept so that none is made twice."""
        form = canonical(rows.features[: rows.train.sum()], by_rank=model.is_trees)
        if not form.columns:
            raise Crash("every feature is constant, so there is nothing to learn from")
        self.size: int | None = len(form.columns)
        self.fingerprint: str | None = None if model.by_name else form.fingerprint
        columns = list(range(len(names))) if model.by_name else form.columns
        self.names = [names[column] for column in columns]
        self.origins = [(origins or names)[column] for column in columns]
        self.set_aside = [names[column] for column in sorted(set(range(len(names))) - set(columns))]
        self.rows = replace(rows, features=rows.features[:, columns])
        self.judging = ~rows.exploration
        self.model, self.metric, self.folds, self.memory = model.on(self.names, self.origins), metric, folds, memory
        self.folding = folding
        self.details = details | {"columns_set_aside": len(self.set_aside)}
        self.fits: dict[Fit, tuple[np.ndarray, np.ndarray]] = {}  # those asked for so far: the rows, and predictions
        self.find_leak: Callable[[], str | None] = lambda: None
        # From folds to the rows that the final model's members scored on them, and the blend's predictions.
        self.cross_final: Callable[[list[Fold]], tuple[np.ndarray, np.ndarray]] | None = None

    def exploring(self) -> Self:
        """The same idea, fitted and scored on the exploration rows alone: all that a search may choose by."""
        other, rows, shown = copy.copy(self), self.rows, self.rows.exploration
        other.rows = replace(rows, target=rows.target * shown, train=shown, held_out=np.zeros_like(shown))
        other.judging, other.memory, other.fits = shown, self.memory / "exploration", {}
        return other

    def glimpses(self, seed: int) -> Iterator[Measurement]:
        """Fold by fold, with each of the model's smaller forests. Without those, one fold if the table is large."""
        whole = self.model.parameters.get("n_estimators")
        smaller = [trees for trees in self.model.race_trees if trees < (whole or trees + 1)]
        looks: list[tuple[int, int | None]] = [(folds, n) for n in smaller for folds in range(1, self.folds + 1)]
        if not looks and self.rows.train.sum() >= LARGE:
            looks = [(1, whole // 6), (1, None)] if whole and whole >= 30 else [(1, None)]
        for folds, trees in looks:
            rows, predicted = self.out_of_fold(seed, folds, trees)
            if self.judging[rows].any():
                yield replace(self.measurement(rows, predicted), complete=folds == self.folds)

    def measure(self, seed: int) -> Measurement:
        rows, predicted = self.out_of_fold(seed, self.folds)
        return replace(self.measurement(rows, predicted), uninformed=self.measurement(rows, self._guess(seed)).losses)

    def audit(self) -> Measurement:
        rows = np.flatnonzero(self.rows.held_out)
        measured = self.measurement(rows, self.held_out_predictions(), "val")
        return replace(measured, leak=self.find_leak(), final=self._final_losses if self.cross_final else None)

    def _final_losses(self) -> np.ndarray:
        def compute() -> np.ndarray:
            assert self.cross_final
            rows, predicted = self.cross_final(self.plan(0)[::-1])  # in time, the latest first
            return self._evidence(rows, predicted, self.metric.smooth)

        return self._remembered("final.npy", compute)

    def close(self) -> None:
        self.model.close()
        if self.folding:
            self.folding.featurizer.close()

    def held_out_predictions(self) -> np.ndarray:
        features = self.rows.features[self.rows.held_out]
        predicted = self._remembered(AUDIT, lambda: self.model.predict(self._fit_on_all(), features))
        return self.model.for_metric(predicted, self.rows.target[self.rows.train])

    def importances(self) -> dict[str, float]:
        """The model's own, if it reports any."""

        def save(path: Path) -> None:
            found = getattr(self._fit_on_all(), "feature_importances_", None)
            path.write_text(json.dumps({} if found is None else dict(zip(self.names, found.tolist(), strict=True))))

        return dict(files.derived(self.memory / "importances.json", files.read_json, save))

    def _fit_on_all(self) -> Any:
        return self.model.fit(self.rows.features[self.rows.train], self.rows.target[self.rows.train], seed=0)

    def plan(self, seed: int) -> list[Fold]:
        """The folds of the training rows. Each also scores its share of the held-out rows; in time, the latest does."""
        rows, fold = self.rows, np.full(len(self.rows.train), -1)
        if rows.time is not None:
            plan = forward_folds(rows.time, self.folds, rows.train)
            return [*plan[:-1], (plan[-1][0], plan[-1][1] | rows.held_out)]
        # An idea that sees who is in `train` could tell from many stratified folds whose targets are near.
        strata = rows.target * (rows.train & (self.folding is None))
        for part in (rows.train, rows.held_out):
            fold[part] = assign_folds(rows.groups[part], strata[part], self.folds, seed) if part.any() else -1
        return [(rows.train & (fold != each), fold == each) for each in range(self.folds)]

    def out_of_fold(self, seed: int, folds: int, trees: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the first `folds` folds, and their predictions. The seed sets the folds and the model's own."""
        plan, target = self.plan(seed), self.rows.target
        used = [fold for fold in range(folds) if plan[fold][1].any()]
        names = {fold: f"seed-{seed}-fold-{fold}-trees-{trees or 'all'}.npy" for fold in used}
        featurizing = threading.Lock()

        def fit_and_predict(fold: int) -> np.ndarray:
            with featurizing:
                model, inside, outside = self._features(*plan[fold])
            estimator = model.fit(inside, target[plan[fold][0]], (seed * self.folds + fold) % 2**32, trees)
            return model.for_metric(model.predict(estimator, outside), target[plan[fold][0]])

        def predict(fold: int) -> tuple[np.ndarray, np.ndarray]:
            predicted = self._remembered(names[fold], lambda: fit_and_predict(fold))
            return self.fits.setdefault(Fit(seed, fold, trees), (np.flatnonzero(plan[fold][1]), predicted))

        rows, predicted = zip(
            *threads.each(predict, used) if self.model.is_boosting else map(predict, used), strict=True
        )
        return np.concatenate(rows), np.concatenate(predicted)

    def measurement(self, rows: np.ndarray, predicted: np.ndarray, prefix: str = "cv") -> Measurement:
        """Of those among `rows` that may judge."""
        losses, judging = self._evidence(rows, predicted, self.metric), self.judging[rows]
        truth, predicted = self.rows.target[rows[judging]], predicted[judging]
        details = all_scores(truth, predicted, prefix) | self.details
        return Measurement(self.metric.score(truth, predicted), losses, details)

    def _evidence(self, rows: np.ndarray, predicted: np.ndarray, metric: Metric) -> np.ndarray:
        rows, predicted, time = rows[self.judging[rows]], predicted[self.judging[rows]], self.rows.time
        unit = units(self.rows.groups[rows], None if time is None else time[rows])
        return metric.evidence(self.rows.target[rows], predicted, unit)

    def _guess(self, seed: int) -> np.ndarray:
        """What `out_of_fold` would predict with no features. Shares of classes are the same in every fold."""
        target, classes, guesses = self.rows.target, self.model.classes, []
        for fitted, scored in self.plan(seed):
            guess = self.metric.guess(target[self.rows.train if classes else fitted], classes)
            guesses.append(np.repeat([guess], scored.sum(), axis=0))
        return np.concatenate(guesses)

    def _features(self, fitted: np.ndarray, scored: np.ndarray) -> tuple[Model, np.ndarray, np.ndarray]:
        if self.folding is None:
            return self.model, self.rows.features[fitted], self.rows.features[scored]
        features = self.folding(fitted, scored)
        inside, outside = np.split(features.values, [fitted.sum()])
        if self.model.by_name:
            return self.model.on(features.names, features.origins), inside, outside
        columns = canonical(inside, by_rank=self.model.is_trees).columns
        if not columns:  # a model can still predict the mean from this
            return self.model, np.zeros((len(inside), 1)), np.zeros((len(outside), 1))
        return self.model, inside[:, columns], outside[:, columns]

    def _remembered(self, name: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        return np.asarray(files.derived(self.memory / name, np.load, lambda draft: np.save(draft, compute())))
