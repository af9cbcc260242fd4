"""What a user's command may reach: the paths and variables that its settings name, and the machine's toolchains."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from hillstep import files
from hillstep.errors import UserError
from hillstep.settings import Reach

FINGERPRINTED_FILES, FINGERPRINTED_BYTES = 500, 20 << 20  # an input is looked at before and after every trial
# In the home folder: toolchains and their packages, but none of the folders in which they keep credentials.
_TOOLCHAINS = {
    "RUSTUP_HOME": ".rustup",
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "ASDF_DATA_DIR": ".asdf",
    "GOMODCACHE": "go/pkg/mod",
}


def paths(entries: Iterable[str], root: Path) -> list[Path]:
    return [Path(os.path.normpath(root / Path(entry).expanduser())) for entry in entries]


def check(reach: Reach, root: Path, key: str) -> None:
    for entry in reach.env:
        name, _, value = entry.partition("=")
        several = len(reach.env) == 1 and re.search(r", ?[A-Z_][A-Z0-9_]*=", value)
        if several or not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise UserError(
                f"{key}.env has the entry '{entry}', but each entry must be one NAME or one NAME=value. "
                f'For several, give a list, as in "{key}.env=[FOO=bar,PYTHONPATH=src]". For a value that itself '
                "looks like several, set the variable in your shell and list its NAME alone."
            )
    for kind, entries in (("read", reach.read), ("write", reach.write)):
        for entry, path in zip(entries, paths(entries, root), strict=True):
            if path.resolve() == root or path.resolve().is_relative_to(root / "runs"):
                raise UserError(f"{key}.{kind} names '{entry}', which holds the runs. Name only what is needed.")
            if kind == "read" and not path.exists():
                raise UserError(f"{key}.read names '{entry}', but there is no {path}.")


def variables(reach: Reach) -> dict[str, str]:
    """A variable that is to be passed on but is not set is left out: the command knows best whether it needs it."""
    entries = [entry.partition("=") for entry in reach.env]
    return {name: value if given else os.environ[name] for name, given, value in entries if given or name in os.environ}


def passed_on(reach: Reach) -> dict[str, str]:
    """Those of its variables that come from the environment."""
    return {name: os.environ[name] for name in reach.env if name in os.environ}


def linked(reach: Reach, root: Path) -> list[Path]:
    """What a copy of the workspace links to: the paths named inside it, and its installed packages."""
    installed = [*(marker.parent for marker in root.glob("*/pyvenv.cfg")), *root.glob("node_modules")]
    return [path for path in (*paths([*reach.read, *reach.write], root), *installed) if path.is_relative_to(root)]


def toolchains(root: Path, copy: Path) -> tuple[list[Path], dict[str, str]]:
    """The folders that the programs on the PATH need, and variables that lead them to the copy's code, not the live."""

    def moved(entries: Iterable[str]) -> str:
        inside = {entry: Path(entry).resolve() for entry in entries if entry.startswith("/")}
        return os.pathsep.join(
            str(copy / path.relative_to(root)) if path.is_relative_to(root) else entry for entry, path in inside.items()
        )

    search = [*os.environ.get("PATH", os.defpath).split(os.pathsep), str(Path(sys.executable).parent)]
    bins = {Path(entry).resolve() for entry in search if entry.startswith("/")}
    bins |= {marker.parent / "bin" for marker in root.glob("*/pyvenv.cfg")}
    bins |= {(folder / "python3").resolve().parent for folder in bins}
    read = [path for folder in bins for path in _installation(folder)]
    read = [path for path in read if not (path.is_relative_to(root) or Path.home().is_relative_to(path))]
    homes = {name: Path(os.environ.get(name, Path.home() / folder)) for name, folder in _TOOLCHAINS.items()}
    homes = {name: folder for name, folder in homes.items() if os.path.isdir(folder)}  # noqa: PTH112 (never raises)
    modules = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    env = {name: str(folder) for name, folder in homes.items()} | {"PATH": moved(search), "PYTHONPATH": moved(modules)}
    if (root / ".venv").is_dir():  # `uv run` would otherwise install the copy into the user's environment
        env["UV_NO_SYNC"] = "1"
    return [*read, *homes.values()], env


def in_copy(text: str, root: Path, copy: Path) -> str:
    """A line or a variable's value, with each absolute path into the workspace turned into the copy's."""
    if copy.is_relative_to(root):
        return text
    start, end = r"(?:(?<![\w./])|(?<=-[IL]))", r"""(?=[/\s'":;,)]|$)"""
    return re.sub(start + re.escape(str(root)) + end, lambda _: str(copy), text)


def _installation(folder: Path) -> Iterator[Path]:
    yield folder
    if folder.name == "bin":
        whole = any(os.path.exists(folder.parent / name) for name in ("pyvenv.cfg", "conda-meta"))  # noqa: PTH110
        yield from [folder.parent] if whole else (folder.parent / n for n in ("lib", "lib64", "libexec", "include"))


def steps(line: str) -> list[list[str]]:
    """The words of each simple command in a line of shell. Raises `ValueError` if a quote is left open."""
    lexer = shlex.shlex(line.replace("\\\n", "").replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    found: list[list[str]] = [[]]
    for word in lexer:
        if re.fullmatch(r"[;&|()]+", word):
            found.append([])
        elif found[-1] or not re.match(r"\w+=", word):
            found[-1].append(word)
    return [words for words in found if words]


def members(path: Path) -> Iterator[Path]:
    """A file, or the files in a folder."""
    found = path.rglob("*") if path.is_dir() else [path]
    return (member for member in found if member.is_file() and "__pycache__" not in member.parts)


def fingerprints(entries: Iterable[str], root: Path, without: Sequence[Path] = ()) -> dict[str, str]:
    """A fingerprint for each path: of its content, or if that is large of its files' sizes, unless they are many."""
    fingerprints = {}
    for entry in entries:
        path = paths([entry], root)[0]
        counted = (member for member in members(path) if not any(map(member.is_relative_to, without)))
        sizes = {member: member.stat().st_size for member in islice(counted, FINGERPRINTED_FILES + 1)}
        if len(sizes) <= FINGERPRINTED_FILES:
            small = sum(sizes.values()) <= FINGERPRINTED_BYTES
            marks = {str(p.relative_to(path)): files.file_digest(p) if small else size for p, size in sizes.items()}
            fingerprints[entry] = files.digest(marks)
    return fingerprints
