"""The code that decides scores besides hillstep's own: the libraries, and the modules that a `_target_` names."""

import ast
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hillstep import files, workspace

LIBRARIES = {  # by the name to install: the name to import
    "numpy": "numpy",
    "scipy": "scipy",
    "pandas": "pandas",
    "scikit-learn": "sklearn",
    "pymatgen": "pymatgen",
    "pymatgen-core": "pymatgen",
    "matminer": "matminer",
    "torch": "torch",
    "tokenizers": "tokenizers",
}
_INSTALLED = {"site-packages", "dist-packages"}


@cache
def versions() -> dict[str, str]:
    """Of the copy of each library that `import` finds."""
    return {name: version for name, module in LIBRARIES.items() if (version := _version(name, module))}


def _version(name: str, module: str) -> str | None:
    """From the name of the installer's record beside the package, since importing takes seconds."""
    if not (places := _places(find_spec(module))):
        return None
    prefix = f"{name.replace('-', '_')}-"
    records = [each for each in _records(places[0].parent) if each.lower().startswith(prefix)]
    if len(records) == 1:
        return records[0][len(prefix) :]
    return getattr(import_module(module), "__version__", None)  # a checkout, or a folder installed into twice


@cache
def _records(folder: Path) -> list[str]:
    names = os.listdir(folder)  # noqa: PTH208 (far quicker)
    return [name.removesuffix(".dist-info") for name in names if name.endswith(".dist-info")]


def _places(spec: ModuleSpec | None) -> list[Path]:
    """A package's folders, or a module's file."""
    if spec is None:
        return []
    return list(map(Path, spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])))


def targets(settings: Mapping[str, Any]) -> list[str]:
    """What a block of settings, or several under dotted keys, plugs in."""
    return [str(value) for key, value in settings.items() if value and key.endswith(("_target_", "classifier"))]


def own_files(targets: Iterable[str], root: Path) -> list[Path]:
    """The workspace's source files that these targets are in, or that those import."""
    return [path for path in _sources(targets, root) if path.is_relative_to(root)]


def fingerprints(targets: Iterable[str], root: Path) -> dict[str, str]:
    """Of each of the user's source files behind these targets: in the workspace, or in a checkout on the path."""
    return {
        (path.relative_to(root) if path.is_relative_to(root) else path).as_posix(): files.file_digest(path)
        for path in _sources(targets, root)
    }


def _sources(targets: Iterable[str], root: Path) -> list[Path]:
    found: set[Path] = set()
    seen, waiting = {"hillstep", *LIBRARIES.values(), *sys.stdlib_module_names}, set(targets)
    while waiting:
        top = waiting.pop().replace(":", ".").partition(".")[0]
        if top.isidentifier() and top not in seen:
            seen.add(top)
            for path in workspace.own_module(top, root) or _checkout(top):
                found.add(path)
                waiting.update(_imports(path))
    return sorted(found)


def _checkout(module: str) -> list[Path]:
    """The source of a module that is on the path without being installed there, as after `pip install -e`."""
    library = Path(sysconfig.get_path("stdlib"))
    places = (place for place in _places(find_spec(module)) if _INSTALLED.isdisjoint(place.parts))
    places = (place for place in places if not place.is_relative_to(library))
    return [path for place in places for path in (place.rglob("*.py") if place.is_dir() else [place])]


def _imports(path: Path) -> Iterator[str]:
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):  # importing it will report the cause
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module
