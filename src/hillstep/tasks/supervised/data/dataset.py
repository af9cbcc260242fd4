"""The three splits of a table, with no group on two sides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from hillstep.errors import UserError
from hillstep.tasks.supervised.data.faults import BadRow, labelled, refusal
from hillstep.tasks.supervised.data.reader import Table
from hillstep.tasks.supervised.data.rows import R, Rows, Schema
from hillstep.tasks.supervised.data.source import Source
from hillstep.tasks.supervised.data.splits import FEWEST_OF_A_CLASS, Part
from hillstep.tasks.supervised.scoring.metrics import Metric
from hillstep.tasks.supervised.settings import OnBadRow
from hillstep.text import count

MIN_GROUPS_PER_FOLD = 3


class Reader(Protocol):
    """How one task reads its inputs. It takes and gives its own kinds of `Schema` and `Rows`."""

    unit: str  # what `Rows.group` stands for
    identity: str  # what rows that overlap have in common
    advice: str  # for when the groups are too few

    @property
    def source(self) -> Source: ...

    def first(self, part: str, classify: bool | None) -> tuple[Table, Schema, list[str]]:
        """The table that sets the schema, that schema, and any warnings."""

    def table(self, part: str, schema: Any) -> Table:
        """A further split."""

    def rows(self, table: Table, schema: Any) -> tuple[Rows, list[BadRow]]:
        """The good rows, and the bad ones.

        Files are often sorted by the target, so their own order would be a label: content decides the rows' order.
        """

    def cells(self, rows: Any, schema: Any) -> dict[str, np.ndarray]:
        """A hash of each row's value in each input column, by which a later run finds the row again."""

    def relatives(self, rows: Any, others: Any) -> np.ndarray:
        """A mask of the rows that are not independent of all the others."""

    def facts(self, schema: Any, train: Any) -> dict[str, str]:
        """For people: "Data", any of the task's own, and under "Score" how the folds are made."""


@dataclass(frozen=True)
class Dataset:
    schema: Schema
    rows: Rows  # with the test rows only where hillstep made the split: the user's own are not read until the test
    parts: np.ndarray
    warnings: list[str]

    def __getitem__(self, part: str) -> Rows:
        return self.rows[self.parts <= Part.confirmation if part == "train" else self.parts == Part[part]]


def read_dataset(
    reader: Reader, folds: int, metric: Metric | None, split: Callable[[Rows, Schema], np.ndarray]
) -> Dataset:
    """`split` gives the parts of one table, or of the user's own training rows."""
    own_splits = reader.source.own_splits
    first, schema, warnings = reader.first("train" if own_splits else "all", metric.classify if metric else None)
    tables = [first, reader.table("validation", schema)] if "validation" in reader.source.files else [first]
    (rows, *validation), skipped = _checked(reader, schema, tables)
    warnings = skipped + warnings
    if validation:
        rows, overlap = without(reader, rows, validation[0], "validation")
        warnings += overlap
    parts = split(rows, schema)
    if validation:
        rows, parts = rows + validation[0], np.append(parts, np.full(len(validation[0]), Part.validation))
    dataset = Dataset(schema, rows, parts, warnings)
    _check_size(dataset, reader, folds)
    if len(np.unique(dataset["train"].target)) < 2:
        raise UserError(f"'{schema.target}' has the same value in every training row, so there is nothing to predict.")
    if schema.classes:
        _check_classes(dataset, reader, metric)
    return dataset


def _check_size(dataset: Dataset, reader: Reader, folds: int) -> None:
    train, validation = dataset["train"], dataset["validation"]
    groups, needed = len(np.unique(train.group)), MIN_GROUPS_PER_FOLD * folds
    if groups < needed or len(np.unique(validation.group)) < 2:
        raise UserError(
            f"There is too little data: {count(groups, reader.unit)} for training and {count(len(validation), 'row')} "
            f"for validation, where {folds} folds need {needed} and validation needs 2. "
            f"{' '.join([*dataset.warnings, reader.advice])}".strip()
        )
    if train.time is not None and (times := len(np.unique(train.time))) <= folds:
        raise UserError(
            f"The training rows have {count(times, 'different time')}, and {folds} folds that follow time need "
            f"{folds + 1}. Lower cv.folds, or name a finer data.time_column."
        )


