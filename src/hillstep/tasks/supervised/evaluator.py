"""Ideas on a problem's prepared rows: their features, and the candidate that a verdict measures."""

import json
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from hillstep import files
from hillstep.errors import Crash
from hillstep.sandbox import Limits
from hillstep.tasks import Bench
from hillstep.tasks.supervised.data.rows import Rows
from hillstep.tasks.supervised.problem import EXPLORATION, Problem
from hillstep.tasks.supervised.scoring import idea_model, leaks, metrics
from hillstep.tasks.supervised.scoring.candidate import AUDIT, Sample, SupervisedCandidate
from hillstep.tasks.supervised.scoring.features import GIVEN, Features, Inputs, aligned
from hillstep.tasks.supervised.scoring.featurizer import Featurizer, FoldByFold
from hillstep.tasks.supervised.scoring.folds import Fold
from hillstep.tasks.supervised.scoring.idea_model import IdeaModel, ModelProcess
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
        task, openmp = self.task, len(self.train) > self.task.threaded_rows
        block = task.summary.get("model", {}) | task.config["model"]
        return Model(block, len(self.schema.classes), task.root, openmp, self.metric)

    def model_of(self, bench: Bench) -> Model:
        """The idea's own, if it defines one. The caller closes it."""
        if not (process := self.model_process(bench)):
            return self.model
        if self.model.fixed:
            raise Crash(
                f"the idea defines {idea_model.FUNCTION}, but this run's model is fixed, so ideas are features alone. "
                "The user may allow it in a new run, with model.fixed=false"
            )
        return IdeaModel(self.model, process)

    def model_process(self, bench: Bench) -> ModelProcess | None:
        path = idea_model.home(bench.idea)
        return ModelProcess(bench, path.stem, self.limits, self.task.source.private()) if path else None

    @cached_property
    def metric(self) -> Metric:
        return metrics.for_run(self.task.summary["metric"], self.schema.classes, self.train.target, self.task.root)

    @property
    def limits(self) -> Limits:
        settings = self.task.config["autoresearch"]
        return Limits(settings["trial_seconds"] or DEFAULT_SECONDS, settings["memory_gb"])

    def featurizer(self, bench: Bench, spare: int = 1) -> Featurizer:
        """`spare` multiplies the limit on columns."""
        task = self.task
        return Featurizer(self.featurization, bench, self.limits, task.source.private(), spare * task.max_features)

    def featurize(self, bench: Bench, train: Rows, held_out: Rows) -> Features:
        """The idea's features for `train`, then for `held_out`."""
        with closing(self.featurizer(bench)) as featurizer:
            return featurizer(train, held_out, checked=True)

    def check(self, bench: Bench) -> dict[str, Any]:
        features = self.featurize(bench, self.train[:CHECKED_ROWS], self.validation[:0])
        with closing(self.model_of(bench)) as model, closing(self.featurizer(bench)) as featurizer:
            self._try_out(model, featurizer)
        return {"rows": len(features.values), "columns": len(features.names), **features.details}

    def _try_out(self, model: Model, featurizer: Featurizer) -> None:
        """An idea's model first runs on labels that its researcher may see, so that its errors can be shown."""
        if isinstance(model, IdeaModel):
            model.process.connection.start()
            rows = self.train[self.exploration][: 4 * CHECKED_ROWS]
            features = self.with_additions(featurizer(rows, rows[:0]), rows)
            model = model.on(features.names, features.origins)
            model.predict(model.fit(features.values, rows.target, 0, secret=False), features.values[:100])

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
        kept, model = (memory / AUDIT).exists(), self.model_of(bench)
        if not kept:
            self._try_out(model, featurizer)
        folding = FoldByFold(featurizer, rows, kept) if self.featurization.by_fold else None
        if not folding:
            featurizer.close()
        candidate = self.on_features(features, self.train, self.validation, model, memory, folding)
        candidate.find_leak = lambda: self.leak(bench, features, rows)
        if model.confirm:
            candidate.cross_final = partial(self._cross_final, features, model, folding)
        return candidate

    def _cross_final(
        self, features: Features, model: Model, folding: FoldByFold | None, folds: list[Fold]
    ) -> tuple[np.ndarray, np.ndarray]:
        from hillstep.tasks.supervised.final import blend

        rows, inputs = self.known, self.inputs(features, self.known)
        model, by_fold = self.named(model, features), self.by_fold(folding, features, inputs)
        crossed = blend.cross_validate(inputs, rows.target, folds, model, self.metric, by_fold=by_fold)
        return crossed.scored, crossed.out_of_fold

    def named(self, model: Model, features: Features) -> Model:
        """For these features of an idea's, and those that hillstep adds."""
        added = self.schema.added
        return model.on(features.names + added, (features.origins or features.names) + added)

    def by_fold(
        self, folding: FoldByFold | None, features: Features, inputs: Inputs
    ) -> Callable[[Fold], Inputs] | None:
        """Features that come from labels are made again for each fold, or those to fit on would tell of the rest."""
        requested = {origin for origin, _ in features.requests}
        columns = [at for at, origin in enumerate(features.origins) if origin in requested]

        def remade(fold: Fold) -> Inputs:
            assert folding
            values, rows = inputs.features.copy(), np.concatenate([np.flatnonzero(mask) for mask in fold])
            values[rows[:, None], columns] = aligned(folding(*fold), [features.names[at] for at in columns])
            return replace(inputs, features=values)

        return remade if columns else None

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
            metric=self.metric,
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
        inputs = self.featurization.final_inputs(own, rows, self.known)
        return replace(inputs, superseded=self.featurization.superseded(features, self.known))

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
            forest = Model(
                FOREST | {"n_estimators": trees}, len(self.schema.classes), self.task.root, metric=self.metric
            )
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
