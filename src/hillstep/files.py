"""Files that are either whole or absent, and their fingerprints."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


@contextmanager
def staged(path: Path, sync: bool = True) -> Iterator[Path]:
    """Yields a temporary name beside `path`. The file or folder made there takes its place if all goes well.

    Without `sync` a power cut may leave the file empty, so it must be one that is read with `intact`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{os.getpid()}-{path.name}")
    remove(draft)  # of a killed process with the same number
    try:
        yield draft
        if sync:
            _sync(draft)
        draft.replace(path)
    finally:
        remove(draft)


def drafts(path: Path) -> dict[Path, int]:
    """What `staged` has begun in place of `path`, with the number of the process that began each."""
    found = (re.fullmatch(rf"\.draft-(\d+)-{re.escape(path.name)}", each.name) for each in path.parent.glob(".draft-*"))
    return {path.with_name(each[0]): int(each[1]) for each in found if each}


def remove_abandoned_drafts(path: Path) -> None:
    import psutil

    for draft, process in drafts(path).items():
        if not psutil.pid_exists(process):
            remove(draft)


def _sync(path: Path) -> None:
    if path.is_symlink():
        return
    for member in path.iterdir() if path.is_dir() else ():
        _sync(member)
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def write(path: Path, content: str | bytes) -> None:
    """Replaces a file in one step, with its content on the disk first."""
    with staged(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


def intact(path: Path, load: Callable[[Path], T]) -> T | None:
    """What a file that can be made again holds, or None if it is missing, empty or cut short."""
    try:
        return load(path)
    except Exception:  # on damaged bytes, NumPy, zipfile and pickle raise almost anything
        return None


def derived(path: Path, load: Callable[[Path], T], save: Callable[[Path], object]) -> T:
    """What such a file holds. Unless it is intact, `save` first makes it again, under the name that it is given."""
    if (found := intact(path, load)) is not None:
        return found
    with staged(path, sync=False) as draft:
        save(draft)
    return load(path)


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def remove(path: Path) -> None:
    """Deletes a file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(value: Any) -> str:
    """A fingerprint of plain data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def cache_folder(root: Path) -> Path:
    """Where a workspace keeps what can be made again: prepared data, tokens, compiled kernels."""
    return root / "runs" / ".cache"


@cache
def code_digest() -> str:
    """A fingerprint of hillstep's own code, as this process first saw it."""
    return code_digest_now()


def code_digest_now() -> str:
    package = str(Path(__file__).parent)
    return digest({path[len(package) + 1 :]: _digest_at(path, stamp) for path, stamp in _sources(package)})


def _sources(folder: str) -> Iterator[tuple[str, tuple[int, ...]]]:
    for entry in os.scandir(folder):
        if entry.name.endswith(".py"):
            status = entry.stat()
            yield entry.path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _sources(entry.path)


@cache
def _digest_at(path: str, stamp: tuple[int, ...]) -> str:
    """A file is read again only when its stamp has changed."""
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
