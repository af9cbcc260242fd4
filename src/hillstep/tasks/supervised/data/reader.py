"""The one table reader: a file as people save it, to named columns of text. `cells` gives that text its meaning."""

import csv
import io
import json
import re
import unicodedata
import zipfile
from collections import Counter, deque
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from numbers import Number
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal

from hillstep import opening
from hillstep.errors import UserError, suggest

MAX_ROWS = 2_000_000
MAX_BYTES = 512 * 2**20  # on disk, and again once unpacked
HEADER_WITHIN = 100  # lines from the top
SAMPLE_ROWS = 1000  # that show how a file writes its numbers

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_SUMMARIES = {"total", "totals", "grand total", "sum", "average", "mean"}
_SPLIT_NUMBER = re.compile(r"(?:^|,)[-+−]?\d+,\d+(?:,|$)")

Others = bool | Literal["all"]


@dataclass(frozen=True)
class Table:
    """Columns of stripped text. The cells of a row that is in `faults` cannot be trusted."""

    path: Path
    lines: list[int]  # each row's line or row number in the file, from 1
    cells: dict[str, list[str]]
    faults: dict[int, str] = field(default_factory=dict)  # row index -> cause
    # Where every column was read: each one's name as the file has it, and its values if the file gives them types.
    header: dict[str, str] = field(default_factory=dict)
    typed: dict[str, Any] = field(default_factory=dict)
    # What shows how the numbers are written.
    delimiter: str = ","
    unread: list[list[str]] = field(default_factory=list)  # the first cells of the columns that were not asked for
    stored: frozenset[str] = frozenset()  # the columns in which the file holds numbers as such, and not their text

    def place(self, row: int) -> str:
        return f"{self.path.name}, line {self.lines[row]}" if self.path.name else f"row {self.lines[row]}"

    def only(self, rows: Sequence[int]) -> "Table":
        cells = {name: [column[row] for row in rows] for name, column in self.cells.items()}
        faults = {new: self.faults[old] for new, old in enumerate(rows) if old in self.faults}
        return replace(self, lines=[self.lines[row] for row in rows], cells=cells, faults=faults, typed={})


def read_table(path: Path, columns: Sequence[str], *, others: Others = False) -> Table:
    """Read `columns`, keyed by the names as asked for; with `others`, also every other column that has a name.

    With "all", the table is to be written out again: columns keep their order, and may lack a name or share one.
    """
    try:
        suffix = opening.suffix(path)
        if suffix == ".cif":
            raise UserError("a crystal structure is not a table. Give a table with a column of formulas.")
        data = _unpack(path)
        if suffix in _WORKBOOKS:
            table = _read_workbook(path, data, columns, others)
        elif suffix in opening.PARQUET:
            table = _read_parquet(path, data, columns, others)
        elif suffix in opening.JSON:
            table = _read_json_lines(path, data, columns, others)
        else:
            table = _read_delimited(path, data, columns, others)
        if not table.lines:
            raise UserError("there is a header but no rows. Add the data, or name another file.")
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    return table


def from_columns(given: Sequence[tuple[str, Any]], columns: Sequence[str], cell: Callable[[Any], object]) -> Table:
    """The wanted `columns` among named pandas Series. Rows are numbered by position, from 0."""
    header, cells = [name for name, _ in given], {}
    try:
        positions = _locate(header, columns, False)
    except UserError as error:
        raise UserError(f"The rows that were given: {error}") from None
    for name, position in positions.items():
        values = zip(given[position][1].tolist(), given[position][1].isna().tolist(), strict=True)
        cells[name] = ["" if gap else _text(cell(value)).strip() for value, gap in values]
    stored = _stored({name: given[position][1].dropna() for name, position in positions.items()})
    return Table(Path(), list(range(len(given[0][1]))), cells, {}, _names(header, positions), stored=stored)


def _stored(columns: Mapping[str, Iterable[object]]) -> frozenset[str]:
    return frozenset(name for name, values in columns.items() if any(isinstance(value, Number) for value in values))


