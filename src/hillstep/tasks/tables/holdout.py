"""Scores the test split, with models that are fitted again on the training and validation rows together."""

import csv
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hillstep.errors import Crash
from hillstep.tasks import Bench, Estimate, Measurement
from hillstep.tasks.tables import fitted
from hillstep.tasks.tables.dataset import without
from hillstep.tasks.tables.features import Features
from hillstep.tasks.tables.metrics import Metric, all_scores
from hillstep.tasks.tables.rows import R
from hillstep.tasks.tables.study import Study
from hillstep.text import cell, one_line

RESAMPLES = 1000
BASELINE, SEARCH, FINAL = "baseline", "search", "final"


def score(
    study: Study[R], test: R, notes: list[str], bench: Bench, baseline: Bench | None, output: Path | None
) -> Measurement:
    """The score is the search model's, as the run's other scores are. `notes` say what reading `test` skipped."""
    train, overlap = without(study.task.reading, study.train + study.validation, test, "test")
    metric, notes, predicted = study.metric, notes + overlap, {}

    def searched(features: Features) -> np.ndarray:
        with tempfile.TemporaryDirectory(prefix="hillstep-") as memory:
            return study.on_features(features, train, test, study.model, Path(memory)).held_out_predictions()

    features = study.featurize(bench, train, test)
    if baseline:
        try:
            predicted[BASELINE] = searched(study.featurize(baseline, train, test))
        except Crash as crash:  # a later idea may have mended just that
            notes.append(f"The baseline failed on the test split: {one_line(str(crash))}.")
    predicted[SEARCH] = searched(features)
    known, unknown = (replace(features, values=values) for values in np.split(features.values, [len(train)]))
    model, new = fitted.fit(study, train, known), study.inputs(unknown, test)
    predicted[FINAL] = model.final.predict(new)
    if output:
        _write(output, study, test, predicted)
    details: dict[str, Any] = all_scores(test.target, predicted[SEARCH], "test")
    details |= {"test_rows": len(test), "fitted_rows": len(train), "final_model": model.final.description}
    covered = model.calibration.coverage(new, predicted[FINAL], test.target)
    details |= {"interval_coverage": covered.pop("coverage")} | covered | ({"note": " ".join(notes)} if notes else {})
    found = estimates(metric, test.target, test.group, predicted)
    return Measurement(metric.score(test.target, predicted[SEARCH]), details=details, estimates=found)


def estimates(
    metric: Metric, truth: np.ndarray, groups: np.ndarray, predicted: Mapping[str, np.ndarray]
) -> list[Estimate]:
    """Percentile intervals. Groups are drawn whole, and every model is scored on the same draws."""
    _, group = np.unique(groups, return_inverse=True)
    rng, count, draws = np.random.default_rng(0), group.max() + 1, []
    for _ in range(RESAMPLES):
        rows = np.repeat(np.arange(len(truth)), np.bincount(rng.integers(count, size=count), minlength=count)[group])
        draws.append([metric.score(truth[rows], each[rows]) for each in predicted.values()])
    drawn = dict(zip(predicted, np.transpose(draws), strict=True))
    scores = {name: metric.score(truth, each) for name, each in predicted.items()}

    def interval(values: np.ndarray) -> list[float]:
        return [float(end) for end in np.percentile(values, [2.5, 97.5])]

    def difference(name: str) -> list[float]:
        if name == BASELINE or BASELINE not in scores:
            return []
        return [scores[name] - scores[BASELINE], *interval(drawn[name] - drawn[BASELINE])]

    return [Estimate(name, scores[name], *interval(drawn[name]), *difference(name)) for name in predicted]


def _write(path: Path, study: Study[R], rows: R, predicted: Mapping[str, np.ndarray]) -> None:
    classes, search, final = study.schema.classes, predicted[SEARCH], predicted[FINAL]
    columns: list[tuple[str, Any]] = [("line", rows.line)]
    columns += [(name, map(cell, column)) for name, column in study.shown(rows).items()]
    if classes:
        names = np.array([cell(name) for name in classes])
        columns += [(study.schema.target, names[rows.target]), ("predicted", names[search.argmax(axis=1)])]
        columns += [(f"probability of {name}", search[:, index]) for index, name in enumerate(classes)]
        columns += [(FINAL, names[final.argmax(axis=1)])]
        columns += [(f"final probability of {name}", final[:, index]) for index, name in enumerate(classes)]
    else:
        columns += [(study.schema.target, rows.target), ("predicted", search), (FINAL, final)]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(cell(name) for name, _ in columns)
        writer.writerows(sorted(zip(*(values for _, values in columns), strict=True), key=lambda row: row[0]))
