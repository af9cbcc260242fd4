"""From a table of new rows to a prediction, an interval and a flag for each."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from hillstep.deliver.forms import Confined, form_of
from hillstep.deliver.sheets import typed
from hillstep.errors import Crash, UserError
from hillstep.tasks import Bench
from hillstep.tasks.tables.faults import Faults, refusal
from hillstep.tasks.tables.features import Features, differing
from hillstep.tasks.tables.fitted import Anchors, Fitted
from hillstep.tasks.tables.reader import Table
from hillstep.tasks.tables.rows import Rows
from hillstep.tasks.tables.study import Study

BLOCK = 20_000
FAR = "far from all training rows"


class Predictor:
    """The idea's process stays from one call to the next, until `close`."""

    def __init__(self, study: Study, bench: Bench) -> None:
        self.study, self.bench, self.form = study, bench, form_of(study)
        self.known = study.train + study.validation
        self.idea = self.form.confined(study, bench, self.known)

    def close(self) -> None:
        self.idea.close()

    def predict(self, table: Table, model: Callable[[], Fitted], skip: bool, advice: str) -> dict[str, list[Any]]:
        """Columns with a value for each of the table's rows. With `skip`, a bad row gets None and its cause.

        `model` may take minutes, so it is called only once the rows have been checked.
        """
        self.idea.start()
        faults = Faults(table)
        rows, places = self.form.rows(faults), faults.good()
        if len(places) < len(table.lines) and not skip:
            raise refusal(faults.verdict()[1], advice=advice)
        fitted, height, classes = model(), len(table.lines), self.study.schema.classes
        predicted, far = np.zeros((height, len(classes)) if classes else height), np.zeros(height, bool)
        spans = np.zeros((height, len(classes)), bool) if classes else np.zeros((height, 2))
        for kept, features in _featurized(self.idea, fitted.anchors, rows, places, faults):
            if skip or not faults.causes:  # or else only the list of bad rows is still wanted
                inputs, at = self.study.inputs(features, rows[kept]), places[kept]
                predicted[at] = fitted.final.predict(inputs)
                assessed = fitted.calibration.assess(inputs, predicted[at])
                far[at], spans[at] = assessed.far, assessed.spans
        if faults.causes and not skip:
            raise refusal(faults.verdict()[1], advice=advice)
        columns = _classes(classes, predicted, spans) if classes else _numbers(predicted, spans)
        causes = self._causes(rows, table, places, far)
        columns |= {"unfamiliar": (causes != "").tolist(), "cause": causes.tolist()}
        for row, cause in faults.by_row().items():
            for column in columns.values():
                column[row] = None
            columns["cause"][row] = f"not predicted: {cause}"
        return columns

    def features(self, table: Table, scored: Features, advice: str) -> np.ndarray:
        """As the run scored them: any statistics come from the training split."""
        faults, train = Faults(table), self.study.train
        rows, places = self.form.rows(faults), faults.good()
        with closing(self.form.confined(self.study, self.bench, train)) as idea:
            blocks = [
                each.values for _, each in _featurized(idea, Anchors.among(scored, len(train)), rows, places, faults)
            ]
        if bad := faults.verdict()[1]:
            raise refusal(bad, advice=advice)
        return np.hstack([np.vstack([scored.values[:0], *blocks]), self.form.additions(rows)])

    def _causes(self, rows: Rows, table: Table, places: np.ndarray, far: np.ndarray) -> np.ndarray:
        """What is new in a row says more than that it is far."""
        strange: dict[int, str] = {}
        for row, cause in self.form.strangers(self.known, rows, table, places):
            strange[row] = f"{strange[row]}; {cause}" if row in strange else cause
        causes = np.array(["", FAR], object)[far.astype(int)]
        causes[places[list(strange)]] = np.array(list(strange.values()), object)
        return np.asarray(causes)


def _featurized(
    idea: Confined, anchors: Anchors, rows: Rows, places: np.ndarray, faults: Faults
) -> Iterator[tuple[np.ndarray, Features]]:
    """Block by block, the indices of the rows that have features, and those. The rest are noted in `faults`."""
    names, first = anchors.features.names, len(anchors.rows)
    size = max(BLOCK, idea.overhead)
    for start in range(0, len(rows), size):
        block = np.arange(start, min(start + size, len(rows)))
        try:
            values, failed = idea(anchors.rows, rows[block], names)
        except Crash as crash:
            raise UserError(f"The idea failed on these rows: {crash}") from crash
        if min(failed, default=first) < first:
            raise UserError(f"The idea no longer works on rows that it was scored on: {failed[min(failed)]}")
        if differing(anchors.features.values, values[:first]).any():
            raise UserError(
                "The idea no longer gives the features that it gave for the training rows. Either a library that it "
                "uses has changed, or its features depend on the other rows. Install the versions that the run had."
            )
        values, lost = values[first:], [row - first for row in failed]
        faults.causes |= {int(places[block[row - first]]): [cause] for row, cause in failed.items()}
        if lost:
            block, values = np.delete(block, lost), np.delete(values, lost, axis=0)
        if len(block):
            yield block, replace(anchors.features, values=values)


def _numbers(predicted: np.ndarray, spans: np.ndarray) -> dict[str, list[Any]]:
    low, high = spans.T.tolist()
    return {"predicted": predicted.tolist(), "predicted_low": low, "predicted_high": high}


def _classes(classes: list[str], predicted: np.ndarray, plausible: np.ndarray) -> dict[str, list[Any]]:
    labels, names = np.array(typed(classes), object), np.array(classes, object)
    sets, which = np.unique(plausible @ (1 << np.arange(len(classes))), return_index=True, return_inverse=True)[1:]
    spelt = np.array([" | ".join(names[plausible[row]]) for row in sets], object)
    columns = {"predicted": labels[predicted.argmax(axis=1)].tolist()}
    columns |= {f"probability of {name}": column for name, column in zip(classes, predicted.T.tolist(), strict=True)}
    return columns | {"predicted_set": spelt[which].tolist()}