def _unpack(path: Path) -> bytes:
    with opening.binary(path) as file:
        _limit_bytes(path.stat().st_size)
        data = file.read(MAX_BYTES + 1)
    _limit_bytes(len(data))
    if not data:
        raise UserError("the file is empty. Save the table again, or name another file.")
    return data


def _limit_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(f"the table is larger than {MAX_BYTES / 2**20:g} MiB. Keep fewer rows or columns.")


def _limit_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise UserError(f"the table has more than {MAX_ROWS:,} rows. Use a sample of it.")


def _lines(data: bytes) -> list[str]:
    with opening.text(io.BytesIO(data), len(data) + 1, prose=False) as file:
        # Without its blank lines a table fits in half of this, and refusing here spares the parse.
        lines = list(islice(file, 2 * (MAX_ROWS + HEADER_WITHIN) + 1))
    if line := b"\0" in data and next((number for number, text in enumerate(lines, 1) if "\0" in text), 0):
        raise UserError(f"line {line} holds a NUL byte, so the file is damaged or not text. Save it as UTF-8 CSV.")
    _limit_rows((len(lines) + 1) // 2 - HEADER_WITHIN)
    return lines


def _key(name: str) -> str:
    """A column's name without what people vary: case, spacing, and the `#` that NumPy puts before a header."""
    name = unicodedata.normalize("NFKC", name).casefold().lstrip("\ufeff# ")
    return " ".join(name.replace("_", " ").split())


def _likeness(row: Sequence[str], columns: Sequence[str]) -> tuple[int, int]:
    """How well a row would do as the header: by wanted names, then by width, which tells it from a title."""
    keys = [_key(cell) for cell in row if cell.strip()]
    return sum(_key(name) in keys for name in columns), min(len(keys), 2)


def _locate(header: Sequence[str], columns: Sequence[str], others: Others) -> dict[str, int]:
    """Each column's position in the header. An exact name wins over one that differs in case, as `T` and `t` do."""
    names = [name.strip() for name in header]
    if not any(names):
        raise UserError("the file has no header and no rows. Save the table again, or name another file.")
    keys = [_key(name) for name in names]

    def position(name: str) -> int:
        key = _key(name)
        found = [i for i, other in enumerate(names) if other == name] or [i for i, k in enumerate(keys) if k == key]
        if not found and len(parts := name.split(",")) > 1 and all(_key(part) in keys for part in parts):
            raise UserError(
                f"'{name}' is several columns. Name one, such as '{parts[0]}'; each needs a run of its own."
            )
        if not found:
            raise UserError(f"no column '{name}'. {suggest(name, (other[:60] for other in names if other))}")
        if len(found) > 1:
            places = " and ".join(str(i + 1) for i in found)
            raise UserError(f"'{name}' is there more than once, as columns {places}. Rename or remove all but one.")
        return found[0]

    positions = {name: position(name) for name in columns}
    taken = set(positions.values())
    if others == "all":
        for i in sorted(set(range(len(names))) - taken):
            positions[free_name(names[i], positions)] = i
        return dict(sorted(positions.items(), key=lambda item: item[1]))
    if others:
        positions |= {name: position(name) for i, name in enumerate(names) if name and i not in taken}
    return positions


def free_name(name: str, taken: Container[str]) -> str:
    """A name that is taken gets a prime."""
    while name in taken:
        name += "'"
    return name


def _names(header: Sequence[str], positions: dict[str, int]) -> dict[str, str]:
    return {name: header[position].strip() for name, position in positions.items()}


def _gather(path: Path, rows: Iterable[tuple[int, list[str]]], header: list[str], positions: dict[str, int]) -> Table:
    """The table of the wanted cells from numbered rows, holding one whole row at a time."""
    lines: list[int] = []
    cells: dict[str, list[str]] = {name: [] for name in positions}
    targets = [(cells[name].append, position) for name, position in positions.items()]
    last: deque[list[str]] = deque(maxlen=3)
    openers = set()
    for line, row in rows:
        lines.append(line)
        if len(last) == last.maxlen:
            openers.add(last[0][0])
        last.append(row)
        _limit_rows(len(lines))
        for append, position in targets:
            append(row[position].strip() if position < len(row) else "")
    # A spreadsheet's totals would pass for a sample. A word that also opens rows higher up is a category.
    faults = {
        i: f"'{row[0].strip()}' looks like a summary of the rows above; remove the row"
        for i, row in enumerate(last, len(lines) - len(last))
        if row[0].strip(": ").lower() in _SUMMARIES and row[0] not in openers
    }
    return Table(path, lines, cells, faults, _names(header, positions))


def _is_data(row: list[str], header: list[str]) -> bool:
    """False for an empty row, and for the header where it comes again in files that were joined."""
    return row != header and bool("".join(row).strip())


def _delimiter(line: str, columns: Sequence[str]) -> str:
    """The delimiter of a would-be header. Rows are no guide: decimal commas are as regular as any delimiter."""
    sample = line[:2000].rstrip("\n")
    for name in columns:
        sample = sample.replace(name, "x")  # punctuation inside a wanted name delimits nothing
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted("\t;|,", key=sample.count, reverse=True)
    return sniffer.sniff(sample + ",", "\t;|,").delimiter  # the comma gives a lone column a dialect too


def _records(lines: list[str], start: int, delimiter: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """The rows from `lines[start]` on, each with the number of its first line."""
    reader = csv.reader(islice(lines, start, None), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = start + 1
    try:
        for row in reader:
            yield line, row
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"line {line} has an unclosed quote, or text after a closing one, or a huge cell ({error}). "
            'Put quotes around the whole cell, and write a quote inside it as "".'
        ) from None


def _read_delimited(path: Path, data: bytes, columns: Sequence[str], others: Others) -> Table:
    lines = _lines(data)
    best, start, delimiter = (0, 0), 0, ","
    for i, line in enumerate(lines[:HEADER_WITHIN]):
        if line.lower().lstrip('"').startswith("sep="):
            continue
        sniffed = _delimiter(line, columns)
        _, row = next(_records(lines[i : i + 10], 0, sniffed, strict=False))  # a name may hold line breaks
        if (likeness := _likeness(row, columns)) > best:
            best, start, delimiter = likeness, i, sniffed
        if columns and best[0] == len(columns):
            break
    records = _records(lines, start, delimiter)
    _, header = next(records, (1, []))
    positions = _locate(header, columns, others)
    named = max(i for i, name in enumerate(header, 1) if name.strip())
    odd: dict[int, tuple[int, bool]] = {}  # line -> its width, and whether a last delimiter would explain that
    first: list[list[str]] = []

    def rows() -> Iterator[tuple[int, list[str]]]:
        for line, row in records:
            if _is_data(row, header):
                if not named <= len(row) <= len(header):
                    padded = len(row) > len(header) and not "".join(row[len(header) :]).strip()
                    odd[line] = len(row), padded and not _SPLIT_NUMBER.search(delimiter.join(row))
                elif len(first) < SAMPLE_ROWS:
                    first.append(row)
                yield line, row

    table = _gather(path, rows(), header, positions)
    # An empty extra cell is harmless where most rows end so. In a few rows it may be an empty last cell pushed along.
    counts = Counter(odd.values())
    harmless = {shape for shape, count in counts.items() if shape[1] and 2 * count > len(table.lines)}
    faults = {
        i: _width_fault(odd[line][0], len(header), delimiter)
        for i, line in enumerate(table.lines)
        if line in odd and odd[line] not in harmless
    }
    unread = [[row[i].strip() for row in first] for i in set(range(named)) - set(positions.values())]
    return replace(table, faults=table.faults | faults, delimiter=delimiter, unread=unread)


def _width_fault(width: int, expected: int, delimiter: str) -> str:
    if width < expected:
        return f"the row has only {width} of the header's {expected} cells; complete it or remove it"
    culprit = "a decimal comma or any other comma" if delimiter == "," else repr(delimiter)
    return f"the row has {width} cells and the header {expected}; put quotes around a cell that holds {culprit}"


def _text(value: object) -> str:
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")  # a workbook holds whole numbers as floats
    return "" if value is None else str(value)


def _read_workbook(path: Path, data: bytes, columns: Sequence[str], others: Others) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    found = []  # for each sheet: its header's likeness, its name, the header's index, its rows
    try:
        if zipfile.is_zipfile(io.BytesIO(data)):
            _limit_bytes(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()))
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for sheet in book.sheets_metadata:
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible:
                rows = book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(skip_empty_area=False)
                scores = [_likeness([_text(cell) for cell in row], columns) for row in rows[:HEADER_WITHIN]]
                if scores:
                    found.append((max(scores), sheet.name, scores.index(max(scores)), rows))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(f"not a readable workbook ({error}). Save it again without a password, or as CSV.") from None
    if not found:
        raise UserError("the workbook is empty. Save the table again, or name another file.")
    complete = [name for likeness, name, _, _ in found if likeness[0] == len(columns)]
    if len(complete) > 1:
        raise UserError(f"sheets {', '.join(map(repr, complete))} all have the columns. Hide or remove all but one.")
    _, _, start, rows = max(found, key=lambda sheet: sheet[0])
    texts = enumerate(([_text(cell) for cell in row] for row in rows[start:]), start + 1)
    _, header = next(texts)
    body = (item for item in texts if _is_data(item[1], header))
    positions = _locate(header, columns, others)
    stored = _stored({name: map(itemgetter(position), rows[start + 1 :]) for name, position in positions.items()})
    return replace(_gather(path, body, header, positions), stored=stored)


def _read_parquet(path: Path, data: bytes, columns: Sequence[str], others: Others) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    cells, typed, numeric = {}, {}, set()
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        _limit_rows(file.metadata.num_rows)
        _limit_bytes(sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups)))
        stored = file.schema_arrow.names
        header = ["" if name.startswith("__index_level_") else name for name in stored]  # pandas' unnamed index
        positions = _locate(header, columns, others)
        for name, position in positions.items():
            column = file.read([stored[position]]).column(0)
            if others == "all":
                typed[name] = column
                if name not in columns:
                    continue
            if pa.types.is_nested(column.type):
                raise UserError(f"column '{name}' holds {column.type}. Store one text or number in each cell.")
            if (
                pa.types.is_integer(column.type)
                or pa.types.is_floating(column.type)
                or pa.types.is_decimal(column.type)
            ):
                numeric.add(name)
            cells[name] = [(cell or "").strip() for cell in column.cast(pa.large_string()).to_pylist()]
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"not a readable Parquet file ({error}). Copy or write it again.") from None
    lines = list(range(1, file.metadata.num_rows + 1))
    return Table(path, lines, cells, {}, _names(header, positions), typed, stored=frozenset(numeric))


def _read_json_lines(path: Path, data: bytes, columns: Sequence[str], others: Others) -> Table:
    records: dict[int, dict[str, object]] = {}
    faults = {}
    for line, text in enumerate(_lines(data), 1):
        if text.strip():
            try:
                record = json.loads(text)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                if not records:
                    raise UserError(f"line {line} is not a JSON object. Write one whole object on each line.")
                faults[len(records)] = "the line is not a whole JSON object; complete it or remove it"
                record = {}
            records[line] = record
            _limit_rows(len(records))
    header = list(dict.fromkeys(name for record in records.values() for name in record))
    positions = _locate(header, columns, others)
    cells = {name: [_text(row.get(header[i])).strip() for row in records.values()] for name, i in positions.items()}
    stored = _stored({name: [row.get(header[i]) for row in records.values()] for name, i in positions.items()})
    return Table(path, list(records), cells, faults, _names(header, positions), stored=stored)
