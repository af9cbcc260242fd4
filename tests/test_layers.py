import ast
import re
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import hillstep

LAYERS = [
    *("__main__", "__init__", "cli", "api", "agents", "publish", "predict", "report", "loop", "tasks", "chemistry"),
    *(
        "sandbox",
        "launchers",
        "config",
        "settings",
        "provenance",
        "workspace",
        "git",
        "files",
        "opening",
        "code",
        "progress",
        "text",
        "errors",
    ),
]
PACKAGE = Path(hillstep.__file__).parent


def imports(path, top=PACKAGE.parent):
    package = ".".join(path.relative_to(top).parent.parts)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def upward(package):
    """A module that is not in the list raises ValueError: give it its place."""
    for path in package.rglob("*.py"):
        own = LAYERS.index(path.relative_to(package).parts[0].removesuffix(".py"))
        names = (name for name in imports(path, package.parent) if name.startswith("hillstep."))
        yield from ((path.name, name) for name in names if LAYERS.index(name.split(".")[1]) < own)


def test_imports_point_one_way():
    assert not list(upward(PACKAGE))


def test_an_upward_import_is_found_however_it_is_written(tmp_path):
    (folder := tmp_path / "hillstep" / "launchers").mkdir(parents=True)
    (folder / "a.py").write_text(
        "from . import b\nfrom .. import files, sandbox\nfrom ..loop.run import Run\nimport hillstep.cli"
    )
    assert [name for _, name in upward(folder.parent)] == ["hillstep.sandbox", "hillstep.loop.run.Run", "hillstep.cli"]


def check_circles(package):
    """Imports inside functions and those for types count too. Raises `CycleError`."""
    paths = {path.relative_to(package.parent).with_suffix(""): path for path in package.rglob("*.py")}
    modules = {".".join(name.parts).removesuffix(".__init__"): path for name, path in paths.items()}
    graph = {
        module: {name if name in modules else name.rpartition(".")[0] for name in imports(path, package.parent)}
        - {module}
        for module, path in modules.items()
    }
    TopologicalSorter(graph).prepare()


def test_no_modules_import_each_other_in_a_circle(tmp_path):
    check_circles(PACKAGE)
    (folder := tmp_path / "hillstep").mkdir()
    (folder / "a.py").write_text("from hillstep import b")
    (folder / "b.py").write_text("def later():\n    from hillstep.a import thing")
    with pytest.raises(CycleError):
        check_circles(folder)


@pytest.mark.parametrize("part", ["loop", "report", "agents", "predict"])
def test_the_core_names_no_task(part):
    tasks = {path.parent.name for path in PACKAGE.glob("tasks/*/__init__.py")} - {"supervised"}
    theirs = (
        rf"hillstep\.(tasks\.({'|'.join(tasks)})|chemistry)\b|\b(descriptors|tabular|gpt|pymatgen|matminer|torch)\b"
    )
    paths = list(PACKAGE.glob(f"{part}/**/*.py"))
    assert paths and {"descriptors", "gpt"} < tasks
    texts = {path: "\n".join([path.read_text("utf-8"), *imports(path)]) for path in paths}
    assert not {path: found[0] for path, text in texts.items() if (found := re.search(theirs, text, re.IGNORECASE))}


def test_the_package_and_its_api_import_no_heavy_library():
    code = "import sys, hillstep; hillstep.open; print({'numpy', 'pandas', 'sklearn', 'hydra'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
