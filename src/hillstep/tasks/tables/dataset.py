"""The three splits of a table, with no group on two sides."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from hillstep.errors import UserError
from hillstep.tasks.tables.faults import BadRow, labelled, refusal
from hillstep.tasks.tables.folds import deal, periods
from hillstep.tasks.tables.reader import Table
from hillstep.tasks.tables.rows import R, Rows, Schema
from hillstep.tasks.tables.settings import SHARES, OnBadRow, TableSettings
from hillstep.tasks.tables.source import Source
from hillstep.text import count

MIN_GROUPS_PER_FOLD = 4


class Reading(Protocol):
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

    def facts(self, schema: Any, train: Any) -> dict[str, str]:
        """For people: "Data", any of the task's own, and under "Score" how the folds are made."""


@dataclass(frozen=True)
class Dataset:
    schema: Schema
    train: Rows
    validation: Rows
    test: Rows | None  # only where hillstep made the split: the user's own test file is not read until the test
    warnings: list[str]


def read_dataset(reading: Reading, folds: int, classify: bool | None) -> Dataset:
    own_splits = reading.source.own_splits
    first, schema, warnings = reading.first("train" if own_splits else "all", classify)
    parts, skipped = _checked(reading, schema, [first, reading.table("validation", schema)] if own_splits else [first])
    warnings = skipped + warnings
    if own_splits:
        (train, validation), test = parts, None
        train, overlap = without(reading, train, validation, "validation")
        warnings += overlap
    else:
        train, validation, test = _split(parts[0], reading.source.settings)
    groups, needed = len(np.unique(train.group)), MIN_GROUPS_PER_FOLD * folds
    if groups < needed or len(np.unique(validation.group)) < 2:
        raise UserError(
            f"There is too little data: {count(groups, reading.unit)} for training and {count(len(validation), 'row')} "
            f"for validation, where {folds} folds need {needed} and validation needs 2. "
            f"{' '.join([*warnings, reading.advice])}".strip()
        )
    if train.time is not None and (times := len(np.unique(train.time))) <= folds:
        raise UserError(
            f"The training rows have {count(times, 'different time')}, and {folds} folds that follow time need "
            f"{folds + 1}. Lower cv.folds, or name a finer data.time_column."
        )
    if len(np.unique(train.target)) < 2:
        raise UserError(f"'{schema.target}' has the same value in every training row, so there is nothing to predict.")
    return Dataset(schema, train, validation, test, warnings)


def _split(rows: Rows, settings: TableSettings) -> tuple[Rows, Rows, Rows]:
    tests, audits = round(settings.test_share * SHARES), round(settings.validation_share * SHARES)
    if rows.time is not None:
        period = periods(rows.time, [SHARES - tests - audits, audits, tests][: 3 if tests else 2])
        return rows[period == 0], rows[period == 1], rows[period == 2]
    hand = deal(rows.group, rows.target, SHARES, seed=0)
    return rows[hand >= tests + audits], rows[(hand >= tests) & (hand < tests + audits)], rows[hand < tests]


def read_test(reading: Reading, schema: Schema) -> tuple[Rows, list[str]]:
    """The user's own test file."""
    (rows,), warnings = _checked(reading, schema, [reading.table("test", schema)])
    return rows, warnings


def without(reading: Reading, rows: R, held_out: R, name: str) -> tuple[R, list[str]]:
    """Leaves out the rows that are also held out, under any spelling, and says which."""
    if rows.time is not None and held_out.time is not None and held_out.time.min() < rows.time.max():
        raise UserError(
            f"By data.time_column the {name} split must come after the rows to fit on, but its "
            f"{held_out.describe(int(held_out.time.argmin()))} is earlier than their "
            f"{rows.describe(int(rows.time.argmax()))}. Split by time, or let hillstep split one data.file."
        )
    shared, what = rows.overlap(held_out), reading.identity
    if not shared.any():
        return rows, []
    if shared.all():
        raise UserError(
            f"Every {what} to fit on is in the {name} split too. The splits must hold different ones. "
            f"{reading.advice}".strip()
        )
    examples = ", ".join(rows.describe(int(row)) for row in np.flatnonzero(shared)[:5])
    overlap = f"{count(int(shared.sum()), 'row')} left out of the fit, because the {name} split has the same {what}"
    return rows[~shared], [f"Overlap: {overlap}: {examples}{', ...' if shared.sum() > 5 else '.'}"]


def _checked(reading: Reading, schema: Schema, tables: list[Table]) -> tuple[list[Rows], list[str]]:
    settings = reading.source.settings
    measured = [labelled(table, schema) for table in tables]
    parts = [reading.rows(table, schema) for table, _ in measured]
    bad = [line for _, lines in parts for line in lines]
    if bad and (settings.on_bad_row is OnBadRow.refuse or not all(len(rows) for rows, _ in parts)):
        raise refusal(bad)
    for table, (rows, _) in zip(tables, parts, strict=True):
        if not len(rows):
            raise UserError(f"{table.path} has no rows below its header.")
    skipped = [f"Skipped {count(len(bad), 'bad row')}, such as {bad[0]}"] if bad else []
    return [rows for rows, _ in parts], skipped + [note for _, notes in measured for note in notes]
