import ast
import subprocess
import sys
from pathlib import Path

import hillstep

LAYERS = ["__main__", "__init__", "cli", "api", "agents", "publish", "deliver", "report", "loop", "tasks", "chemistry"]
PACKAGE = Path(hillstep.__file__).parent


def imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def depth(name):
    """What is not in the list lies below it."""
    return LAYERS.index(name) if name in LAYERS else len(LAYERS)


def test_imports_point_one_way():
    upward = [
        (path, name)
        for path in PACKAGE.rglob("*.py")
        for name in imports(path)
        if name.startswith("hillstep.")
        and depth(name.split(".")[1]) < depth(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))
    ]
    assert not upward


def test_the_loop_and_the_report_know_no_task():
    tasks = tuple(f"hillstep.tasks.{path.parent.name}" for path in PACKAGE.glob("tasks/*/__init__.py"))
    paths = [*PACKAGE.glob("loop/**/*.py"), *PACKAGE.glob("report/**/*.py")]
    assert tasks and paths
    assert not [(path, name) for path in paths for name in imports(path) if name.startswith(tasks)]


def test_the_package_and_its_api_import_no_heavy_library():
    code = "import sys, hillstep; hillstep.open; print({'numpy', 'pandas', 'sklearn', 'hydra'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
