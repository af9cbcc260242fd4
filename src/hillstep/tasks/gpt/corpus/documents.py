"""The one text reader: files as people save them, to a stream of documents."""

import gzip
import io
import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import IO, Any

from hillstep.errors import UserError, suggest

LONGEST = 1_000_000  # characters in a document; a longer one is cut into passages
PASSAGE = 6_000  # about as many characters lie between two cuts

_HEAD = 2**22  # bytes that decide a file's encoding
_ENCODINGS = ["utf_16", "utf_32", "cp1252"]
_UNMARKED = ["utf_16_le", "utf_16_be"]  # without a NUL to show for it, any two-byte encoding would pass as these
_PARQUET = {".parquet", ".pq"}
_JSON = {".jsonl", ".ndjson", ".json"}
_TABLES = {".csv", ".tsv", ".xlsx"}


class _NotText(UserError):
    """A picture, an archive or the like."""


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
                if isinstance(error, _NotText) and len(self.paths) > 1:
                    self.passed_over.add(path)
                    continue
                raise UserError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise UserError(f"{path}: not a whole gzip file ({error}). Copy or compress it again.") from None
            except OSError as error:
                raise UserError(f"{path}: cannot be read ({error}). Name a file that you can open.") from None

    def _read(self, path: Path) -> Iterator[str]:
        if _kind(path) not in _PARQUET | _JSON | _TABLES:
            yield from _text_file(path, LONGEST if self.whole else 2 * PASSAGE)
            return
        rows = _parquet if _kind(path) in _PARQUET else _json if _kind(path) in _JSON else _table
        for text in rows(path, self.column):
            yield from [text] if len(text) <= LONGEST else _passages(io.StringIO(text, newline=""))


def _kind(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _text_file(path: Path, longest: int) -> Iterator[str]:
    with _open(path) as file:
        try:
            text = file.read(longest + 1)
            file.seek(0)
            yield from [text] if len(text) <= longest else _passages(file)
        except UnicodeError:
            raise _damaged(path) from None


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


def _open(path: Path, errors: str = "strict") -> IO[str]:
    """The file as text, without its byte order mark and with every line ending as "\\n"."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as file:
        head = file.read(_HEAD)
    return opener(path, "rt", encoding=_encoding(head), errors=errors)


def _encoding(head: bytes) -> str:
    text = head.decode(errors="replace")
    invalid = text.count("\ufffd") - head.count("\ufffd".encode())
    foreign = len(text) - len(text.encode("ascii", "ignore"))
    # UTF-8 with a few bad bytes is still UTF-8. Read as anything else, all its accents would be garbled unnoticed.
    if text.count("\0") <= 1 + len(text) // 100 and invalid <= (len(head) == _HEAD) + foreign // 2:
        return "utf-8-sig"

    from charset_normalizer import from_bytes

    encodings = _ENCODINGS + _UNMARKED if b"\0" in head else _ENCODINGS
    match = from_bytes(head, cp_isolation=encodings, preemptive_behaviour=False).best()
    if match is None or "\0" in str(match):
        raise (_NotText if b"\0" in head else UserError)(
            "not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8, "
            "or end its name in .parquet or .gz if that is what it is."
        )
    return match.encoding


def _damaged(path: Path) -> UserError:
    with _open(path, errors="replace") as file:
        number = next((number for number, line in enumerate(file, 1) if "\ufffd" in line), 1)
    return UserError(f"line {number} is not in the encoding of the lines around it. Save the whole file as UTF-8.")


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
    try:
        with _open(path) as file:
            for place, record in _records(file):
                try:
                    if isinstance(record, dict):
                        record = record[column if column in record else _column(column, record)]
                    text = _text(record, column)
                except UserError as error:
                    raise UserError(f"{place}: {error}") from None
                # JSON can spell half of a surrogate pair, which UTF-8 cannot hold.
                yield text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    except UnicodeError:
        raise _damaged(path) from None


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
    from hillstep.tasks.tables.reader import read_table

    table = read_table(path, [column])
    for row, cause in table.faults.items():
        raise UserError(f"line {table.lines[row]}: {cause}")
    yield from table.cells[column]


def _text(value: Any, column: str) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    raise UserError(f"'{column}' holds {value!r:.40}, which is not text. Set corpus.text_column to a column of text.")
