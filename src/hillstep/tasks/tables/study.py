"""The prepared data and the run's model: what turns an idea into a candidate, and scores the test split."""

import json
import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic

import numpy as np

from hillstep import files
from hillstep.sandbox import Limits
from hillstep.tasks import Bench, Measurement
from hillstep.tasks.tables import leaks
from hillstep.tasks.tables.candidate import Folding, Sample, TableCandidate
from hillstep.tasks.tables.features import Features
from hillstep.tasks.tables.final import Inputs
from hillstep.tasks.tables.metrics import METRICS, Metric
from hillstep.tasks.tables.models import Model
from hillstep.tasks.tables.rows import R, Schema
from hillstep.tasks.tables.task import TableTask

DEFAULT_SECONDS = 600
CHECKED_ROWS = 500
# The reference forest's trees, by the most training rows. It must not hold up the report for minutes.
FOREST_TREES = {5000: 400, 20_000: 100}
FOREST = {
    "_target_": "sklearn.ensemble.RandomForestRegressor",
    "classifier": "sklearn.ensemble.RandomForestClassifier",
    "max_features": 1.0,
}


class Study(Generic[R]):
    """A task supplies `featurize`, `standard_features` and `shown`."""

    standard: ClassVar[str]  # the name of `standard_features`

    def __init__(self, task: TableTask, schema: Schema, kind: type[R]) -> None:
        self.task, self.schema = task, schema
        self.train = task.prepared("train.npz", kind.load)
        self.validation = task.prepared("validation.npz", kind.load)

    def featurize(self, bench: Bench, train: R, held_out: R, fitting: bool = True) -> Features:
        """The idea's features for `train`, then for `held_out`. Without `fitting` no model will be needed."""
        raise NotImplementedError

    def standard_features(self, rows: R) -> Features:
        """What the field would use without a search. The training rows come first."""
        raise NotImplementedError

    def shown(self, rows: R) -> dict[str, list[str]]:
        """The columns by which a person knows a row in a file of predictions."""
        raise NotImplementedError

    @cached_property
    def model(self) -> Model:
        return Model(self.task.config["model"], len(self.schema.classes), self.task.root)

    @property
    def metric(self) -> Metric:
        return METRICS[self.task.summary["metric"]]

    def memory(self, bench: Bench) -> Path:
        """What is remembered of an idea holds only for this data, this model and this code."""
        return bench.artifacts / self.task.cache.name

    @property
    def limits(self) -> Limits:
        settings = self.task.config["autoresearch"]
        return Limits(settings["trial_seconds"] or DEFAULT_SECONDS, settings["memory_gb"])

    @cached_property
    def exploration(self) -> np.ndarray:
        """A mask of the training rows whose labels a researcher is shown."""
        return np.asarray(self.task.prepared("exploration.npy", np.load))

    def candidate(self, bench: Bench) -> TableCandidate:
        features = self.remembered(bench, lambda: self.featurize(bench, self.train, self.validation))
        return self.on_trial(bench, features)

    def on_trial(self, bench: Bench, features: Features, folding: Folding | None = None) -> TableCandidate:
        candidate = self.on_features(features, self.train, self.validation, self.model, self.memory(bench), folding)
        candidate.find_leak = lambda: self.leak(bench, features, self.train + self.validation)
        return candidate

    def leak(self, bench: Bench, features: Features, rows: R) -> str:
        return leaks.find(bench.idea, features, rows, bool(self.schema.classes), lambda: self.standard_features(rows))

    def remembered(self, bench: Bench, compute: Callable[[], Features]) -> Features:
        if saved := files.intact(path := self.memory(bench) / "features.npz", Features.load):
            return saved
        features = compute()  # with its details, which are not saved
        with files.staged(path, sync=False) as draft:
            features.save(draft)
        return features

    def on_features(
        self, features: Features, train: R, held_out: R, model: Model, memory: Path, folding: Folding | None = None
    ) -> TableCandidate:
        """`features` has the rows of `train`, then those of `held_out`."""
        rows = train + held_out
        held, shown = np.arange(len(rows)) >= len(train), np.zeros(len(rows), bool)
        if train is self.train:
            shown[: len(train)] = self.exploration
        return TableCandidate(
            Sample(features.values, rows.target, rows.group, rows.time, ~held, held, shown),
            features.names,
            model=model,
            metric=self.task.summary["metric"],
            folds=self.task.cv.folds,
            memory=memory,
            details=features.details,
            folding=folding,
        )

    def inputs(self, features: Features, rows: R) -> Inputs:
        """What the final model takes, from the idea's features for these rows."""
        return Inputs(features.values)

    def check(self, bench: Bench) -> dict[str, Any]:
        features = self.featurize(bench, self.train[:CHECKED_ROWS], self.validation[:0], fitting=False)
        return {"rows": len(features.values), "columns": len(features.names), **features.details}

    def references(self) -> dict[str, float]:
        """Standard methods on the run's own splits, for a reader to hold the best idea against."""
        path = self.task.cache / "references.json"
        scores = files.derived(path, files.read_json, lambda draft: draft.write_text(json.dumps(self._references())))
        return dict(scores)

    def _references(self) -> dict[str, float]:
        scores = {"Mean predictor": self._mean_predictor()}
        if trees := next((trees for rows, trees in FOREST_TREES.items() if len(self.train) <= rows), 0):
            forest = Model(FOREST | {"n_estimators": trees}, len(self.schema.classes), self.task.root)
            with tempfile.TemporaryDirectory(prefix="hillstep-") as memory:
                features = self.standard_features(self.train + self.validation)
                standard = self.on_features(features, self.train, self.validation, forest, Path(memory))
                scores[f"{self.standard}, {trees}-tree random forest"] = standard.audit().score
        return scores

    def _mean_predictor(self) -> float:
        """The training mean, or the training share of each class, for every row."""
        target, truth, classes = self.train.target, self.validation.target, len(self.schema.classes)
        guess = METRICS["rmse"].guess(target, classes)
        return self.metric.score(truth, np.array([guess] * len(truth)))

    @cached_property
    def _test_rows(self) -> tuple[R, list[str]] | None:
        source = self.task.source
        if source.own_splits:
            from hillstep.tasks.tables.dataset import read_test

            found: Any = read_test(self.task.reading, self.schema) if source.path("test").exists() else None
            return found
        rows = self.task.prepared("test.npz", type(self.train).load)
        return (rows, []) if len(rows) else None

    def test_fingerprint(self) -> str | None:
        """Of the rows and their labels, so that saving the file in another form does not make it a new one."""
        if self._test_rows is None:
            return None
        rows = self._test_rows[0]
        return files.digest([rows.identity.tolist(), rows.target.astype(np.float32).tolist()])

    def test(self, bench: Bench, output: Path | None, baseline: Bench | None = None) -> Measurement:
        from hillstep.tasks.tables import holdout

        assert self._test_rows
        return holdout.score(self, *self._test_rows, bench, baseline, output)
