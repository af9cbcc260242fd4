"""The split that a run stores, by which its rows are found again in a table that has changed since."""

import dataclasses
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hillstep import files
from hillstep.tasks import SPLITS
from hillstep.tasks.supervised.data import splits
from hillstep.tasks.supervised.data.groups import hash_numbers, hash_rows
from hillstep.tasks.supervised.data.rows import Rows, Schema, hashes
from hillstep.tasks.supervised.data.splits import UNKNOWN, Part
from hillstep.tasks.supervised.problem import Problem

FORMAT = 1
RULE = ("validation_share", "test_share", "group_", "time_column", "edition")  # the settings that decide a split
MOST_COMPARISONS = 200_000_000  # of cells, in the search for corrected rows


@dataclass(frozen=True)
class Record:
    """It holds hashes, and no value of the table."""

    cells: Mapping[str, np.ndarray]  # by column, the target's too
    line: np.ndarray
    part: np.ndarray
    file: str  # a fingerprint of the file that the lines are of. Empty if there are several
    rule: str  # likewise of the settings that decided the groups and shares
    key: str  # and of the data with all its settings
    target: str
    time: float = dataclasses.field(default_factory=time.time)

    @classmethod
    def of(
        cls, task: Problem, rows: Rows, schema: Schema, part: np.ndarray, inputs: Mapping[str, str] | None = None
    ) -> "Record":
        inputs, settings = inputs or task.inputs(), _settings(task)
        labels = hashes(schema.classes)[rows.target] if schema.classes else hash_numbers(rows.target)
        cells = task.reader.cells(rows, schema) | {schema.target: labels}
        return cls(
            {name.casefold(): column.astype(np.uint32) for name, column in cells.items()},
            rows.line,
            part.astype(np.int8),
            "" if task.source.own_splits else files.digest([task.editable, *inputs.values()]),
            files.digest({name: value for name, value in settings.items() if name.startswith(RULE)}),
            _key(task, inputs),
            schema.target.casefold(),
        )

    def save(self, path: Path) -> None:
        about = {name: getattr(self, name) for name in ("file", "rule", "key", "target", "time")}
        text = json.dumps({"format": FORMAT, "columns": [*self.cells], "about": about})
        with files.staged(path) as draft:
            np.savez(draft, text=text, cells=np.array([*self.cells.values()]), line=self.line, part=self.part)

    @classmethod
    def load(cls, path: Path) -> "Record":
        with np.load(path) as saved:
            text = json.loads(saved["text"].item())
            cells = dict(zip(text["columns"], saved["cells"], strict=True))
            return cls(cells, saved["line"], saved["part"], **text["about"])

    def parts_of(self, other: "Record") -> np.ndarray:
        """This record's part for each of the other's rows, or `UNKNOWN`."""
        if self.file and self.file == other.file:
            found = _same(self.line[:, None], other.line[:, None])
        else:
            found = self._found(other)
        return np.where(found < 0, UNKNOWN, self.part[found])

    def _found(self, other: "Record") -> np.ndarray:
        """A column that was added, dropped or converted as a whole is passed over. Another table matches nowhere."""
        nowhere = np.full(len(other.line), -1)
        pairs = [(self.cells[name], other.cells[name]) for name in self.cells if name in other.cells]
        pairs = [(old, new) for old, new in pairs if max(np.isin(old, new).mean(), np.isin(new, old).mean()) > 0.5]
        if 2 * len(pairs) < min(len(self.cells), len(other.cells)):
            return nowhere
        old, new = (np.column_stack(columns) for columns in zip(*pairs, strict=True))
        if len(np.unique(hash_rows(old))) < len(old) ** 0.5 and len(pairs) < len(self.cells):
            return nowhere  # what they share, such as a class, does not tell the rows apart
        found = _same(old, new)
        left, gone = np.flatnonzero(found < 0), np.setdiff1d(np.arange(len(old)), found)
        if 0 < len(left) * len(gone) * len(pairs) <= MOST_COMPARISONS:
            found[left] = _corrected(old[gone], new[left], gone)
        return found if 2 * (found >= 0).sum() >= min(len(old), len(new)) else nowhere


def stored(task: Problem) -> dict[str, Record]:
    """Those of the workspace's runs, by name, the oldest first."""
    found = {name: files.intact(task.root / "runs" / name / SPLITS, Record.load) for name in task.stored_splits()}
    return dict(sorted(((name, record) for name, record in found.items() if record), key=lambda item: item[1].time))


