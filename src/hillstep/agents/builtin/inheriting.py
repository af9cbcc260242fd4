"""Building on an idea that someone else wrote."""

import re

from hillstep.loop.idea import NOTES, Files


def helpers_of(files: Files) -> dict[str, bytes]:
    return {name: content for name, content in files.items() if name not in ("idea.py", NOTES)}


def set_aside(files: Files, trial: int) -> tuple[str, Files]:
    """Moves idea.py to a module of its own. Returns that module's name, and every file but idea.py and idea.md."""
    helpers, module = helpers_of(files), f"trial_{trial}"
    while any(name.startswith((f"{module}.", f"{module}/")) for name in helpers):
        module += "_"
    moved = helpers | {f"{module}.py": files["idea.py"]}
    return module, {name: _redirected(name, code, module) for name, code in moved.items()}


def without_module(helpers: Files, module: str) -> Files:
    """Once none of its columns is left. It stays if another file may import it."""
    rest = {name: content for name, content in helpers.items() if name != f"{module}.py"}
    return helpers if any(module.encode() in content for content in rest.values()) else rest


def _redirected(name: str, code: bytes, module: str) -> bytes:
    """A helper that imports the idea must find the same names there as before."""
    if not name.endswith(".py"):
        return code
    code = re.sub(rb"(?m)^(\s*(?:from|import) )idea(?= import\b| as\b)", rb"\1" + module.encode(), code)
    return re.sub(rb"(?m)^(\s*import )idea\b", rb"\1" + module.encode() + b" as idea", code)
