"""The journal file: one event a line. An event has happened once its line is on the disk, and not before."""

import dataclasses
import json
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from hillstep.errors import UserError
from hillstep.loop.events import FORMAT, KINDS, Event


def read(path: Path) -> Iterator[Event]:
    """Yields the events. A torn last line is dropped, and kinds that a later hillstep added are passed over."""
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            if line.isspace() or _torn(line):
                continue
            try:
                entry = json.loads(line)
                if entry.get("format", FORMAT) > FORMAT:
                    raise UserError(f"{path} is from a newer hillstep (format {entry['format']}). Upgrade to open it.")
                if entry["event"] in KINDS:
                    yield _build(KINDS[entry["event"]], entry)
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise UserError(
                    f"Line {number} of {path} is damaged ({error}). Restore the file from a backup, or move the "
                    "run's folder out of runs/: its ideas are still in its history.git."
                ) from error


def append(path: Path, event: Event) -> None:
    entry = {"event": type(event).__name__.lower(), **dataclasses.asdict(event)}
    with path.open("a+b") as file:
        size = file.tell()
        if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
            last = path.read_bytes().rpartition(b"\n")[2]
            if _torn(last):
                file.truncate(size - len(last))
            else:
                file.write(b"\n")
        file.write(json.dumps(entry).encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())
    if not size:  # a new file is safe only once its folder is
        folder = os.open(path.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)


def _torn(line: bytes) -> bool:
    if line.endswith(b"\n"):
        return False
    try:
        json.loads(line)
    except ValueError:
        return True
    return False


@cache
def _nested(kind: type) -> dict[str, Any]:
    return {f.name: f.type if dataclasses.is_dataclass(f.type) else None for f in dataclasses.fields(kind)}


def _build(kind: type, entry: dict[str, Any]) -> Any:
    nested = _nested(kind)
    return kind(**{k: _build(nested[k], v) if nested[k] else v for k, v in entry.items() if k in nested})
