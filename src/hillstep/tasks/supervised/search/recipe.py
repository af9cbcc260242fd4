"""An idea as a set of columns, which a search can read from its code, change, and write again."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from hillstep.code import normal
from hillstep.tasks.supervised.scoring.idea_model import FUNCTION, MODEL_FILE, definition

Files = Mapping[str, bytes]  # by path within the idea's folder, without idea.md
WIDTH = 120
TAB = "    "
# For ideas that return numbers: how the code of someone else's is built on, and the tests that go with each constant.
INHERITED = '''def inherited({rows}):
    """The columns of {module}.py: by name where each has its own, and otherwise by position."""
    table = {module}.featurize({rows})
    if hasattr(table, "keys") and len(set(table.keys())) == len(table.keys()):
        columns = {{str(name): column for name, column in table.items()}}
    else:
        columns = {{f"column {{position}}": column for position, column in enumerate(np.asarray(table).T)}}
    return {{name: column for name, column in columns.items() if name {test}}}'''
TESTS = {"DROPPED": "not in DROPPED", "KEPT": "in KEPT"}


@dataclass(frozen=True)
class Recipe:
    added: dict[str, str] = field(default_factory=dict)  # the search's own columns, each with its code if it needs any
    dropped: frozenset[str] = frozenset()  # those of the other columns that are left out
    module: str | None = None  # holds someone else's `featurize`, whose columns come first
    helpers: Files = field(default_factory=dict)  # every file but idea.py
    kept: tuple[str, ...] | None = None  # in place of `dropped`: the only other columns that are used

    def changed(self, add: Mapping[str, str], remove: Collection[str]) -> "Recipe":
        added = {name: code for name, code in self.added.items() if name not in remove} | dict(add)
        if self.kept is not None:
            return replace(self, added=added, kept=tuple(name for name in self.kept if name not in remove))
        return replace(self, added=added, dropped=self.dropped | (set(remove) - self.added.keys()))

    def only(self, names: Sequence[str]) -> "Recipe":
        """With these of its columns, and no other. The module stays if it is needed, or if a helper may import it."""
        added = {name: code for name, code in self.added.items() if name in names}
        kept = tuple(name for name in names if name not in added)
        if kept or not self.module:
            return Recipe(added, frozenset(), self.module, self.helpers, kept)
        rest = {name: content for name, content in self.helpers.items() if name != f"{self.module}.py"}
        needed = any(self.module.encode() in content for content in rest.values())
        return Recipe(added, helpers=self.helpers if needed else rest, kept=())

    @property
    def listing(self) -> str:
        """The name of the constant that chooses among the other columns."""
        return "DROPPED" if self.kept is None else "KEPT"

    def constant(self, source: str) -> list[str]:
        if self.kept is None:
            return literal("DROPPED = ", sorted(self.dropped))
        return [f"# The columns of {source} that are used.", *literal("KEPT = ", self.kept)]


def helpers_of(files: Files) -> dict[str, bytes]:
    return {name: content for name, content in files.items() if name not in ("idea.py", "idea.md")}


def set_aside(files: Files, trial: int) -> Recipe:
    """Moves idea.py to a module of its own, to be built on."""
    helpers, module = helpers_of(files), f"trial_{trial}"
    while any(name.startswith((f"{module}.", f"{module}/")) for name in helpers):
        module += "_"
    moved = helpers | {f"{module}.py": files["idea.py"]}
    if definition(files["idea.py"]):  # so that its model goes with whatever is built on it
        moved[MODEL_FILE] = moved.get(MODEL_FILE, b"") + f"\nfrom {module} import {FUNCTION}\n".encode()
    return Recipe(module=module, helpers={name: _redirected(name, code, module) for name, code in moved.items()})


def _redirected(name: str, code: bytes, module: str) -> bytes:
    """A helper that imports the idea must find the same names there as before."""
    if not name.endswith(".py"):
        return code
    code = re.sub(rb"(?m)^(\s*(?:from|import) )idea(?= import\b| as\b)", rb"\1" + module.encode(), code)
    return re.sub(rb"(?m)^(\s*import )idea\b", rb"\1" + module.encode() + b" as idea", code)


def assignments(added: Mapping[str, str]) -> list[str]:
    """The body of a `featurize` that has a line for each column."""
    lines = ((f"{TAB}features[{quoted(name)}] = ", code) for name, code in added.items())
    return [start + (code if len(start + code) <= WIDTH else f"(\n{2 * TAB}{code}\n{TAB})") for start, code in lines]


def read_assignments(files: Files, trial: int, write: Callable[[Recipe], bytes], empty: bytes = b"") -> Recipe:
    """Code that `write` could have written, or the `empty` idea, becomes its lines. Any other is set aside."""
    source = files["idea.py"]
    with suppress(ValueError, TypeError, SyntaxError), warnings.catch_warnings(action="ignore"):
        recipe = _parse(source.decode("utf-8-sig"))
        if normal("idea.py", source) in (normal("idea.py", each) for each in (write(recipe), empty)):
            return replace(recipe, helpers=helpers_of(files))
    return set_aside(files, trial)


def _parse(source: str) -> Recipe:
    added, module = {}, None
    lists: dict[str, tuple[str, ...]] = {}
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Assign([ast.Subscript(ast.Name("features"), ast.Constant(str(name)))], value):
                if any(isinstance(part, ast.Name) and part.id == "features" for part in ast.walk(value)):
                    raise ValueError  # pruning one line could break another
                added[name] = ast.get_source_segment(source, value) or ""
            case ast.Assign([ast.Name("DROPPED" | "KEPT" as listing)], value):
                lists[listing] = tuple(ast.literal_eval(value))
            case ast.Import([ast.alias(name, None)]) if name != "re":
                module = name
    if not all(isinstance(name, str) for names in lists.values() for name in names):
        raise ValueError
    return Recipe(added, frozenset(lists.get("DROPPED", ())), module, kept=lists.get("KEPT"))


def quoted(name: str) -> str:
    return json.dumps(name) if name.isascii() else repr(name)


def literal(start: str, names: Collection[str], end: str = "") -> list[str]:
    """A list of names as lines of code."""
    if len(line := f"{start}[{', '.join(map(quoted, names))}]{end}") <= WIDTH:
        return [line]
    lines, indent = [f"{start}["], start.removesuffix(start.lstrip())
    for position, name in enumerate(map(quoted, names)):
        if position and len(lines[-1]) + len(name) + 2 <= WIDTH:
            lines[-1] += f" {name},"
        else:
            lines.append(f"{indent}{TAB}{name},")
    return [*lines, f"{indent}]{end}"]
