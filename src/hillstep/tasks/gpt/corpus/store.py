"""Prepared tokens on disk. An entry of the cache is a folder that is either whole or absent."""

from __future__ import annotations

import errno
import fcntl
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hillstep import files
from hillstep.errors import UserError
from hillstep.progress import say
from hillstep.tasks import Prepared

if TYPE_CHECKING:
    import numpy as np

_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Split:
    path: Path  # raw little-endian token ids; every document is BOS followed by its tokens, in the files' order
    dtype: str
    tokens: int
    documents: int
    bytes: int  # the true UTF-8 length of all its text
    left_out: int = 0  # documents of the user's own split that are not here, because another split has them

    def array(self) -> np.memmap:
        import numpy as np

        return np.memmap(self.path, np.dtype(self.dtype).newbyteorder("<"), mode="r", shape=(self.tokens,))

    def record(self) -> dict[str, Any]:
        return asdict(self) | {"path": self.path.name}

    @classmethod
    def restore(cls, folder: Path, record: dict[str, Any]) -> Split:
        return cls(**record | {"path": folder / record["path"]})


@dataclass(frozen=True)
class Corpus:
    tokenizer: Path  # a tokenizer.json of the `tokenizers` library: byte-level BPE, lossless
    vocab_size: int  # BOS included; less than was asked for if the text holds too few merges
    bos: int
    train: Split
    validation: Split
    prepared: Prepared


def cached(folder: Path, make: Callable[[Path], dict[str, Any]]) -> dict[str, Any]:
    """What `make` returned when it filled this folder. It is called if the folder is missing or was tampered with."""
    if (record := _load(folder)) is not None:
        return record
    with writing(folder.parent):
        if (record := _load(folder)) is not None:
            return record
        files.remove(folder)
        with files.staged(folder) as draft:
            draft.mkdir()
            record = make(draft)
            sizes = {path.name: path.stat().st_size for path in draft.iterdir()}
            files.write(draft / _MANIFEST, json.dumps({"sizes": sizes, "record": record}))
    return record


def _load(folder: Path) -> dict[str, Any] | None:
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        whole = all((folder / name).stat().st_size == size for name, size in manifest["sizes"].items())
    except (OSError, ValueError):
        return None
    return manifest["record"] if whole else None


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Lets one process at a time write in a folder, clears what a killed one left, and explains a full disk."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / ".lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                say("Waiting for another command that is preparing text")
                fcntl.flock(lock, fcntl.LOCK_EX)
            for draft in folder.glob(".draft-*"):
                files.remove(draft)
            yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        fix = "Free some space or use less text" if full else "Make that folder writable"
        raise UserError(f"Cannot write in {folder}: {error.strerror or error}. {fix}, then try again.") from None
