"""Files on their way between the workspace and a node's copy of it, in batches of bounded size."""

import os
import stat
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from hillstep import files

BATCH_BYTES = 32 << 20


class Piece(NamedTuple):
    name: str
    mode: int
    size: int  # of the whole file
    offset: int
    content: bytes  # a link's is its target


def listing(root: Path, places: Iterable[str]) -> list[str]:
    """The files and links at or below these places."""
    found = []
    for path in (root / place for place in places):
        below = path.rglob("*") if path.is_dir() and not path.is_symlink() else [path]
        found += [each.relative_to(root).as_posix() for each in below if each.is_symlink() or each.is_file()]
    return found


def stamps(root: Path, names: Iterable[str], followed: Container[str] = ()) -> dict[str, str]:
    """For each file that is there, a mark that any change to it changes: no program can set back a ctime."""
    found = {}
    for name in names:
        try:
            info = os.stat(f"{root}/{name}", follow_symlinks=name in followed)  # noqa: PTH116 (pathlib is slow)
        except FileNotFoundError:
            continue
        found[name] = f"{info.st_ino} {info.st_ctime_ns} {info.st_size}"
    return found


def batches(root: Path, names: Iterable[str], followed: Container[str] = ()) -> Iterator[list[Piece]]:
    batch: list[Piece] = []
    room = BATCH_BYTES
    for piece in (piece for name in names for piece in _pieces(root, name, name in followed)):
        if batch and len(piece.content) > room:
            yield batch
            batch, room = [], BATCH_BYTES
        batch.append(piece)
        room -= len(piece.content)
    if batch:
        yield batch


def receive(root: Path, batch: Iterable[Piece]) -> None:
    """A file appears under its name only once it is whole."""
    for piece in batch:
        path = root / piece.name
        draft = path.with_name(f".draft-{files.digest(path.name)[:16]}")
        if not piece.offset:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.unlink(missing_ok=True)
        if stat.S_ISLNK(piece.mode):
            draft.symlink_to(os.fsdecode(piece.content))
        else:
            with draft.open("ab") as file:
                file.write(piece.content)
            if piece.offset + len(piece.content) < piece.size:
                continue
            draft.chmod(stat.S_IMODE(piece.mode))
        draft.replace(path)


def _pieces(root: Path, name: str, follow: bool) -> Iterator[Piece]:
    info = (path := root / name).stat(follow_symlinks=follow)
    if stat.S_ISLNK(info.st_mode):
        yield Piece(name, info.st_mode, 0, 0, os.fsencode(path.readlink()))
        return
    with path.open("rb") as file:
        for offset in range(0, info.st_size or 1, BATCH_BYTES):
            yield Piece(name, info.st_mode, info.st_size, offset, file.read(BATCH_BYTES))
