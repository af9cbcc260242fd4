"""Opens a user's file of text or rows as people save it: perhaps compressed, and in one of the usual encodings."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from hillstep.errors import UserError, suggest

HEAD = 2**22  # bytes that decide a file's encoding
PARQUET, JSON = {".parquet", ".pq"}, {".jsonl", ".ndjson", ".json"}
_ENCODINGS = ["utf_16", "utf_32", "cp1252"]  # besides UTF-8
_UNMARKED = ["utf_16_le", "utf_16_be"]  # without a NUL to show for it, any two-byte encoding would pass as these


class NotText(UserError):
    """A picture, an archive or the like."""


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def binary(path: Path) -> Iterator[IO[bytes]]:
    """What goes wrong while it is read becomes a `UserError`, which leaves the file for the caller to name."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as file:
            yield file
    except FileNotFoundError:
        nearby = [other.name for other in path.parent.glob("*") if other.is_file()]
        raise UserError(f"no such file. {suggest(path.name, nearby) if nearby else 'Check the path.'}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"not a whole gzip file ({error}). Copy or compress it again.") from None
    except OSError as error:
        raise UserError(f"cannot be read ({error.strerror}). Name a file that you can open.") from None


@contextmanager
def text(file: IO[bytes], head: int = HEAD, prose: bool = True) -> Iterator[IO[str]]:
    """Without its byte order mark, and with every line ending as "\\n".

    `prose` that would be gibberish in Windows-1252 is refused. A table of formulas and symbols may well look so.
    """
    start = file.read(head)
    file.seek(0)
    with io.TextIOWrapper(file, _encoding(start, len(start) == head, prose)) as decoded:
        try:
            yield decoded
        except UnicodeError:
            decoded.seek(0)
            decoded.reconfigure(errors="replace")
            number = next((number for number, line in enumerate(decoded, 1) if "\ufffd" in line), 1)
            raise UserError(
                f"line {number} is not in the encoding of the lines around it. Save the whole file as UTF-8."
            ) from None


def _encoding(head: bytes, cut: bool, prose: bool) -> str:
    text = head.decode(errors="replace")
    invalid = text.count("\ufffd") - head.count("\ufffd".encode())
    foreign = len(text) - len(text.encode("ascii", "ignore"))
    # UTF-8 with a few bad bytes is still UTF-8. Read as anything else, all its accents would be garbled unnoticed.
    if text.count("\0") <= 1 + len(text) // 100 and invalid <= cut + foreign // 2:
        return "utf-8-sig"

    from charset_normalizer import from_bytes

    encodings = _ENCODINGS + _UNMARKED if b"\0" in head else _ENCODINGS
    mess = 0.2 if prose or b"\0" in head else float("inf")
    match = from_bytes(head, cp_isolation=encodings, threshold=mess, preemptive_behaviour=False).best()
    if match is None or "\0" in str(match):
        raise (NotText if b"\0" in head else UserError)(
            "not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8, "
            "or end its name in .xlsx, .parquet or .gz if that is what it is."
        )
    return match.encoding
