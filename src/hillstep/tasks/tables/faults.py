"""From a table's cells to a target, with the cause for each row that cannot be used."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from hillstep.errors import UserError, suggest
from hillstep.tasks.tables import cells
from hillstep.tasks.tables.reader import Table
from hillstep.tasks.tables.rows import Schema
from hillstep.text import count, one_line

SKIP = "Correct them, or set data.on_bad_row=skip to go on without them."
MAX_CLASSES = 50
MAX_NUMBER = 1e30  # its square must still be a number
LISTED = 5  # rows with one and the same fault. More are counted


@dataclass(frozen=True)
class BadRow:
    place: str
    causes: list[str]  # each after its column's name

    def __str__(self) -> str:
        return one_line(f"{self.place}: {'; '.join(self.causes)}")


def infer_classes(table: Table, target: str, classify: bool | None) -> list[str]:
    """Without a metric to say which, text and 0/1 targets are classes and other numbers are not."""
    labels, unlabelled = cells.labels(table.cells[target])
    classes = sorted({label for row, label in enumerate(labels) if row not in unlabelled and row not in table.faults})
    if classify is None:
        classify = (is_text(table.cells[target]) and len(classes) <= MAX_CLASSES) or classes == ["0", "1"]
    elif not classify and is_text(table.cells[target]) and len(classes) <= MAX_CLASSES:
        raise UserError(f"'{target}' holds classes, not numbers. Set autoresearch.metric to log_loss, or leave it out.")
    if classify and len(classes) > MAX_CLASSES:
        raise UserError(
            f"'{target}' has {len(classes):,} different values, and classification takes at most {MAX_CLASSES}. "
            "For a number, set autoresearch.metric to mae, rmse or r2."
        )
    return classes if classify else []


def labelled(table: Table, schema: Schema) -> tuple[Table, list[str]]:
    """Without the rows that have no target, and a line that counts those. They are unmeasured, which is no mistake."""
    column = table.cells[schema.target]
    kept = [row for row, cell in enumerate(column) if cell not in cells.MISSING or row in table.faults]
    if len(kept) == len(column):
        return table, []
    if not kept:
        raise UserError(f"No row of {table.path.name} has a value in '{schema.target}'. Check data.target_column.")
    marks = " or ".join(f"'{mark}'" if mark else "empty" for mark in sorted(cells.MISSING.intersection(column)))
    share = f"{len(column) - len(kept):,} of the {len(column):,} rows of {table.path.name}"
    return table.only(kept), [f"Left out as unlabelled: {share}, in which '{schema.target}' is {marks}."]


def is_text(column: list[str]) -> bool:
    """Whether most cells are words, or bands such as `<=50K`. Numbers that are badly written, as `1.2 eV`, are not."""
    filled = [cell for cell in column if cell not in cells.MISSING]
    return sum(cell[:1].isalpha() or (cell[0] in "<>≤≥" and cell[-1].isupper()) for cell in filled) > len(filled) / 2


class Faults:
    """Reads a table's columns, and gathers what is wrong with each row."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.causes: dict[int, list[str]] = {}

    def note(self, column: str, causes: dict[int, str]) -> None:
        for row, cause in causes.items():
            self.causes.setdefault(row, []).append(f"{column}: {cause}")

    def numbers(self, name: str, gaps: bool = False) -> np.ndarray:
        """With `gaps`, a missing value is NaN and no fault."""
        column = self.table.cells[name]
        values, causes = cells.numbers(column)
        causes = {row: cause for row, cause in causes.items() if not (gaps and column[row] in cells.MISSING)}
        self.note(name, too_large(values) | causes | cells.placeholders(values))
        return values

    def indices(self, name: str, known: list[str], closed: bool = True, gaps: bool = False) -> np.ndarray:
        """Each cell's place among `known`, or -1. That is a fault if the list is `closed`, unless it is a gap."""
        labels, causes = cells.labels(self.table.cells[name])
        index = {label.casefold(): i for i, label in enumerate(known)} | {label: i for i, label in enumerate(known)}
        indices = np.array([index.get(label, index.get(label.casefold(), -1)) for label in labels])
        unseen = "'{}' is not in the training table. {}".format
        strangers = np.flatnonzero(indices < 0).tolist() if closed else []
        causes = {row: unseen(labels[row], suggest(labels[row], known)) for row in strangers} | causes
        self.note(name, {row: cause for row, cause in causes.items() if not (gaps and labels[row] in cells.MISSING)})
        return indices

    def target(self, schema: Schema) -> np.ndarray:
        return self.indices(schema.target, schema.classes) if schema.classes else self.numbers(schema.target)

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
