"""An idea as lines that each add a column: from idea.py without running it, and back."""

import ast
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from hillstep.agents.builtin.inheriting import helpers_of, set_aside, without_module
from hillstep.agents.builtin.prose import WIDTH, quoted
from hillstep.agents.builtin.tabular.formulas import Formula
from hillstep.loop.idea import Files, code_digest

DOCSTRING = '"""Features of a row. idea.md says why these; change the two together."""'
IMPORTS = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "blocks": "from hillstep.tasks.tabular import blocks",
}
RAW = b"def featurize(rows, train):\n    return rows"
INHERITED = '''def inherited(rows, train):
    """The columns of {module}.py, under the names that hillstep knows them by."""
    return blocks.as_frame({module}.featurize(rows.copy(), train.copy()), rows)'''


@dataclass(frozen=True)
class Recipe:
    added: dict[str, str] = field(default_factory=dict)  # name -> an expression in `rows` and `train`
    dropped: tuple[str, ...] = ()  # from `rows`, or from what the module returns
    module: str | None = None  # holds someone else's `featurize`, which takes the place of `rows`
    helpers: Files = field(default_factory=dict)  # every file but idea.py and idea.md
    kept: tuple[str, ...] | None = None  # in place of `dropped`: the only ones of those columns that are used

    def changed(self, add: Sequence[Formula], remove: Collection[str]) -> "Recipe":
        added = {name: code for name, code in self.added.items() if name not in remove}
        added |= {each.name: each.code for each in add}
        if self.kept is not None:
            return replace(self, added=added, kept=tuple(name for name in self.kept if name not in remove))
        dropped = sorted({*self.dropped, *remove} - (self.added.keys() - set(self.dropped)))
        return replace(self, added=added, dropped=tuple(dropped))

    def only(self, names: Sequence[str]) -> "Recipe":
        """With these of its columns, and no other."""
        added = {name: code for name, code in self.added.items() if name in names}
        kept = tuple(name for name in names if name not in added)
        if self.module and not kept:
            return Recipe(added, helpers=without_module(self.helpers, self.module), kept=())
        return Recipe(added, (), self.module, self.helpers, kept)

    @property
    def modules(self) -> list[str]:
        """Those of `IMPORTS` that the code needs."""
        nodes = (node for code in self.added.values() for node in ast.walk(ast.parse(f"({code})")))
        used = {node.id for node in nodes if isinstance(node, ast.Name)} | ({"blocks"} if self.module else set())
        return [name for name in IMPORTS if name in used]


def code(recipe: Recipe) -> bytes:
    imports = [IMPORTS[name] for name in recipe.modules] + ([f"import {recipe.module}"] if recipe.module else [])
    start = "inherited(rows, train)" if recipe.module else "rows" if recipe.dropped else "rows.copy()"
    head = [DOCSTRING, "\n".join(imports)]
    if recipe.kept is not None:
        start = start.removesuffix(".copy()") + ".filter(KEPT)"
        source = f"{recipe.module}.py" if recipe.module else "`rows`"
        head.append(f"# The columns of {source} that are used.\n{_constant('KEPT', recipe.kept)}")
    elif recipe.dropped:
        start += '.drop(columns=DROPPED, errors="ignore")'
        head.append(_constant("DROPPED", recipe.dropped))
    lines = ["def featurize(rows, train):", f"    features = {start}"]
    for name, expression in recipe.added.items():
        line = f"    features[{quoted(name)}] = {expression}"
        lines.append(line if len(line) <= WIDTH else f"    features[{quoted(name)}] = (\n        {expression}\n    )")
    parts = ["\n\n".join(filter(None, head)), "\n".join([*lines, "    return features"])]
    return ("\n\n\n".join(parts + ([INHERITED.format(module=recipe.module)] if recipe.module else [])) + "\n").encode()


def _constant(name: str, columns: Sequence[str]) -> str:
    lines = "".join(f"\n    {quoted(column)}," for column in columns)
    return f"{name} = [{lines}\n]" if columns else f"{name} = []"


def read(files: Files, trial: int) -> Recipe:
    """Code of the form that `code` writes becomes its lines. Any other moves to a module of its own, to be built on."""
    source = files["idea.py"]
    with suppress(ValueError, TypeError, SyntaxError), warnings.catch_warnings(action="ignore"):
        recipe = _parse(source.decode("utf-8-sig"))
        if code_digest({"idea.py": source}) in (code_digest({"idea.py": each}) for each in (code(recipe), RAW)):
            return replace(recipe, helpers=helpers_of(files))
    module, helpers = set_aside(files, trial)
    return Recipe(module=module, helpers=helpers)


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
            case ast.Import([ast.alias(name, None)]):
                module = name
    if not all(isinstance(name, str) for names in lists.values() for name in names):
        raise ValueError
    return Recipe(added, lists.get("DROPPED", ()), module, kept=lists.get("KEPT"))
