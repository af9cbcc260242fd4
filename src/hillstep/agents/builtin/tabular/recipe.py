"""An idea as lines that each add a column: from idea.py without running it, and back."""

import ast
import textwrap
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from hillstep.agents.builtin.inheriting import helpers_of, set_aside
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

    def changed(self, add: Sequence[Formula], remove: Collection[str]) -> "Recipe":
        kept = {name: code for name, code in self.added.items() if name not in remove}
        dropped = sorted({*self.dropped, *remove} - (self.added.keys() - set(self.dropped)))
        return replace(self, added=kept | {each.name: each.code for each in add}, dropped=tuple(dropped))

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
    if recipe.dropped:
        start += '.drop(columns=DROPPED, errors="ignore")'
        head.append("DROPPED = [\n" + textwrap.indent("".join(f"{quoted(n)},\n" for n in recipe.dropped), "    ") + "]")
    lines = ["def featurize(rows, train):", f"    features = {start}"]
    for name, expression in recipe.added.items():
        line = f"    features[{quoted(name)}] = {expression}"
        lines.append(line if len(line) <= WIDTH else f"    features[{quoted(name)}] = (\n        {expression}\n    )")
    parts = ["\n\n".join(filter(None, head)), "\n".join([*lines, "    return features"])]
    return ("\n\n\n".join(parts + ([INHERITED.format(module=recipe.module)] if recipe.module else [])) + "\n").encode()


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
    dropped: tuple[str, ...] = ()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Assign([ast.Subscript(ast.Name("features"), ast.Constant(str(name)))], value):
                if any(isinstance(part, ast.Name) and part.id == "features" for part in ast.walk(value)):
                    raise ValueError  # pruning one line could break another
                added[name] = ast.get_source_segment(source, value) or ""
            case ast.Assign([ast.Name("DROPPED")], value):
                dropped = tuple(ast.literal_eval(value))
            case ast.Import([ast.alias(name, None)]):
                module = name
    if not all(isinstance(name, str) for name in dropped):
        raise ValueError
    return Recipe(added, dropped, module)
