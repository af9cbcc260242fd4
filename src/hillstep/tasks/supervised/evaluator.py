"""Ideas on a problem's prepared rows: their features, and the candidate that a verdict measures."""

import json
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hillstep import files
from hillstep.sandbox import Limits
from hillstep.tasks import Bench
from hillstep.tasks.supervised.data.rows import Rows
from hillstep.tasks.supervised.problem import EXPLORATION, Problem
from hillstep.tasks.supervised.scoring import leaks
from hillstep.tasks.supervised.scoring.candidate import AUDIT, Sample, SupervisedCandidate
from hillstep.tasks.supervised.scoring.features import GIVEN, Features, Inputs
from hillstep.tasks.supervised.scoring.featurizer import Featurizer, FoldByFold
from hillstep.tasks.supervised.scoring.metrics import METRICS, Metric
from hillstep.tasks.supervised.scoring.models import Model

DEFAULT_SECONDS = 600
CHECKED_ROWS = 500
# The reference forest's trees, by the most training rows. It must not hold up the report for minutes.
FOREST_TREES = {5000: 400, 20_000: 100}
FOREST = {
    "_target_": "sklearn.ensemble.RandomForestRegressor",
    "classifier": "sklearn.ensemble.RandomForestClassifier",
    "max_features": 1.0,
}
FEATURES = "features.npz"


class Evaluator:
    def __init__(self, task: Problem) -> None:
        self.task, self.schema, self.featurization = task, task.schema, task.featurization
        self.train, self.validation = task.split("train"), task.split("validation")

    @cached_property
    def known(self) -> Rows:
        return self.train + self.validation

    @cached_property
    def exploration(self) -> np.ndarray:
        """A mask of the training rows whose labels a researcher is shown."""
        return np.asarray(self.task.prepared(EXPLORATION, np.load))

    @cached_property
    def test_rows(self) -> tuple[Rows, list[str]]:
        """With notes on what reading them skipped. There are none while the user's test file is not there."""
        source = self.task.source
        if source.own_splits and source.path("test").exists():
            from hillstep.tasks.supervised.data.dataset import read_test

            return read_test(self.task.reader, self.schema)
        return self.task.split("test"), []

    @cached_property
    def model(self) -> Model:
        openmp = len(self.train) > self.task.threaded_rows
        return Model(self.task.config["model"], len(self.schema.classes), self.task.root, openmp)

    @property
    def metric(self) -> Metric:
        return METRICS[self.task.summary["metric"]]

    def featurizer(self, bench: Bench, spare: int = 1) -> Featurizer:
        """`spare` multiplies the limit on columns."""
        task, settings = self.task, self.task.config["autoresearch"]
        limits = Limits(settings["trial_seconds"] or DEFAULT_SECONDS, settings["memory_gb"])
        return Featurizer(self.featurization, bench, limits, task.source.private(), spare * task.max_features)

    def featurize(self, bench: Bench, train: Rows, held_out: Rows) -> Features:
        """The idea's features for `train`, then for `held_out`."""
        with closing(self.featurizer(bench)) as featurizer:
            return featurizer(train, held_out, checked=True)

    def check(self, bench: Bench) -> dict[str, Any]:
        features = self.featurize(bench, self.train[:CHECKED_ROWS], self.validation[:0])
        return {"rows": len(features.values), "columns": len(features.names), **features.details}

    def memory(self, bench: Bench) -> Path:
        """What is remembered of an idea holds only for this data, this model and this code."""
        return bench.artifacts / self.task.cache.name

    def features(self, bench: Bench, compute: Callable[[], Features] | None = None) -> Features:
        """The idea's own, of the training rows and then the validation rows. They are computed once."""
        if saved := files.intact(path := self.memory(bench) / FEATURES, Features.load):
            return saved
        features = compute() if compute else self.featurize(bench, self.train, self.validation)
        with files.staged(path, sync=False) as draft:
            features.save(draft)
        return features  # with its details, which are not saved

    def features_before_upgrade(self, bench: Bench) -> Features | None:
        earliest = min(bench.artifacts.glob(f"*/{FEATURES}"), key=lambda path: path.stat().st_mtime)
        return None if earliest.parent == self.memory(bench) else files.intact(earliest, Features.load)

    def candidate(self, bench: Bench) -> SupervisedCandidate:
        featurizer, memory, rows = self.featurizer(bench), self.memory(bench), self.known
        # Importing scikit-learn takes longer than most ideas do, so it happens meanwhile.
        features = self.features(bench, lambda: featurizer(self.train, self.validation, True, lambda: self.model))
        folding = FoldByFold(featurizer, rows, (memory / AUDIT).exists()) if self.featurization.by_fold else None
        if not folding:
            featurizer.close()
        candidate = self.on_features(features, self.train, self.validation, self.model, memory, folding)
        candidate.find_leak = lambda: self.leak(bench, features, rows)
        return candidate

    def on_features(
        self,
        features: Features,
        train: Rows,
        held_out: Rows,
        model: Model,
        memory: Path,
        folding: FoldByFold | None = None,
    ) -> SupervisedCandidate:
        """`features` has the rows of `train`, then those of `held_out`."""
        rows = train + held_out
        held, shown = np.arange(len(rows)) >= len(train), np.zeros(len(rows), bool)
        if train is self.train:
            shown[: len(train)] = self.exploration
        features = self.with_additions(features, rows)
        return SupervisedCandidate(
            Sample(features.values, rows.target, rows.group, rows.time, ~held, held, shown),
            features.names,
            model=model,
            metric=self.task.summary["metric"],
            folds=self.task.cv.folds,
            memory=memory,
            details=features.details,
            origins=features.origins,
            folding=folding,
        )

    def with_additions(self, features: Features, rows: Rows) -> Features:
        """With what hillstep adds to every idea's features, such as the conditions of a measurement."""
        if not (added := self.schema.added):
            return features
        values = np.hstack([features.values, self.schema.additions(rows)])
        origins = [*(features.origins or features.names), *[GIVEN] * len(added)]
        return replace(features, names=features.names + added, values=values, origins=origins)

    def inputs(self, features: Features, rows: Rows) -> Inputs:
        """What the final model takes, from the idea's features for these rows."""
        own = self.with_additions(features, rows).values
        return self.featurization.final_inputs(own, rows, self.known)

    def standard_features(self, rows: Rows) -> Features:
        """What the field would use without a search. The training rows come first."""
        return self.featurization.standard_features(rows, min(len(self.train), len(rows)))

    def leak(self, bench: Bench, features: Features, rows: Rows) -> str:
        return leaks.find(bench.idea, features, rows, bool(self.schema.classes), lambda: self.standard_features(rows))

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
                features = self.standard_features(self.known)
                standard = self.on_features(features, self.train, self.validation, forest, Path(memory))
                scores[f"{self.featurization.standard}, {trees}-tree random forest"] = standard.audit().score
        return scores

    def _mean_predictor(self) -> float:
        """The training mean, or the training share of each class, for every row."""
        target, truth, classes = self.train.target, self.validation.target, len(self.schema.classes)
        guess = METRICS["rmse"].guess(target, classes)
        return self.metric.score(truth, np.array([guess] * len(truth)))
