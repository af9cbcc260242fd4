"""Scores the test split, with models that are fitted again on the training and validation rows together."""

import csv
import tempfile
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import ndtr, stdtrit

from hillstep.errors import Crash, UserError
from hillstep.sandbox.crashes import Cheat
from hillstep.tasks import Bench, Estimate, Measurement
from hillstep.tasks.supervised.data import records
from hillstep.tasks.supervised.data.dataset import without
from hillstep.tasks.supervised.data.groups import units
from hillstep.tasks.supervised.data.rows import Rows
from hillstep.tasks.supervised.evaluator import Evaluator
from hillstep.tasks.supervised.final import fitted
from hillstep.tasks.supervised.scoring.features import Features, Inputs
from hillstep.tasks.supervised.scoring.metrics import Metric, all_scores
from hillstep.tasks.supervised.search import formula
from hillstep.text import cell, one_line

RESAMPLES = 1000
BASELINE, SEARCH, BASELINE_FINAL, FINAL, REFERENCE = ORDER = (
    "baseline",
    "search",
    "baseline_final",
    "final",
    "reference",
)
# The same kind of model, so that a difference is the idea's.
AGAINST = {SEARCH: BASELINE, FINAL: BASELINE_FINAL, REFERENCE: FINAL}


def score(evaluator: Evaluator, bench: Bench, baseline: Bench | None, output: Path | None) -> Measurement:
    """The score is the search model's, as the run's other scores are."""
    test, notes = evaluator.test_rows
    train, overlap = without(evaluator.task.reader, evaluator.known, test, "test")
    metric, notes, predicted = evaluator.metric, notes + overlap, {}
    if not metric.defined(test.target):
        raise UserError(
            f"Every test row has the same '{evaluator.schema.target}', so {evaluator.task.summary['metric']} cannot be "
            "measured on them. No opening was counted. Use a test split in which the labels differ."
        )

    def predict(idea: Bench, features: Features, search: str, final: str) -> tuple[fitted.Fitted, Inputs]:
        with tempfile.TemporaryDirectory(prefix="hillstep-") as memory, closing(evaluator.model_of(idea)) as own:
            candidate = evaluator.on_features(features, train, test, own, Path(memory))
            predicted[search] = candidate.held_out_predictions()
        known, unknown = (replace(features, values=values) for values in np.split(features.values, [len(train)]))
        model, new = fitted.fit_once(evaluator, idea, train, known), evaluator.inputs(unknown, test)
        predicted[final] = model.final.predict(new)
        if REFERENCE not in predicted:
            predicted[REFERENCE] = fitted.reference_once(evaluator, train, known).predict(new.without_research())
        return model, new

    features = evaluator.featurize(bench, train, test)
    if leak := evaluator.leak(bench, features, train + test):
        raise Cheat(f"a leak: {leak}")
    if baseline:
        try:
            predict(baseline, evaluator.featurize(baseline, train, test), BASELINE, BASELINE_FINAL)
        except Crash as crash:  # a later idea may have mended just that
            notes.append(f"The baseline failed on the test split: {one_line(str(crash))}.")
    model, new = predict(bench, features, SEARCH, FINAL)
    if output:
        _write(output, evaluator, test, predicted)
    details: dict[str, Any] = all_scores(test.target, predicted[SEARCH], "test")
    details |= {"test_rows": len(test), "fitted_rows": len(train), "final_model": model.final.description}
    covered = model.calibration.coverage(new, predicted[FINAL], test.target)
    details |= {"interval_coverage": covered.pop("coverage")} | covered | ({"note": " ".join(notes)} if notes else {})
    searched, shared = records.overlap(evaluator.task, train, test, evaluator.schema)
    relatives = 0 if test.time is not None else int(evaluator.task.reader.relatives(test, train).sum())
    details |= {"test_rows_searched_before": searched, "test_rows_with_fitted_relatives": relatives}
    task = evaluator.task
    details |= task.about_test(test)
    details |= formula.tested(
        task.quantities(train), train.target, task.quantities(test), test.target, evaluator.schema.classes
    )
    ordered = {name: predicted[name] for name in ORDER if name in predicted}
    found = estimates(metric, test.target, units(test.group, test.time), ordered)
    return Measurement(metric.score(test.target, predicted[SEARCH]), details=details, estimates=found, shared=shared)


def estimates(
    metric: Metric, truth: np.ndarray, groups: np.ndarray, predicted: Mapping[str, np.ndarray]
) -> list[Estimate]:
    """Percentile intervals. Groups are drawn whole, and every model is scored on the same draws.

    On few groups such intervals are too narrow, so they are taken further out (Hesterberg 2015).
    """
    _, group = np.unique(groups, return_inverse=True)
    rng, count, draws = np.random.default_rng(0), group.max() + 1, []
    for _ in range(RESAMPLES):
        rows = np.repeat(np.arange(len(truth)), np.bincount(rng.integers(count, size=count), minlength=count)[group])
        if metric.defined(truth[rows]):
            draws.append([metric.score(truth[rows], each[rows]) for each in predicted.values()])
    drawn = dict(zip(predicted, np.transpose(draws), strict=True))
    scores = {name: metric.score(truth, each) for name, each in predicted.items()}
    tail = 100 * ndtr(stdtrit(count - 1, 0.025) * (count / (count - 1)) ** 0.5) if count > 1 else 0

    def interval(values: np.ndarray) -> list[float]:
        return [float(end) for end in np.percentile(values, [tail, 100 - tail])]

    def estimate(name: str) -> Estimate:
        (low, high), other = interval(drawn[name]), AGAINST.get(name, "")
        if other not in scores:
            return Estimate(name, scores[name], low, high)
        least, most = interval(drawn[name] - drawn[other])
        return Estimate(name, scores[name], low, high, scores[name] - scores[other], least, most, other)

    return list(map(estimate, predicted))


def _write(path: Path, evaluator: Evaluator, rows: Rows, predicted: Mapping[str, np.ndarray]) -> None:
    classes, search, final = evaluator.schema.classes, predicted[SEARCH], predicted[FINAL]
    columns: list[tuple[str, Any]] = [("line", rows.line)]
    columns += [(name, map(cell, column)) for name, column in evaluator.schema.shown(rows).items()]
    if classes:
        names = np.array([cell(name) for name in classes])
        columns += [(evaluator.schema.target, names[rows.target]), ("predicted", names[search.argmax(axis=1)])]
        columns += [(f"probability of {name}", search[:, index]) for index, name in enumerate(classes)]
        columns += [(FINAL, names[final.argmax(axis=1)])]
        columns += [(f"final probability of {name}", final[:, index]) for index, name in enumerate(classes)]
    else:
        columns += [(evaluator.schema.target, rows.target), ("predicted", search), (FINAL, final)]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(cell(name) for name, _ in columns)
        writer.writerows(sorted(zip(*(values for _, values in columns), strict=True), key=lambda row: row[0]))