def _check_classes(dataset: Dataset, reader: Reader, metric: Metric | None) -> None:
    schema = dataset.schema

    def sizes(rows: Rows) -> np.ndarray:
        return np.array([len(np.unique(rows.group[rows.target == label])) for label in range(len(schema.classes))])

    lone = sizes(dataset["train"]) < 2
    if (~lone).sum() < 2 or lone[dataset.rows.target].mean() > 0.5:
        raise UserError(
            f"Of the {len(lone)} classes of '{schema.target}', {lone.sum()} cannot be learnt, such as "
            f"'{schema.classes[lone.argmax()]}': the training rows have at most one {reader.unit} of each. "
            "Add rows, join rare classes, or check that data.target_column is the right column."
        )
    needed = 1 if reader.source.own_splits else FEWEST_OF_A_CLASS
    for name in ("validation", "test") if metric and metric.relative else ():
        if len(rows := dataset[name]) and np.sort(found := sizes(rows))[-2] < needed:
            rare = np.argsort(sizes(dataset.rows), kind="stable")[-2]
            raise UserError(
                f"'{schema.classes[rare]}' is too rare for autoresearch.metric to be measured: the {name} split would "
                f"have {count(int(found[rare]), reader.unit)} of that class, and needs {needed}. "
                f"The data has {sizes(dataset.rows)[rare]:,} in all. Add rows of it, or use log_loss."
            )


def read_test(reader: Reader, schema: Schema) -> tuple[Rows, list[str]]:
    """The user's own test file."""
    (rows,), warnings = _checked(reader, schema, [reader.table("test", schema)])
    return rows, warnings


def without(reader: Reader, rows: R, held_out: R, name: str) -> tuple[R, list[str]]:
    """Leaves out the rows that are also held out, under any spelling, and says which."""
    if rows.time is not None and held_out.time is not None and held_out.time.min() < rows.time.max():
        raise UserError(
            f"By data.time_column the {name} split must come after the rows to fit on, but its "
            f"{held_out.describe(int(held_out.time.argmin()))} is earlier than their "
            f"{rows.describe(int(rows.time.argmax()))}. Split by time, or let hillstep split one data.file."
        )
    shared, what = rows.overlap(held_out), reader.identity
    if not shared.any():
        return rows, []
    if shared.all():
        raise UserError(
            f"Every {what} to fit on is in the {name} split too. The splits must hold different ones. "
            f"{reader.advice}".strip()
        )
    examples = ", ".join(rows.describe(int(row)) for row in np.flatnonzero(shared)[:5])
    overlap = f"{count(int(shared.sum()), 'row')} left out of the fit, because the {name} split has the same {what}"
    return rows[~shared], [f"Overlap: {overlap}: {examples}{', ...' if shared.sum() > 5 else '.'}"]


def _checked(reader: Reader, schema: Schema, tables: list[Table]) -> tuple[list[Rows], list[str]]:
    settings = reader.source.settings
    measured = [labelled(table, schema) for table in tables]
    parts = [reader.rows(table, schema) for table, _ in measured]
    bad = [line for _, lines in parts for line in lines]
    if bad and (settings.on_bad_row is OnBadRow.refuse or not all(len(rows) for rows, _ in parts)):
        raise refusal(bad)
    for table, (rows, _) in zip(tables, parts, strict=True):
        if not len(rows):
            raise UserError(f"{table.path} has no rows below its header.")
    skipped = [f"Skipped {count(len(bad), 'bad row')}, such as {bad[0]}"] if bad else []
    return [rows for rows, _ in parts], skipped + [note for _, notes in measured for note in notes]
