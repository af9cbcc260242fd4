"""The names by which Python may import an idea's files, for when a copy of them is installed too."""

import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from hillstep.sandbox.shell import Imports


def imports(editable: Iterable[str], others: Iterable[str], tree: Path) -> Imports:
    """`editable` has the baseline's files and the trial's, so that one that was deleted is not found elsewhere."""
    editable = set(editable)
    packages = {PurePosixPath(name).parent for name in (*editable, *others) if name.endswith("/__init__.py")}
    tops = {top for name in editable if (top := _top(PurePosixPath(name), packages))}
    modules = {}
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
