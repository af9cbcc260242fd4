"""The journal file: one event a line. An event has happened once its line is on the disk, and not before."""

import dataclasses
import json
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import orjson

from hillstep.config import migrated
from hillstep.errors import UserError
from hillstep.loop.events import FORMAT, KINDS, Event


def read(path: Path) -> Iterator[Event]:
    """Yields the events. A torn last line is dropped, and kinds that a later hillstep added are passed over."""
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            if line.isspace() or (line[-1:] != b"\n" and _torn(line)):
                continue
            try:
                try:
                    entry = orjson.loads(line)
                except ValueError:  # such as the Infinity that `json` writes and only it reads
                    entry = json.loads(line)
                if entry.get("format", FORMAT) > FORMAT:
                    raise UserError(f"{path} is from a newer hillstep (format {entry['format']}). Upgrade to open it.")
                if "setup" in entry:
                    entry["setup"] = migrated(entry["setup"])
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
    try:
        json.loads(line)
    except ValueError:
        return True
    return False


@cache
def _nested(kind: type) -> tuple[dict[str, Any], list[str]]:
    """Each field's type where that is a dataclass, and the names of those fields."""
    types = {f.name: f.type if dataclasses.is_dataclass(f.type) else None for f in dataclasses.fields(kind)}
    return types, [name for name in types if types[name]]


def _build(kind: type, entry: dict[str, Any]) -> Any:
    nested, inner = _nested(kind)
    entry.pop("event", None)
    if entry.keys() == nested.keys():  # as this version writes it. A frozen dataclass's own __init__ is far slower
        for key in inner:
            entry[key] = _build(nested[key], entry[key])
        built: Any = object.__new__(kind)
        object.__setattr__(built, "__dict__", entry)
        return built
    return kind(**{k: _build(nested[k], v) if nested[k] else v for k, v in entry.items() if k in nested})
