"""The prepared data and the run's model: what turns an idea into a candidate, and scores the test split."""

import csv
import json
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hillstep import files
from hillstep.sandbox import Limits
from hillstep.tasks import Bench, Exhibit, Measurement
from hillstep.tasks.descriptors import Descriptors
from hillstep.tasks.descriptors.dataset import read_test, without
from hillstep.tasks.descriptors.featurizer import Features, featurize
from hillstep.tasks.descriptors.rows import Rows, Schema
from hillstep.tasks.tables.candidate import Split, TableCandidate
from hillstep.tasks.tables.models import Model
from hillstep.text import cell

DEFAULT_SECONDS = 600
CHECKED_ROWS = 500


class Study:
    def __init__(self, task: Descriptors) -> None:
        self.task = task
        self.schema = Schema(**task.summary["schema"])
        self.train = Rows.load(task.cache / "train.npz")
        self.validation = Rows.load(task.cache / "validation.npz")

    @cached_property
    def model(self) -> Model:
        return Model(self.task.config["model"], len(self.schema.classes), self.task.root)

    def memory(self, bench: Bench) -> Path:
        """What is remembered of an idea holds only for this data, this model and this code."""
        return bench.artifacts / self.task.cache.name

    def candidate(self, bench: Bench) -> TableCandidate:
        memory = self.memory(bench)
        if (path := memory / "features.npz").exists():
            with np.load(path) as saved:
                features = Features(saved["names"].tolist(), saved["values"], {})
        else:
            features = self._featurize(bench, self.train + self.validation)
            with files.staged(path) as draft:
                np.savez(draft, names=features.names, values=features.values)
        return self.on_features(features, self.train, self.validation, self.model, memory)

    def on_features(
        self, features: Features, train: Rows, held_out: Rows, model: Model, memory: Path
    ) -> TableCandidate:
        """`features` has the rows of `train`, then those of `held_out`."""
        parts = zip(np.split(features.values, [len(train)]), (train, held_out), strict=True)
        fitted, scored = (
            Split(np.hstack([values, rows.conditions]), rows.target, rows.group) for values, rows in parts
        )
        return TableCandidate(
            fitted,
            scored,
            features.names + self.schema.condition_names,
            model=model,
            metric=self.task.summary["metric"],
            folds=self.task.cv.folds,
            memory=memory,
            details=features.details,
        )

    def check(self, bench: Bench) -> dict[str, Any]:
        features = self._featurize(bench, self.train[:CHECKED_ROWS], fitting=False)
        return {"rows": len(features.values), "columns": len(features.names), **features.details}

    def exhibits(self, benches: Mapping[str, Bench]) -> list[Exhibit]:
        path = self.memory(benches["best"]) / "importances.json" if "best" in benches else None
        if not (path and path.exists()):
            return []
        ranked = sorted(json.loads(path.read_bytes()).items(), key=lambda item: -item[1])
        listing = "\n".join(f"{share:6.1%}  {name}" for name, share in ranked[:15])
        return [Exhibit("What the model leans on", texts={"Impurity importance of the best idea's features": listing})]

    @cached_property
    def _test_rows(self) -> tuple[Rows, list[str]] | None:
        source, split_here = self.task.source, self.task.cache / "test.npz"
        if source.own_splits:
            return read_test(source, self.task.cv, self.schema) if source.path("test").exists() else None
        return (Rows.load(split_here), []) if split_here.exists() else None

    def test_fingerprint(self) -> str | None:
        """Of the materials and their labels, so that saving the file in another form does not make it a new one."""
        if self._test_rows is None:
            return None
        rows = self._test_rows[0]
        return files.digest([rows.material.tolist(), rows.target.astype(np.float32).tolist()])

    def test(self, bench: Bench, output: Path | None) -> Measurement:
        """The run's model, fitted again on the training and validation rows together."""
        assert self._test_rows
        test, skipped = self._test_rows
        train, overlap = without(self.train + self.validation, test, "test")
        with tempfile.TemporaryDirectory(prefix="hillstep-") as memory:
            candidate = self.on_features(self._featurize(bench, train + test), train, test, self.model, Path(memory))
            measurement, predicted = candidate.held_out_score("test"), candidate.held_out_predictions()
        if output:
            self._write_predictions(output, test, predicted)
        details = {key: value for key, value in measurement.details.items() if key.startswith("test_")}
        details |= {"test_rows": len(test), "fitted_rows": len(train)}
        return replace(
            measurement, details=details | ({"note": " ".join(skipped + overlap)} if skipped + overlap else {})
        )

    def _featurize(self, bench: Bench, rows: Rows, fitting: bool = True) -> Features:
        settings = self.task.config["autoresearch"]
        return featurize(
            bench,
            rows,
            limits=Limits(settings["trial_seconds"] or DEFAULT_SECONDS, settings["memory_gb"]),
            private=self.task.source.private(),
            max_features=self.task.data.max_features,
            meanwhile=lambda: fitting and self.model,  # importing scikit-learn takes longer than most ideas
        )

    def _write_predictions(self, path: Path, rows: Rows, predicted: np.ndarray) -> None:
        classes = self.schema.classes
        header = ["line", self.task.data.composition_column, self.schema.target, "predicted"]
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(map(cell, header + [f"probability of {name}" for name in classes]))
            for row in np.argsort(rows.line):
                truth, guess = rows.target[row], predicted[row]
                values = [cell(classes[truth]), cell(classes[guess.argmax()]), *guess] if classes else [truth, guess]
                writer.writerow([rows.line[row], cell(rows.written[row].decode()), *values])
