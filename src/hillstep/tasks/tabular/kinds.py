"""What kind of values an input column holds, and those values."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from hillstep.errors import UserError
from hillstep.tasks.supervised.data import cells
from hillstep.tasks.supervised.data.faults import Faults
from hillstep.tasks.supervised.data.meaning import FEW_LEVELS
from hillstep.tasks.supervised.data.reader import Table
from hillstep.tasks.supervised.data.rows import Schema
from hillstep.tasks.tabular import dates
from hillstep.text import one_line

MOST = 0.8  # the share of cells that makes a column numbers or dates, so that the rest are mistakes to report
NEARLY_ALL = 0.9
_TRUTH = {"true": "1", "false": "0"}
_ID_NAME = re.compile(r"(?:^|[\W_])(?i:id|uuid)$|[a-z](?:Id|ID)$|^(?i:index|unnamed: 0)$")


def infer(column: Sequence[str], edition: int = 2) -> str:
    filled = Counter({cell: size for cell, size in Counter(column).items() if not cells.is_gap(cell)})
    enough = MOST * filled.total()
    if sum(size for cell, size in filled.items() if dates.looks_like_date(cell)) > enough:
        return "date"
    if all(cell.lower() in _TRUTH for cell in filled):
        return "number"
    if edition > 1:
        written, filled = filled, Counter()
        for cell, size in zip(cells.signed(list(written)), written.values(), strict=True):
            filled[cells.unbracketed(cell)] += size
    worded = edition > 1 and len(filled) > FEW_LEVELS  # `12.5 kg` is an amount, and `2 doors` a category
    if cells.numeric_share(filled, cells.unit(column) if worded else "") > MOST:
        return "number"
    return "category" if len(filled) <= max(FEW_LEVELS, filled.total() / 2) else "text"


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
    values = cells.amounts(list(distinct), cells.unit(column, unanimous=True))[0]
    return bool((values == values.round()).all() and np.ptp(values) < 2 * len(values))


def numbers(faults: Faults, name: str, schema: Schema) -> tuple[np.ndarray, dict[int, str]]:
    """NaN where a cell is empty."""
    column = faults.table.cells[name]
    distinct = [cell for cell in dict.fromkeys(column) if not cells.is_gap(cell)]
    values, causes = faults.amounts(name, schema, [_TRUTH.get(cell.lower(), cell) for cell in distinct])
    value_of = dict(zip(distinct, values.tolist(), strict=True))
    cause_of = {distinct[index]: cause for index, cause in causes.items()}
    bad = {row: cause_of[cell] for row, cell in enumerate(column) if cell in cause_of} if cause_of else {}
    return np.array([value_of.get(cell, np.nan) for cell in column]) + 0.0, bad  # adding zero makes -0.0 into 0.0


def moments(column: Sequence[str], kind: str) -> tuple[np.ndarray, dict[int, str]]:
    values = dates.microseconds(column, kind)
    unread = (row for row in np.flatnonzero(np.isnan(values)).tolist() if not cells.is_gap(column[row]))
    causes = {row: f"'{one_line(column[row], 40)}' is not a date; write it as YYYY-MM-DD" for row in unread}
    return values, causes | dates.reversed_order(column, kind) if causes else causes