def own(task: Problem) -> Record | None:
    """That of a run on this very data, with these settings."""
    key = _key(task, task.inputs())
    return next((record for record in stored(task).values() if record.key == key), None)


def split(task: Problem, rows: Rows, schema: Schema) -> np.ndarray:
    """Each row's part. A row that an earlier run had keeps the part that it had last."""
    settings, before, pinned = task.data, np.full(len(rows), UNKNOWN), np.zeros(len(rows), bool)
    new = Record.of(task, rows, schema, before)
    if (same := own(task)) and not task.source.own_splits and ((parts := same.parts_of(new)) != UNKNOWN).all():
        return parts
    for record in stored(task).values():
        parts = record.parts_of(new)
        before, pinned = np.where(parts == UNKNOWN, before, parts), pinned & (parts == UNKNOWN)
        pinned |= (parts != UNKNOWN) & (record.rule == new.rule)

    def assign(among: np.ndarray, shares: tuple[float, float], before: np.ndarray, pinned: np.ndarray) -> np.ndarray:
        return splits.assign(rows[among], shares, task.cv.folds, bool(schema.classes), before[among], pinned[among])

    parts = np.full(len(rows), Part.confirmation)
    if not task.source.own_splits:
        if settings.edition > 1:
            return assign(parts > 0, (settings.validation_share, settings.test_share), before, pinned)
        parts = splits.first_edition(rows, settings)
    elif "validation" not in task.source.files:
        return assign(
            parts > 0,
            (settings.validation_share, 0),
            np.where(before == Part.test, UNKNOWN, before),
            pinned & (before != Part.test),
        )
    train, unknown = parts == Part.confirmation, np.full(len(rows), UNKNOWN)  # only the exploration rows are to choose
    parts[train] = assign(train, (0, 0), unknown, unknown != UNKNOWN)
    return parts


def overlap(task: Problem, known: Rows, test: Rows, schema: Schema) -> tuple[int, dict[str, int]]:
    """How many test rows any run has searched on; and by run, how many its test split has too, for this target."""
    parts = np.repeat([Part.confirmation, Part.test], [len(known), len(test)])
    new, searched, shared = Record.of(task, known + test, schema, parts), np.zeros(len(test), bool), {}
    for name, record in stored(task).items():
        then = record.parts_of(new)[len(known) :]
        searched |= (then != UNKNOWN) & (then < Part.test)
        if record.target == new.target and (then == Part.test).any():
            shared[name] = int((then == Part.test).sum())
        if task.source.own_splits and record.key == new.key:  # its test rows were not read until now
            dataclasses.replace(new, time=record.time).save(task.root / "runs" / name / SPLITS)
    return int(searched.sum()), shared


def _settings(task: Problem) -> dict[str, Any]:
    """Those that differ from their defaults, so that a later release's new settings change no fingerprint."""
    blocks = [(vars(block), vars(type(block)())) for block in (task.data, task.cv)]
    return {name: value for given, usual in blocks for name, value in given.items() if value != usual[name]}


def _key(task: Problem, inputs: Mapping[str, str]) -> str:
    return files.digest([task.editable, [*inputs.values()], _settings(task), task.config["autoresearch"]["metric"]])


def _same(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """For each new row, an equal old one, or -1. Repeats of a row are paired off in their order."""

    def keys(table: np.ndarray) -> np.ndarray:
        content = hash_rows(table)
        order, repeat = np.argsort(content, kind="stable"), np.empty(len(table), np.uint64)
        repeat[order] = np.arange(len(table)) - np.searchsorted(content[order], content[order])
        return hash_rows(np.column_stack([content, repeat]))

    _, olds, news = np.intersect1d(keys(old), keys(new), return_indices=True)
    found = np.full(len(new), -1)
    found[news] = olds
    return found


def _corrected(old: np.ndarray, new: np.ndarray, places: np.ndarray) -> np.ndarray:
    """For each new row, the place of the vanished row that it has most in common with, if that is half or more.

    Agreement in a rare value counts for more, so that a formula outweighs a label of 0.
    """
    agreeing, weight = np.zeros((len(new), len(old)), np.int16), np.zeros((len(new), len(old)), np.float32)
    for ours, theirs in zip(new.T, old.T, strict=True):
        equal = ours[:, None] == theirs
        agreeing += equal
        weight += equal * (1 + 1 / np.maximum(equal.sum(axis=1, keepdims=True), 1))
    best = weight.argmax(axis=1)
    return np.where(2 * agreeing[np.arange(len(new)), best] >= old.shape[1], places[best], -1)
