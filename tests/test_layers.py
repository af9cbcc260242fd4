import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import hillstep

LAYERS = [
    *("__main__", "__init__", "cli", "api", "agents", "publish", "deliver", "report", "loop", "tasks", "chemistry"),
    *("sandbox", "launchers", "config", "settings", "provenance", "workspace", "git", "files", "text", "errors"),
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


def test_the_loop_and_the_report_know_no_task():
    tasks = tuple(f"hillstep.tasks.{path.parent.name}" for path in PACKAGE.glob("tasks/*/__init__.py"))
    paths = [*PACKAGE.glob("loop/**/*.py"), *PACKAGE.glob("report/**/*.py")]
    assert tasks and paths
    assert not [(path, name) for path in paths for name in imports(path) if name.startswith(tasks)]


def test_the_package_and_its_api_import_no_heavy_library():
    code = "import sys, hillstep; hillstep.open; print({'numpy', 'pandas', 'sklearn', 'hydra'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
