"""From a table's cells to a target, with the cause for each row that cannot be used."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hillstep.errors import UserError, suggest
from hillstep.tasks.supervised.data import cells, labels, rows
from hillstep.tasks.supervised.data.reader import Table
from hillstep.tasks.supervised.data.rows import Schema
from hillstep.text import count, one_line

SKIP = "Correct them, or set data.on_bad_row=skip to go on without them."
MAX_NUMBER = 1e30  # its square must still be a number
LISTED = 5  # rows with one and the same fault. More are counted


@dataclass(frozen=True)
class BadRow:
    place: str
    causes: list[str]  # each after its column's name

    def __str__(self) -> str:
        return one_line(f"{self.place}: {'; '.join(self.causes)}")


def labelled(table: Table, schema: Schema) -> tuple[Table, list[str]]:
    """Without the rows that have no target, and a line that counts those. They are unmeasured, which is no mistake."""
    column = table.cells[schema.target]
    gaps = [cell for cell in set(column) if cells.is_gap(cell)]
    unmeasured = {
        cell
        for cell, label in zip(gaps, labels.read(gaps, schema.classes)[0], strict=True)
        if label not in schema.classes
    }
    kept = [row for row, cell in enumerate(column) if cell not in unmeasured or row in table.faults]
    if len(kept) == len(column):
        return table, []
    if not kept:
        raise UserError(f"No row of {table.path.name} has a value in '{schema.target}'. Check data.target_column.")
    marks = " or ".join(f"'{mark}'" if mark else "empty" for mark in sorted(unmeasured))
    share = f"{len(column) - len(kept):,} of the {len(column):,} rows of {table.path.name}"
    return table.only(kept), [f"Left out as unlabelled: {share}, in which '{schema.target}' is {marks}."]


class Faults:
    """Reads a table's columns, and gathers what is wrong with each row."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.causes: dict[int, list[str]] = {}

    def note(self, column: str, causes: dict[int, str]) -> None:
        for row, cause in causes.items():
            self.causes.setdefault(row, []).append(f"{column}: {cause}")

    @cached_property
    def _own_mark(self) -> str:
        return cells.decimal_mark(self.table)

    def _mark(self, name: str, schema: Schema) -> str | None:
        """The decimal mark for a column that shows none: the file's, or the training table's if the file is like it."""
        delimiter = self.table.delimiter
        if name in self.table.stored or schema.edition == 1:
            return None
        if self._own_mark:
            return self._own_mark
        if schema.decimal == ".":
            return "." if delimiter == "," else ""
        if schema.decimal == ",":
            return "?" if delimiter == "," else ","
        return "?" if delimiter == ";" else schema.decimal

    def amounts(self, name: str, schema: Schema, column: list[str]) -> tuple[np.ndarray, dict[int, str]]:
        """Some of a column's cells, in the training table's unit."""
        unit = schema.units[name] if name in schema.units else cells.unit(column, unanimous=True)
        values, causes = cells.amounts(
            cells.signed(column) if schema.edition > 1 else column, unit, self._mark(name, schema)
        )
        return values, too_large(values) | causes

    def numbers(self, name: str, schema: Schema, gaps: bool = False) -> np.ndarray:
        """With `gaps`, a missing value is NaN and no fault."""
        column = self.table.cells[name]
        values, causes = self.amounts(name, schema, column)
        causes = {row: cause for row, cause in causes.items() if not (gaps and cells.is_gap(column[row]))}
        self.note(name, causes | cells.placeholders(values))
        return values

    def labels(self, name: str, schema: Schema, known: list[str]) -> list[str | None]:
        """Spelt as in `known`, and None where the value is missing."""
        if schema.edition == 1:
            return labels.first_edition(self.table.cells[name])[0]
        found, causes = labels.read(self.table.cells[name], known, name in self.table.stored)
        self.note(name, causes)
        return found

    def indices(
        self, name: str, schema: Schema, known: list[str], closed: bool = True, gaps: bool = False
    ) -> np.ndarray:
        """Each cell's place among `known`: -1 if it is new, which `closed` forbids, and -2 for one of `gaps`."""
        found, index = self.labels(name, schema, known), {label: i for i, label in enumerate(known)}
        if schema.edition == 1:
            folded = {label.casefold(): i for label, i in index.items()}
            index = {label: folded.get(label.casefold(), -1) for label in set(found) if label} | index
            self.note(name, labels.first_edition(self.table.cells[name])[1])
        indices = np.array([-2 if label is None else index.get(label, -1) for label in found], int)
        for row in np.flatnonzero(indices < 0).tolist():
            label, cell = found[row], self.table.cells[name][row]
            if label is None and not gaps:
                self.note(name, {row: f"{cells.quote(cell)} marks a missing value" if cell else "the cell is empty"})
            elif label is not None and closed:
                self.note(name, {row: f"'{label}' is not in the training table. {suggest(label, known)}"})
        return indices

    def groups(self, name: str, schema: Schema) -> np.ndarray:
        """A hash of each row's group. Names that may be one, as `007` and `7`, are: that errs on the safe side."""
        column = self.table.cells[name]
        distinct = set(column)
        gaps, fold = (labels.missing(distinct), labels.key) if schema.edition > 1 else (cells.MISSING, str.casefold)
        keys = {cell: fold(labels.as_number(cell)) for cell in distinct - gaps}
        self.note(name, {row: "the cell is empty" for row, cell in enumerate(column) if cell in gaps})
        return rows.hashes(map(keys.get, column))

    def target(self, schema: Schema, gaps: bool = False) -> np.ndarray:
        """With `gaps`, a missing value is NaN and no fault."""
        if not schema.classes:
            return self.numbers(schema.target, schema, gaps)
        indices = self.indices(schema.target, schema, schema.classes, gaps=gaps)
        return np.where(indices < 0, np.nan, indices) if gaps else indices

    def by_row(self) -> dict[int, str]:
        return {row: "; ".join(causes) for row, causes in self.causes.items()} | self.table.faults

    def good(self) -> np.ndarray:
        return np.delete(np.arange(len(self.table.lines)), [*self.causes, *self.table.faults])

    def verdict(self) -> tuple[np.ndarray, list[BadRow]]:
        """The good rows, and the bad ones."""
        bad = self.causes | {row: [cause] for row, cause in self.table.faults.items()}
        return self.good(), [BadRow(self.table.place(row), bad[row]) for row in sorted(bad)]


def too_large(values: np.ndarray) -> dict[int, str]:
    return {int(row): "the value is too large" for row in np.flatnonzero(np.abs(values) > MAX_NUMBER)}


def refusal(bad: list[BadRow], shown: int = 200, advice: str = SKIP) -> UserError:
    """A fault that many rows have in one column gets one line, with their count."""
    sizes = Counter(cause for row in bad for cause in row.causes)
    first = {cause: row.place for row in reversed(bad) for cause in row.causes}
    common = [(cause, size) for cause, size in sizes.most_common() if size > LISTED]
    lines = [one_line(f"{size:,} rows, the first at {first[cause]}: {cause}") for cause, size in common]
    rare = (BadRow(row.place, [cause for cause in row.causes if sizes[cause] <= LISTED]) for row in bad)
    lines += [str(row) for row in rare if row.causes]
    more = [f"... and {len(lines) - shown:,} more"] if len(lines) > shown else []
    listing = "\n".join(f"  {line}" for line in [*lines[:shown], *more])
    return UserError(f"The data has {count(len(bad), 'bad row')}:\n{listing}\n{advice}")
