"""What the training table's columns mean: numbers or categories, and in which unit."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

from hillstep.errors import UserError
from hillstep.tasks.supervised.data import cells, labels
from hillstep.tasks.supervised.data.faults import Faults
from hillstep.tasks.supervised.data.reader import Table
from hillstep.tasks.supervised.data.rows import Schema
from hillstep.tasks.supervised.settings import OnBadRow, SupervisedSettings
from hillstep.text import count

MAX_CLASSES = 50
FEW_LEVELS = 20
REPEATED = 3  # cells with the same text, from which it is no slip
_SIZE = r"\d+(?:[.,]\d+)?"
_RANGE = re.compile(rf"[<>≤≥]=? ?{_SIZE}|{_SIZE} ?(?:\+|[-–] ?{_SIZE}|or (?:more|less))")
_POSTCODE = re.compile(r"(?:^|[\W_])(?:zip|zip[ _]?code|post(?:al)?[ _]?code|plz|fips)$", re.IGNORECASE)

S = TypeVar("S", bound=Schema)


def with_target(table: Table, schema: S, classify: bool | None) -> tuple[S, list[str]]:
    """The schema with its classes, or its target's unit, and lines that say what was done where there was a choice.

    Without a metric to say which, words, codes and two-valued targets are classes, and other numbers are not.
    """
    target, schema = schema.target, replace(schema, decimal=cells.decimal_mark(table))
    column = [cell for row, cell in enumerate(table.cells[target]) if row not in table.faults]
    words, notes = is_text(column, schema.edition), list[str]()
    if schema.edition == 1:
        found, slips = labels.first_edition(column)
        classes = sorted({label for row, label in enumerate(found) if label and row not in slips})
        numbered = classes == ["0", "1"]
    elif words:
        (classes, notes), numbered = labels.levels(target, column), False
    else:
        classes, notes, numbered = _numbered(table, column, with_units(table, schema, [target]), classify)
    if classify is None:
        classify = (words or numbered) and len(classes) <= MAX_CLASSES
    elif not classify and words and len(classes) <= MAX_CLASSES:
        raise UserError(f"'{target}' holds classes, not numbers. Set autoresearch.metric to log_loss, or leave it out.")
    if classify and len(classes) > MAX_CLASSES:
        raise UserError(
            f"'{target}' has {len(classes):,} different values, and classification takes at most {MAX_CLASSES}. "
            "For a number, set autoresearch.metric to mae, rmse or r2."
        )
    return (replace(schema, classes=classes), notes) if classify else (with_units(table, schema, [target]), [])


def _numbered(
    table: Table, column: list[str], schema: Schema, classify: bool | None
) -> tuple[list[str], list[str], bool]:
    """The classes that a target of numbers would have, a line about that, and whether it does have classes."""
    name, distinct = schema.target, [cell for cell in set(column) if not cells.is_gap(cell)]
    if len(distinct) > 10 * MAX_CLASSES:
        return distinct, [], False
    classes = labels.levels(name, [cell for cell in column if not cells.is_gap(cell)])[0]
    if classify is not None:
        return classes, [], classify
    if not (reason := why_codes(name, column, REPEATED)):
        faults = Faults(table)
        faults.numbers(name, schema)
        classes = labels.levels(name, [table.cells[name][row] for row in faults.good().tolist()])[0]
        if len(classes) != 2 or classes == ["0", "1"]:
            return classes, [], len(classes) == 2
        reason = f"it has only the values {' and '.join(classes)}"
    return classes, [f"'{name}' is taken as classes, since {reason}. For a number, set autoresearch.metric=mae."], True


def with_units(table: Table, schema: S, names: Collection[str]) -> S:
    units = {name: cells.unit(table.cells[name], unanimous=schema.edition == 1) for name in names}
    return replace(schema, units=schema.units | units)


def is_text(column: list[str], edition: int) -> bool:
    """Whether most cells are words, or few labels such as `<=50K` or `2nd`. Many numbers badly written are not."""
    sizes = Counter(cell for cell in column if cell not in cells.MISSING)
    words = sum(n for cell, n in sizes.items() if cell[0].isalpha() or (cell[0] in "<>≤≥" and cell[-1].isupper()))
    if edition == 1:
        return words > sizes.total() / 2
    filled = Counter({cell: size for cell, size in sizes.items() if not cells.is_gap(cell)})
    words -= sum(size for cell, size in sizes.items() if cell not in filled and cell[0].isalpha())
    return words > filled.total() / 2 or (_few(filled) and cells.numeric_share(filled, cells.unit(column)) <= 0.5)


def _few(sizes: Counter[str]) -> bool:
    return 0 < len(sizes) <= min(FEW_LEVELS, sizes.total() / 2)


def why_codes(name: str, column: list[str], least: int = 1) -> str | None:
    """What shows that a column of numbers holds names and no amounts. A range counts from `least` cells."""
    sizes = Counter(column)
    for gap in [cell for cell in sizes if cells.is_gap(cell)]:
        del sizes[gap]
    padded = sorted(cell for cell in sizes if cell[0] == "0" and cell.isdigit() and len(cell) > 1)
    if padded and not any(re.search(r"[.,]", cell) for cell in sizes):
        codes = [cell for cell in padded if len(cell) > 2 or (cell[1] in sizes and _few(sizes))]  # `07` may be a month
        if codes and (len(codes) > 1 or _few(sizes) or len(set(map(len, sizes))) == 1):
            return f"{cells.quote(codes[0])} has a leading zero"
    if _POSTCODE.search(name) and sizes:
        return "its name is that of a postcode"
    if not _few(sizes):
        return None
    if ranges := sorted(cell for cell, size in sizes.items() if size >= least and _RANGE.fullmatch(cell)):
        return f"{cells.quote(ranges[0])} is a range"
    if all(
        re.fullmatch(r"\d+(?:[.,](?:0|[1-9]\d?))?", cell) for cell in sizes
    ):  # as versions and sections are numbered
        for cell in sorted(sizes):
            if re.search(r"[.,][1-9]$", cell) and min(sizes[cell], sizes[f"{cell}0"]) > 1:
                return f"it has both {cell} and {cell}0"
    return None


def holds_codes(table: Table, name: str, settings: SupervisedSettings) -> list[str]:
    """For an input that is mostly numbers: a line if it is to be read as categories, or a question if that is open."""
    column = table.cells[name]
    if settings.edition == 1:
        return []
    if reason := why_codes(name, column):
        return [f"'{name}' is taken as categories, since {reason}. If it holds amounts, {retype(name, 'number')}."]
    sizes = Counter(column)
    few = _few(sizes)
    for cell, size in sizes.items() if settings.on_bad_row is OnBadRow.refuse else ():
        word = few and cell.isalpha() and cell.lower() not in ("true", "false") and not cells.is_gap(cell)
        if size >= REPEATED and (word or _RANGE.fullmatch(cell)):
            raise UserError(
                f"'{name}' holds numbers, but also {cells.quote(cell)} in {count(size, 'row')}, the first at "
                f"{table.place(column.index(cell))}. If it holds categories, {retype(name, 'category')}. "
                "Otherwise write a number in those cells, or leave them empty."
            )
    return []


def retype(name: str, kind: str) -> str:
    return f"set data.column_types to {{'{name}': {kind}}}"
