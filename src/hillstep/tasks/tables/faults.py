"""From a table's cells to a target, with the cause for each row that cannot be used."""

import numpy as np

from hillstep.errors import UserError, suggest
from hillstep.tasks.tables import cells
from hillstep.tasks.tables.reader import Table
from hillstep.tasks.tables.rows import Schema
from hillstep.text import count, one_line

SKIP = "Correct them, or set data.on_bad_row=skip to go on without them."
MAX_CLASSES = 50
MAX_NUMBER = 1e30  # its square must still be a number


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

    def numbers(self, name: str) -> np.ndarray:
        values, causes = cells.numbers(self.table.cells[name])
        self.note(name, too_large(values) | causes | cells.placeholders(values))
        return values

    def indices(self, name: str, known: list[str], closed: bool = True) -> np.ndarray:
        """Each cell's place among `known`, or -1. That is a fault if the list is `closed`."""
        labels, causes = cells.labels(self.table.cells[name])
        index = {label.casefold(): i for i, label in enumerate(known)} | {label: i for i, label in enumerate(known)}
        indices = np.array([index.get(label, index.get(label.casefold(), -1)) for label in labels])
        unseen = "'{}' is not in the training table. {}".format
        strangers = np.flatnonzero(indices < 0).tolist() if closed else []
        self.note(name, {row: unseen(labels[row], suggest(labels[row], known)) for row in strangers} | causes)
        return indices

    def target(self, schema: Schema) -> np.ndarray:
        return self.indices(schema.target, schema.classes) if schema.classes else self.numbers(schema.target)

    def by_row(self) -> dict[int, str]:
        return {row: "; ".join(causes) for row, causes in self.causes.items()} | self.table.faults

    def good(self) -> np.ndarray:
        return np.delete(np.arange(len(self.table.lines)), [*self.causes, *self.table.faults])

    def verdict(self) -> tuple[np.ndarray, list[str]]:
        """The good rows, and a line about each bad one."""
        bad = (f"{self.table.place(row)}: {cause}" for row, cause in sorted(self.by_row().items()))
        return self.good(), [one_line(line) for line in bad]


def too_large(values: np.ndarray) -> dict[int, str]:
    return {int(row): "the value is too large" for row in np.flatnonzero(np.abs(values) > MAX_NUMBER)}


def refusal(bad: list[str], shown: int = 200, advice: str = SKIP) -> UserError:
    more = [f"... and {len(bad) - shown:,} more"] if len(bad) > shown else []
    listing = "\n".join(f"  {line}" for line in [*bad[:shown], *more])
    return UserError(f"The data has {count(len(bad), 'bad row')}:\n{listing}\n{advice}")
