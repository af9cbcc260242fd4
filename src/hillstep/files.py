"""Files that are either whole or absent, and their fingerprints."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yields a temporary name beside `path`. The file or folder made there takes its place if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{os.getpid()}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        remove(draft)


def write(path: Path, content: str | bytes) -> None:
    """Replaces a file in one step, with its content on the disk first."""
    with staged(path) as draft, draft.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())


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
    """A fingerprint of hillstep's own code."""
    package = Path(__file__).parent
    return digest({path.relative_to(package).as_posix(): file_digest(path) for path in package.rglob("*.py")})
