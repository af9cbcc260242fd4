"""The code that decides scores besides hillstep's own: the libraries, and the modules that a `_target_` names."""

import ast
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hillstep import files, workspace

ESTIMATORS = ("scikit-learn", "lightgbm", "xgboost", "catboost")  # known by their versions, and not by their files
OWN_METRIC = "autoresearch.metric"  # names a function if it has a dot
_MODULES = {"scikit-learn": "sklearn"}  # any other is imported by the start of its name
_INSTALLED = {"site-packages", "dist-packages"}
_loaded: dict[str, object] = {}  # the user's modules as this process last imported them


def versions(libraries: Iterable[str]) -> dict[str, str]:
    """Of the copy of each that `import` finds."""
    return {name: version for name in libraries if (version := _version(name, _module(name)))}


def _module(library: str) -> str:
    return _MODULES.get(library, library.partition("-")[0])


def _version(name: str, module: str) -> str | None:
    """From the name of the installer's record beside the package, since importing takes seconds."""
    if not (places := _places(find_spec(module))):
        return None
    prefix = f"{name.replace('-', '_')}-"
    folder = places[0].parent
    records = [each for each in _records(folder, folder.stat().st_mtime_ns) if each.lower().startswith(prefix)]
    if len(records) == 1:
        return records[0][len(prefix) :]
    return getattr(import_module(module), "__version__", None)  # a checkout, or a folder installed into twice


@cache
def _records(folder: Path, changed: int) -> list[str]:
    names = os.listdir(folder)  # noqa: PTH208 (far quicker)
    return [name.removesuffix(".dist-info") for name in names if name.endswith(".dist-info")]


def _places(spec: ModuleSpec | None) -> list[Path]:
    """A package's folders, or a module's file."""
    if spec is None:
        return []
    return list(map(Path, spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])))


def targets(settings: Mapping[str, Any]) -> list[str]:
    """What a block of settings, or several under dotted keys, plugs in."""
    found = []
    for key, value in settings.items():
        if isinstance(value, Mapping | list):
            found += targets(value if isinstance(value, Mapping) else {str(at): each for at, each in enumerate(value)})
        elif value and (key.endswith(("_target_", "classifier")) or (key == OWN_METRIC and "." in str(value))):
            found.append(str(value))
    return found


def own_files(targets: Iterable[str], root: Path) -> list[Path]:
    """The workspace's source files that these targets are in, or that those import."""
    return sorted(path for top in _sources(targets, root) for path in workspace.own_module(top, root))


def fingerprints(targets: Iterable[str], root: Path) -> dict[str, str]:
    """Of the user's code behind these targets: each file in the workspace, and each package that lies elsewhere."""
    marks: dict[str, str] = {}
    for top, paths in _sources(targets, root).items():
        if workspace.own_module(top, root):
            marks |= {path.relative_to(root).as_posix(): files.file_digest(path) for path in paths}
        else:
            marks[f"the package {top}"] = files.digest(list(map(files.file_digest, paths)))
    return marks


def locate(target: object, root: Path) -> Any:
    """As `workspace.locate`. A process that lasts, as a notebook does, gets the code as it now stands on the disk."""
    sources = _sources([str(target)], root)
    marks = {top: [(path, files.file_digest(path)) for path in paths] for top, paths in sources.items()}
    if any(_loaded.get(top, mark) != mark for top, mark in marks.items()):
        for name in [name for name in sys.modules if name.partition(".")[0] in marks]:
            del sys.modules[name]
        invalidate_caches()
    _loaded.update(marks)
    return workspace.locate(target, root)


def _sources(targets: Iterable[str], root: Path) -> dict[str, list[Path]]:
    """By top-level module. An installed package counts if a target names it, and then what it imports does not."""
    found, named = {}, set(map(_top, targets))
    seen, waiting = {"hillstep", *map(_module, ESTIMATORS), *sys.stdlib_module_names}, set(named)
    while waiting:
        if not (top := waiting.pop()).isidentifier() or top in seen:
            continue
        seen.add(top)
        places = workspace.own_module(top, root) or _places(find_spec(top))
        installed = any(_INSTALLED & {*place.parts} for place in places)
        if places and (top in named or not installed):
            found[top] = sorted(path for each in places for path in (each.rglob("*.py") if each.is_dir() else [each]))
            waiting.update(_top(name) for path in found[top] if not installed for name in _imports(path))
    return dict(sorted(found.items()))


def _top(name: str) -> str:
    return name.replace(":", ".").partition(".")[0]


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
