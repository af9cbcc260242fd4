"""Named columns, as CSV, Parquet, JSON or a DataFrame."""

import csv
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from hillstep import files
from hillstep.errors import UserError
from hillstep.tasks.supervised.data.reader import Table, free_name
from hillstep.text import inert

# A column is a list of Python values with None for a gap, a NumPy or an Arrow array, or `Cells`.
Sheet = list[tuple[str, Any]]

SUFFIXES = (".csv", ".parquet", ".pq")
BLOCK = 200_000  # cells that are turned into text at once
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?")


class Cells(list[str]):
    """Text from a file without types."""


def typed(cells: Sequence[str]) -> list[Any]:
    """Numbers or truth values where every cell plainly is one, so that `007` stays text."""
    filled = set(cells) - {""}
    for pattern, kind in ((_WHOLE, int), (_DECIMAL, float), (re.compile("true|false", re.I), _truth)):
        if filled and all(map(pattern.fullmatch, filled)):
            return [kind(text) if text else None for text in cells]
    return list(cells)


def _truth(text: str) -> bool:
    return text.lower() == "true"


def beside(table: Table, new: Mapping[str, Any]) -> Sheet:
    """A table's columns as its file has them, and then the new ones."""
    given = {key: Cells(column) for key, column in table.cells.items()} | table.typed
    old = [(name, given[key]) for key, name in table.header.items() if name or any(table.cells.get(key, ()))]
    names = making_way([name for name, _ in old], new)
    return [*zip(names, (column for _, column in old), strict=True), *new.items()]


def making_way(old: list[str], new: Collection[str]) -> list[str]:
    """An old name that is among the new gets a prime."""
    return [free_name(name, {*old, *new}) if name in new else name for name in old]


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES or path.is_dir():
        raise UserError(f"The output must be a .csv or a .parquet file, which {path} is not.")


def write(sheet: Sheet, path: Path) -> None:
    with files.staged(path) as draft:
        if path.suffix.lower() == ".csv":
            with draft.open("w", newline="", encoding="utf-8") as file:
                write_csv(sheet, file)
        else:
            import pyarrow.parquet as pq

            pq.write_table(_arrow(sheet), draft)


def write_csv(sheet: Sheet, file: IO[str]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_inert([name for name, _ in sheet]))
    step = BLOCK // len(sheet) + 1
    for start in range(0, len(sheet[0][1]), step):
        writer.writerows(zip(*(_inert(_values(column[start : start + step])) for _, column in sheet), strict=True))


def _inert(values: list[Any]) -> list[Any]:
    """With no text that a spreadsheet would run."""
    if str not in set(map(type, values)):
        return values
    return [inert(value) if type(value) is str else value for value in values]


def _values(column: Any) -> list[Any]:
    values: list[Any] = column if isinstance(column, list) else (getattr(column, "to_pylist", None) or column.tolist)()
    return values


def _named(sheet: Sheet) -> dict[str, Any]:
    """For formats that have types, and need a name of its own for each column."""
    columns: dict[str, Any] = {}
    for number, (name, column) in enumerate(sheet, 1):
        columns[free_name(name or f"column {number}", columns)] = typed(column) if isinstance(column, Cells) else column
    return columns


def _arrow(sheet: Sheet) -> Any:
    import pyarrow as pa

    return pa.table(_named(sheet))


def frame(sheet: Sheet) -> Any:
    return _arrow(sheet).to_pandas()


def records(sheet: Sheet) -> Iterator[dict[str, Any]]:
    """For JSON, which has no infinity and no dates."""

    def plain(value: Any) -> Any:
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        return value if value is None or isinstance(value, int | str) else str(value)

    columns = _named(sheet)
    rows = zip(*(map(plain, _values(column)) for column in columns.values()), strict=True)
    return (dict(zip(columns, row, strict=True)) for row in rows)
