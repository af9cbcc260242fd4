"""The one text reader: files as people save them, to a stream of documents."""

import io
import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import IO, Any

from hillstep import opening
from hillstep.errors import UserError, suggest

LONGEST = 1_000_000  # characters in a document; a longer one is cut into passages
PASSAGE = 6_000  # about as many characters lie between two cuts

_TABLES = {".csv", ".tsv", ".xlsx"}


@dataclass(frozen=True)
class Documents:
    """Can be read many times, always in the same order, with one batch of text in memory."""

    paths: Sequence[Path]
    column: str
    whole: bool = False  # whether a text file of up to LONGEST characters stays one document
    passed_over: set[Path] = field(default_factory=set)  # files found, in reading, to be no text

    def __iter__(self) -> Iterator[str]:
        for path in self.paths:
            try:
                yield from (text for text in self._read(path) if text and not text.isspace())
            except UserError as error:
                if isinstance(error, opening.NotText) and len(self.paths) > 1:
                    self.passed_over.add(path)
                    continue
                raise UserError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None

    def _read(self, path: Path) -> Iterator[str]:
        if opening.suffix(path) not in opening.PARQUET | opening.JSON | _TABLES:
            yield from _text_file(path, LONGEST if self.whole else 2 * PASSAGE)
            return
        rows = (
            _parquet
            if opening.suffix(path) in opening.PARQUET
            else _json
            if opening.suffix(path) in opening.JSON
            else _table
        )
        for text in rows(path, self.column):
            yield from [text] if len(text) <= LONGEST else _passages(io.StringIO(text, newline=""))


def _text_file(path: Path, longest: int) -> Iterator[str]:
    with opening.binary(path) as raw, opening.text(raw) as file:
        text = file.read(longest + 1)
        file.seek(0)
        yield from [text] if len(text) <= longest else _passages(file)


def _passages(file: IO[str]) -> Iterator[str]:
    """Cuts a long text into passages that add up to it, at the ends of paragraphs where it has them.

    The lines themselves, not their positions, choose the cuts. So text that is there twice is soon cut alike both
    times, and its passages are found to be duplicates.
    """
    lines: list[str] = []
    length, deadline = 0, None
    while line := file.readline(PASSAGE):
        lines.append(line)
        length += len(line)
        if deadline is None and length >= PASSAGE // 6 and zlib.crc32(line.encode()) % PASSAGE < len(line):
            deadline = length + PASSAGE // 3
        if (deadline and (line.isspace() or length >= deadline)) or length >= 8 * PASSAGE:
            yield "".join(lines)
            lines, length, deadline = [], 0, None
    yield "".join(lines)


def _column(name: str, names: Iterable[str]) -> str:
    """The column as the file spells it."""
    names = list(names)
    alike = [other for other in names if other.strip().casefold() == name.strip().casefold()]
    if name not in names and len(alike) != 1:
        raise UserError(f"no column '{name}'. Set corpus.text_column. {suggest(name, names)}")
    return name if name in names else alike[0]


def _parquet(path: Path, column: str) -> Iterator[str]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            column = _column(column, file.schema_arrow.names)
            for batch in file.iter_batches(batch_size=256, columns=[column], use_threads=False):
                for value in batch.column(0).to_pylist():
                    yield _text(value.decode() if isinstance(value, bytes) else value, column)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise UserError(f"not a whole Parquet file of text ({error}). Copy or write it again.") from None


def _json(path: Path, column: str) -> Iterator[str]:
    with opening.binary(path) as raw, opening.text(raw) as file:
        for place, record in _records(file):
            try:
                if isinstance(record, dict):
                    record = record[column if column in record else _column(column, record)]
                text = _text(record, column)
            except UserError as error:
                raise UserError(f"{place}: {error}") from None
            # JSON can spell half of a surrogate pair, which UTF-8 cannot hold.
            yield text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _records(file: IO[str]) -> Iterator[tuple[str, Any]]:
    """The values of a JSON lines file, or those of a file that is one JSON array."""
    lines = ((number, line) for number, line in enumerate(file, 1) if not line.isspace())
    for number, line in lines:
        try:
            if line.lstrip().startswith("["):
                records = json.loads("".join(chain([line], file)), strict=False)
                yield from ((f"item {index}", record) for index, record in enumerate(records, 1))
            else:
                yield f"line {number}", json.loads(line, strict=False)
        except json.JSONDecodeError as error:
            at = number + (error.lineno - 1 if line.lstrip().startswith("[") else 0)
            raise UserError(f"line {at} is not JSON ({error.msg}). Write one whole object on each line.") from None


def _table(path: Path, column: str) -> Iterator[str]:
    from hillstep.tasks.supervised.data.reader import read_table

    table = read_table(path, [column])
    for row, cause in table.faults.items():
        raise UserError(f"line {table.lines[row]}: {cause}")
    yield from table.cells[column]


def _text(value: Any, column: str) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    raise UserError(f"'{column}' holds {value!r:.40}, which is not text. Set corpus.text_column to a column of text.")
