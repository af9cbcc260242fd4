"""From a table of new rows to a prediction, an interval and a flag for each."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from hillstep.errors import Crash, UserError
from hillstep.predict.sheets import typed
from hillstep.tasks import Bench
from hillstep.tasks.supervised.data.faults import Faults, refusal
from hillstep.tasks.supervised.data.reader import Table
from hillstep.tasks.supervised.data.rows import Rows
from hillstep.tasks.supervised.evaluator import Evaluator
from hillstep.tasks.supervised.final.fitted import Anchors, Fitted
from hillstep.tasks.supervised.scoring.features import Features, aligned, differing
from hillstep.tasks.supervised.scoring.featurizer import Featurizer

BLOCK = 20_000
SPARE = 10  # times the run's limit on features: an idea may return a column for each new category
FAR = "far from all training rows"


class Predictor:
    """The idea's process stays from one call to the next, until `close`."""

    def __init__(self, evaluator: Evaluator, bench: Bench) -> None:
        self.evaluator, self.schema, self.known = evaluator, evaluator.schema, evaluator.known
        self.idea = evaluator.featurizer(bench, SPARE)

    def close(self) -> None:
        self.idea.close()

    def predict(self, table: Table, model: Callable[[], Fitted], skip: bool, advice: str) -> dict[str, list[Any]]:
        """Columns with a value for each of the table's rows. With `skip`, a bad row gets None and its cause.

        `model` may take minutes, so it is called only once the rows have been checked.
        """
        self.idea.start()
        faults = Faults(table)
        rows, places = self.schema.read(faults), faults.good()
        if len(places) < len(table.lines) and not skip:
            raise refusal(faults.verdict()[1], advice=advice)
        fitted, height, classes = model(), len(table.lines), self.evaluator.schema.classes
        predicted, far = np.zeros((height, len(classes)) if classes else height), np.zeros(height, bool)
        spans = np.zeros((height, len(classes)), bool) if classes else np.zeros((height, 2))
        for kept, features in _featurized(self.idea, self.known, fitted.anchors, rows, places, faults):
            if skip or not faults.causes:  # or else only the list of bad rows is still wanted
                inputs, at = self.evaluator.inputs(features, rows[kept]), places[kept]
                try:
                    predicted[at] = fitted.final.predict(inputs)
                except Crash as crash:
                    raise UserError(f"The model failed on these rows: {crash}") from crash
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
        faults, train = Faults(table), self.evaluator.train
        rows, places = self.schema.read(faults), faults.good()
        anchors = Anchors.among(scored, len(train))
        blocks = [each.values for _, each in _featurized(self.idea, train, anchors, rows, places, faults)]
        if bad := faults.verdict()[1]:
            raise refusal(bad, advice=advice)
        return np.hstack([np.vstack([scored.values[:0], *blocks]), self.schema.additions(rows)])

    def _causes(self, rows: Rows, table: Table, places: np.ndarray, far: np.ndarray) -> np.ndarray:
        """What is new in a row says more than that it is far."""
        strange: dict[int, str] = {}
        cells = {name: table.cells[name] for name in self.schema.columns}
        cells = {name: [column[place] for place in places.tolist()] for name, column in cells.items()}
        for row, cause in self.schema.unfamiliar(self.known, rows, cells):
            strange[row] = f"{strange[row]}; {cause}" if row in strange else cause
        causes = np.array(["", FAR], object)[far.astype(int)]
        causes[places[list(strange)]] = np.array(list(strange.values()), object)
        return np.asarray(causes)


def _featurized(
    idea: Featurizer, known: Rows, anchors: Anchors, rows: Rows, places: np.ndarray, faults: Faults
) -> Iterator[tuple[np.ndarray, Features]]:
    """Block by block, the indices of the rows that have features, and those. The rest are noted in `faults`."""
    beside, checked = (known, anchors.rows) if idea.featurization.by_fold else (known[anchors.rows], slice(None))
    size = max(BLOCK, len(beside), len(rows) if anchors.features.requests else 0)  # a row's past must come with it
    for start in range(0, len(rows), size):
        block = np.arange(start, min(start + size, len(rows)))
        try:
            features, failed = idea.of_new(beside, rows[block])
            old, values = np.split(aligned(features, anchors.features.names), [len(beside)])
        except Crash as crash:
            raise UserError(f"The idea failed on these rows: {crash}") from crash
        if differing(anchors.features.values, old[checked]).any():
            raise UserError(
                "The idea no longer gives the features that it gave for the training rows. Either a library that it "
                "uses has changed, or its features depend on the other rows. Install the versions that the run had."
            )
        faults.causes |= {int(places[block[row]]): [cause] for row, cause in failed.items()}
        if lost := list(failed):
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
