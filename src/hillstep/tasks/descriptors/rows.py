"""From a table's text cells to checked rows of materials."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from hillstep.chemistry.compositions import Compositions
from hillstep.errors import UserError, suggest
from hillstep.tasks.descriptors.settings import DataSettings
from hillstep.text import count, one_line

MAX_CLASSES = 50
MAX_CATEGORIES = 50
MAX_TARGET = 1e30  # its square must still be a number


@dataclass(frozen=True)
class Schema:
    """How cells become numbers. The training table sets it for the other splits."""

    target: str
    classes: list[str]  # empty for regression
    categories: dict[str, list[str]] = field(default_factory=dict)  # for each condition; empty for a numeric one

    @property
    def condition_names(self) -> list[str]:
        return [f"{name}={c}" if c else name for name, known in self.categories.items() for c in known or [""]]


@dataclass(frozen=True)
class Rows:
    numbers: np.ndarray  # (rows, sites), as in `Compositions`
    amounts: np.ndarray
    material: np.ndarray  # a hash of the composition, the same for every spelling
    group: np.ndarray  # a hash of what must stay on one side of a split
    conditions: np.ndarray  # (rows, columns)
    target: np.ndarray
    line: np.ndarray
    written: np.ndarray  # the formula as the file has it, in UTF-8

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, index: Any) -> "Rows":
        return Rows(**{name: array[index] for name, array in vars(self).items()})

    def __add__(self, other: "Rows") -> "Rows":
        width = max(self.numbers.shape[1], other.numbers.shape[1])
        one, two = self._widened(width), other._widened(width)
        return Rows(**{name: np.concatenate([one[name], two[name]]) for name in one})

    def _widened(self, width: int) -> dict[str, np.ndarray]:
        padding = ((0, 0), (0, width - self.numbers.shape[1]))
        return vars(self) | {"numbers": np.pad(self.numbers, padding), "amounts": np.pad(self.amounts, padding)}

    def formula(self, row: int) -> str:
        return one_line(self.written[row].decode(), 80)

    def save(self, path: Path) -> None:
        np.savez(path, **vars(self))

    @classmethod
    def load(cls, path: Path) -> "Rows":
        with np.load(path) as arrays:
            return cls(**{each.name: arrays[each.name] for each in fields(cls)})


def infer_schema(table: Any, target: str, settings: DataSettings, classify: bool | None) -> Schema:
    """Without a metric to say which, text and 0/1 targets are classes and other numbers are not."""
    from hillstep.tasks.tables import cells

    labels, unlabelled = cells.labels(table.cells[target])
    classes = sorted({label for row, label in enumerate(labels) if row not in unlabelled and row not in table.faults})
    if classify is None:
        classify = (_is_text(table.cells[target]) and len(classes) <= MAX_CLASSES) or classes == ["0", "1"]
    elif not classify and _is_text(table.cells[target]) and len(classes) <= MAX_CLASSES:
        raise UserError(f"'{target}' holds classes, not numbers. Set autoresearch.metric to log_loss, or leave it out.")
    if classify and len(classes) > MAX_CLASSES:
        raise UserError(
            f"'{target}' has {len(classes):,} different values, and classification takes at most {MAX_CLASSES}. "
            "For a number, set autoresearch.metric to mae, rmse or r2."
        )
    categories = {}
    for name in settings.condition_columns:
        column = table.cells[name]
        categories[name] = sorted(set(cells.labels(column)[0]) - {""}) if _is_text(column) else []
        if len(categories[name]) > MAX_CATEGORIES:
            raise UserError(
                f"The condition '{name}' is neither numbers nor one of at most {MAX_CATEGORIES} categories."
            )
    return Schema(target, classes if classify else [], categories)


def _is_text(column: list[str]) -> bool:
    """Whether most cells are words. Numbers that are merely badly written, such as `1.2 eV`, are not."""
    from hillstep.tasks.tables.cells import MISSING

    filled = [cell for cell in column if cell not in MISSING]
    return sum(cell[:1].isalpha() for cell in filled) > len(filled) / 2


def read_rows(table: Any, schema: Schema, settings: DataSettings, by_system: bool) -> tuple[Rows, list[str]]:
    """The good rows, in an order that their content decides, and a line about each bad one."""
    from hillstep.chemistry.formulas import FormulaError, parse
    from hillstep.tasks.tables import cells

    faults: dict[int, list[str]] = {}

    def note(column: str, causes: dict[int, str]) -> None:
        for row, cause in causes.items():
            faults.setdefault(row, []).append(f"{column}: {cause}")

    def as_numbers(name: str) -> np.ndarray:
        values, causes = cells.numbers(table.cells[name])
        huge = {int(row): "the value is too large" for row in np.flatnonzero(np.abs(values) > MAX_TARGET)}
        note(name, huge | causes | cells.placeholders(values))
        return values

    def as_indices(name: str, known: list[str]) -> np.ndarray:
        labels, causes = cells.labels(table.cells[name])
        index = {label.casefold(): i for i, label in enumerate(known)} | {label: i for i, label in enumerate(known)}
        indices = np.array([index.get(label, index.get(label.casefold(), -1)) for label in labels])
        unseen = "'{}' is not in the training table. {}".format
        note(name, {int(r): unseen(labels[r], suggest(labels[r], known)) for r in np.flatnonzero(indices < 0)} | causes)
        return indices

    written, parsed, refused = table.cells[settings.composition_column], {}, {}
    for text in set(written):
        try:
            parsed[text] = parse(text)
        except FormulaError as error:
            refused[text] = f"'{one_line(text, 60)}': {error}"
    note(settings.composition_column, {row: refused[text] for row, text in enumerate(written) if text in refused})
    target = as_indices(schema.target, schema.classes) if schema.classes else as_numbers(schema.target)
    conditions = [np.empty((len(written), 0))]
    for name, known in schema.categories.items():
        conditions.append(as_indices(name, known)[:, None] == np.arange(len(known)) if known else as_numbers(name))
    faults |= {row: [cause] for row, cause in table.faults.items()}

    good = np.array([row for row in range(len(written)) if row not in faults], dtype=int)
    formulas = [parsed[written[row]] for row in good]
    compositions, material = Compositions.from_formulas(formulas), _hashes(formulas)
    rows = Rows(
        numbers=compositions.numbers.astype(np.uint8),
        amounts=compositions.amounts,
        material=material,
        group=_hashes([number for number, _ in formula] for formula in formulas) if by_system else material,
        conditions=np.column_stack(conditions)[good],
        target=target[good],
        line=np.array(table.lines, dtype=int)[good],
        written=np.array([written[row].encode() for row in good], dtype=bytes),
    )
    bad = [f"{table.path.name}, line {table.lines[row]}: {'; '.join(faults[row])}" for row in sorted(faults)]
    # Files are often sorted by the target, so their own order would be a label.
    return rows[np.lexsort((rows.target, *rows.conditions.T, rows.material))], [one_line(line) for line in bad]


def refusal(bad: list[str], shown: int = 200) -> UserError:
    more = [f"... and {len(bad) - shown:,} more"] if len(bad) > shown else []
    listing = "\n".join(f"  {line}" for line in [*bad[:shown], *more])
    return UserError(
        f"The data has {count(len(bad), 'bad row')}:\n{listing}\n"
        "Correct them, or set data.on_bad_row=skip to go on without them."
    )


def _hashes(values: Iterable[object]) -> np.ndarray:
    digests = b"".join(hashlib.blake2b(repr(value).encode(), digest_size=8).digest() for value in values)
    return np.frombuffer(digests, dtype="<u8")
