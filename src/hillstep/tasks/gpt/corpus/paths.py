"""Which files a setting names, and their fingerprints."""

import contextlib
import glob
import json
import os
import sysconfig
import time
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from hillstep import files
from hillstep.errors import UserError, suggest

# Other people's packages, what only some builds of Python ship, and generated tables.
_NOT_DEMO = {"site-packages", "dist-packages", "test", "tests", "idlelib", "turtledemo", "encodings", "pydoc_data"}


def locate(name: str, root: Path) -> Path:
    return root / os.path.expanduser(name)  # noqa: PTH111  (Path.expanduser raises on a name like "~notes.txt")


def expand(name: str, root: Path) -> list[Path]:
    """The files that a file, folder or glob names, sorted and each once, without hidden files or the workspace's runs.

    Links keep their own names, since the name tells the format and a download cache's blobs have none.
    """
    path = locate(name, root)
    if path.is_file():
        return [path]
    pattern = os.path.expanduser(name)  # noqa: PTH111
    matches = [path] if path.is_dir() else [root / match for match in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207
    named = sorted(file for match in matches for file in _walk(match, ["__pycache__"]))
    runs = files.cache_folder(root).parent
    return sorted({file.resolve(): file for file in named if runs in path.parents or runs not in file.parents}.values())


def require(key: str, name: str, root: Path) -> list[Path]:
    """As `expand`, but finding nothing is the user's mistake."""
    if found := expand(name, root):
        return found
    path = locate(name, root)
    if path.is_dir():
        raise UserError(f"corpus.{key}: the folder {path} holds no files. Put text in it, or name another.")
    nearby = [other.name for other in path.parent.glob("[!.]*")]
    hint = suggest(path.name, nearby) if nearby else "Paths are relative to the workspace."
    raise UserError(f"corpus.{key}: no file matches {path}. {hint}")


def standard_library() -> list[Path]:
    """The demo corpus: the source of the Python that is running."""
    folder = Path(sysconfig.get_path("stdlib"))
    return sorted(
        path
        for path in _walk(folder, {*_NOT_DEMO, "__pycache__"})
        if path.suffix == ".py" and not path.name.startswith(("_sysconfigdata", "sitecustomize"))
    )


def _walk(path: Path, skipped: Collection[str]) -> Iterator[Path]:
    if path.is_file():
        yield path
        return
    seen = set()
    for folder, folders, names in os.walk(path, onerror=_unreadable, followlinks=True) if path.is_dir() else ():
        if (real := Path(folder).resolve()) in seen:  # links can form a loop
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in skipped)
        yield from (file for name in names if not name.startswith(".") and (file := Path(folder, name)).is_file())


def _unreadable(error: OSError) -> None:
    raise UserError(f"{error.filename}: cannot be read ({error.strerror}). Allow reading it, or name other text.")


def digests(paths: Sequence[Path], root: Path) -> list[str]:
    """The SHA-256 of each file. One is read again only when the file system says that it was touched."""
    memo = files.cache_folder(root) / "corpus" / "digests.json"
    try:
        known = json.loads(memo.read_bytes())
    except (OSError, ValueError):
        known = {}
    found, learnt = [], {}
    for path in paths:
        try:
            stat = path.stat()
            # Unlike the time of modification, ctime cannot be put back by the program that wrote the file.
            stamp = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_ino}"
            seen, value = known.get(str(path), (None, None))
            if seen != stamp:
                settled = time.time() - stat.st_ctime > 2  # a second write within one clock tick keeps the stamp
                value = files.file_digest(path)
                if settled:
                    learnt[str(path)] = (stamp, value)
        except OSError as error:
            _unreadable(error)
        found.append(value)
    if learnt:
        with contextlib.suppress(OSError):  # the memo only saves time
            files.write(memo, json.dumps(known | learnt))
    return found
