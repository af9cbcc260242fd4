"""That a command runs the trial's files: by which names Python imports them, and whether they were read at all."""

import os
import re
import tempfile
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from hillstep.errors import UserError
from hillstep.sandbox.shell import Imports

_CODE = (
    ".py .pyx .c .h .cc .cpp .cxx .hpp .cu .f .f90 .cs .go .java .kt .scala .swift .rs .zig .hs .ml .js .mjs .cjs .jsx "
    ".ts .tsx .sh .bash .rb .pl .php .lua .r .jl"
)
_NONSENSE = b") not valid in any language (\n"


def recorded(folder: Path) -> bool:
    """Whether this file system notes when a file is read. One that is mounted with `noatime` does not."""
    with tempfile.NamedTemporaryFile(dir=folder) as file:
        (probe := Path(file.name)).write_bytes(b".")
        forget(folder, [probe.name])
        probe.read_bytes()
        return bool(since(folder, [probe.name]))


def forget(copy: Path, names: Iterable[str]) -> None:
    for name in names:
        os.utime(copy / name, ns=(0, (copy / name).stat().st_mtime_ns))


def since(copy: Path, names: Iterable[str]) -> set[str]:
    """Those that were read, replaced or removed since `forget`."""
    return {name for name in names if not (copy / name).is_file() or (copy / name).stat().st_atime_ns}


def spoil(copy: Path, names: Iterable[str]) -> None:
    for path in (copy / name for name in names):
        size, mode = path.stat().st_size, path.stat().st_mode
        path.unlink()
        path.write_bytes(_NONSENSE * (1 + (size == len(_NONSENSE))))
        path.chmod(mode)


def code(names: Iterable[str]) -> set[str]:
    return {name for name in names if PurePosixPath(name.lower()).suffix in _CODE.split()}


def refusal(subject: str, names: Iterable[str]) -> UserError:
    first, *others = sorted(names)
    return UserError(
        f"{subject[0].upper()}{subject[1:]} does not notice {first}{' or the other editable files' * bool(others)}: "
        "it works just as well with nonsense in their place, so it would not be judging the ideas. It must use the "
        "files below its working directory, which is a copy of the workspace. If it runs a program that was built or "
        "installed earlier, build that in command.setup and run it by a relative path. If it imports an installed "
        "Python package, start it with PYTHONPATH set to the folder that holds the package (`PYTHONPATH=src python "
        "...`), and without -I or -E. Then run `hillstep new`."
    )


def imports(editable: Iterable[str], others: Iterable[str], tree: Path) -> Imports:
    """`editable` has the baseline's files and the trial's, so that one that was deleted is not found elsewhere."""
    editable = set(editable)
    packages = {PurePosixPath(name).parent for name in (*editable, *others) if name.endswith("/__init__.py")}
    tops = {top for name in editable if (top := _top(PurePosixPath(name), packages))}
    modules: dict[str, str] = {}
    for top in sorted(tops, key=lambda top: (top in packages, -len(top.parts), top)):  # the last of a name counts
        parts = top.with_suffix("").parts
        modules |= {".".join(parts[start:]): str(top) for start in range(len(parts))}
    folders = {folder for top in tops for folder in top.parents}
    projects = {name for folder in folders if (name := _project(tree / folder / "pyproject.toml"))}
    return Imports(modules, sorted(projects))


def _top(path: PurePosixPath, packages: set[PurePosixPath]) -> PurePosixPath | None:
    """The outermost package that holds a file, or else the file if it is a module."""
    return next((folder for folder in reversed(path.parents) if folder in packages), None) or (
        path if path.suffix == ".py" else None
    )


def _project(path: Path) -> str | None:
    """Its name, as a .dist-info folder spells it."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        settings = tomllib.loads(path.read_text("utf-8"))
        return re.sub(r"[-_.]+", "_", (settings.get("project") or settings["tool"]["poetry"])["name"]).lower()
    return None
