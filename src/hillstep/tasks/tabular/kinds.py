"""What kind of values an input column holds, and those values."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from hillstep.errors import UserError
from hillstep.tasks.tables import cells
from hillstep.tasks.tables.faults import too_large
from hillstep.tasks.tables.reader import Table
from hillstep.tasks.tabular import dates
from hillstep.text import one_line

MOST = 0.8  # the share of cells that makes a column numbers or dates, so that the rest are mistakes to report
NEARLY_ALL = 0.9
FEW_LEVELS = 20
_NO_VALUE = {"-", "--", "–", "—", ".", "none", "na", "n/a", "nan", "nat", "null"}  # among numbers or dates
_TRUTH = {"true": "1", "false": "0"}
_UNIT = re.compile(r"\s*[$€£¥₹%]\s*")
_NUMBER = re.compile(r"[-+−–]?[.,]?\d[\d.．,'’\s]*(?:[eE][-+]?\d+)?")
_ID_NAME = re.compile(r"(?:^|[\W_])(?i:id|uuid)$|[a-z](?:Id|ID)$|^(?i:index|unnamed: 0)$")


def infer(column: Sequence[str]) -> str:
    filled = Counter(cell for cell in column if not _is_gap(cell))
    enough = MOST * filled.total()
    if sum(size for cell, size in filled.items() if dates.looks_like_date(cell)) > enough:
        return "date"
    if all(cell.lower() in _TRUTH for cell in filled):
        return "number"
    if numeric_share(filled) > MOST:
        return "number"
    return "category" if len(filled) <= max(FEW_LEVELS, filled.total() / 2) else "text"


def numeric_share(sizes: Counter[str]) -> float:
    """The share of the filled cells that look like numbers."""
    filled = {cell: size for cell, size in sizes.items() if not _is_gap(cell)}
    return sum(size for cell, size in filled.items() if _NUMBER.fullmatch(_UNIT.sub("", cell))) / (
        sum(filled.values()) or 1
    )


def settled(table: Table, name: str, kind: str) -> str:
    """A plain "date" with the order of day and month that the column shows."""
    try:
        return dates.settle(table.cells[name]) if kind == "date" else kind
    except dates.Ambiguous as doubt:
        row = doubt.args[0]
        raise UserError(
            f"{table.path.name}, line {table.lines[row]}: the date '{one_line(table.cells[name][row], 40)}' in "
            f"'{name}' may have the day or the month first, and the column does not settle which. Write dates as "
            f"YYYY-MM-DD, or set data.column_types to {{'{name}': date_day_first}} or {{'{name}': date_month_first}}."
        ) from None


def is_identifier(name: str, column: Sequence[str], kind: str) -> bool:
    """Whether nearly every row has its own value, and that is a serial number, a code, or is called an id."""
    distinct = set(column)
    if len(column) < FEW_LEVELS or len(distinct) < NEARLY_ALL * len(column) or kind not in ("number", "text"):
        return False
    if _ID_NAME.search(name):
        return True
    if kind == "text":
        return all(re.fullmatch(r"[A-Za-z_#-]*\d+|[0-9a-fA-F-]{16,}", cell) for cell in distinct)
    values = numbers(list(distinct))[0]
    return bool((values == values.round()).all() and np.ptp(values) < 2 * len(values))


def numbers(column: Sequence[str]) -> tuple[np.ndarray, dict[int, str]]:
    """NaN where a cell is empty. One currency sign or percent sign throughout is set aside."""
    distinct = [cell for cell in dict.fromkeys(column) if not _is_gap(cell)]
    units = {unit.strip() for unit in _UNIT.findall("\0".join(distinct))}
    texts = [_TRUTH.get(cell.lower(), cell) for cell in distinct]
    if len(units) == 1 and all(_UNIT.search(text) for text in texts):
        texts = [_UNIT.sub("", text) for text in texts]
    values, causes = cells.numbers(texts)
    value_of = dict(zip(distinct, values.tolist(), strict=True))
    cause_of = {distinct[index]: cause for index, cause in (too_large(values) | causes).items()}
    faults = {row: cause_of[cell] for row, cell in enumerate(column) if cell in cause_of} if cause_of else {}
    return np.array([value_of.get(cell, np.nan) for cell in column]) + 0.0, faults  # adding zero makes -0.0 into 0.0


def moments(column: Sequence[str], kind: str) -> tuple[np.ndarray, dict[int, str]]:
    values = dates.microseconds(column, kind)
    unread = (row for row in np.flatnonzero(np.isnan(values)).tolist() if not _is_gap(column[row]))
    return values, {row: f"'{one_line(column[row], 40)}' is not a date; write it as YYYY-MM-DD" for row in unread}


def texts(column: Sequence[str]) -> np.ndarray:
    """Spelt the same whichever program saved the file, and None where a cell is empty."""
    distinct = list(set(column))
    spelt = {
        cell: None if cell in cells.MISSING else label
        for cell, label in zip(distinct, cells.labels(distinct)[0], strict=True)
    }
    return np.array([spelt[cell] for cell in column], dtype=object)


def _is_gap(cell: str) -> bool:
    return cell in cells.MISSING or cell.lower() in _NO_VALUE
