"""From a recipe to an `idea.py` that a person can go on editing."""

import textwrap
from collections.abc import Collection, Sequence

from hillstep.agents.builtin.descriptors.columns import Selection, by_block, selections
from hillstep.agents.builtin.descriptors.recipe import Recipe
from hillstep.agents.builtin.prose import WIDTH, quoted
from hillstep.chemistry.catalog import Block

TAB = "    "
DOCSTRING = '"""Descriptors of a composition. idea.md says why these; change the two together."""'
BLOCKS = "from hillstep.chemistry import blocks"
NUMPY = "import numpy as np"
FILTERS = {
    "only": """def only(columns, names):
    return {name: columns[name] for name in names}""",
    "without": """def without(columns, names):
    return {name: column for name, column in columns.items() if name not in names}""",
}
INHERITED = '''def inherited(compositions):
    """The columns of {module}.py: by name where each has its own, and otherwise by position."""
    table = {module}.featurize(compositions)
    if hasattr(table, "keys") and len(set(table.keys())) == len(table.keys()):
        columns = {{str(name): column for name, column in table.items()}}
    else:
        columns = {{f"column {{position}}": column for position, column in enumerate(np.asarray(table).T)}}
    return {{name: column for name, column in columns.items() if name {test}}}'''
TESTS = {"DROPPED": "not in DROPPED", "KEPT": "in KEPT"}


def code(recipe: Recipe) -> bytes:
    imports, constants, functions, body = [BLOCKS] if recipe.columns else [], [], [], []
    if recipe.module:
        imports = [NUMPY, *imports, f"import {recipe.module}"]
        if recipe.kept is None:
            constants.append(_list("DROPPED = ", sorted(recipe.dropped), ""))
        else:
            constants.append(
                [f"# The columns of {recipe.module}.py that are used.", *_list("KEPT = ", recipe.kept, "")]
            )
        functions.append(
            INHERITED.format(module=recipe.module, test=TESTS["DROPPED" if recipe.kept is None else "KEPT"])
        )
    for block, names in by_block(recipe.columns).items():
        calls, comment = selections(block, names), f"{TAB}# "
        if len(calls) > 1:
            constants.append(_table(block, calls))
        body += [
            "",
            *textwrap.wrap(f"{block.title}. {block.reason}", WIDTH, initial_indent=comment, subsequent_indent=comment),
        ]
        body += _statement(block, calls, names)
    functions += [text for name, text in FILTERS.items() if any(f"|= {name}(" in line for line in body)]
    featurize = [
        "def featurize(compositions):",
        '    """Named columns, with one finite number for each composition."""',
        f"    features = {'inherited(compositions)' if recipe.module else '{}'}",
        *body,
        "",
        "    return features",
    ]
    head = "\n\n".join([DOCSTRING, *imports, *map("\n".join, constants)])
    return ("\n\n\n".join([head, "\n".join(featurize), *functions]) + "\n").encode()


def _table(block: Block, calls: list[Selection]) -> list[str]:
    """A row for each call, with the longest option last. A block takes names as one string too."""
    lines = [f"{block.name.upper()} = [", f"{TAB}# {', '.join(reversed(calls[0]))}"]
    for call in calls:
        *others, last = (quoted(" ".join(values)) for values in reversed(call.values()))
        start = f"{TAB}({', '.join(others)}, "
        if len(line := f"{start}{last}),") <= WIDTH:
            lines.append(line)
        else:
            parts = textwrap.wrap(last[1:-1], WIDTH - len(start) - 4, break_on_hyphens=False, break_long_words=False)
            lines += [start + f' "\n{" " * len(start)}'.join(f'"{part}' for part in parts) + '"),']
    return [*lines, "]"]


def _statement(block: Block, calls: list[Selection], names: list[str]) -> list[str]:
    returned = dict.fromkeys(name for call in calls for name in block.columns(**call))
    surplus = [name for name in returned if name not in names]
    arguments: list[str | tuple[str, Sequence[str]]] = ["compositions"]
    if len(calls) > 1:
        lines, indent = [f"{TAB}for {', '.join(reversed(calls[0]))} in {block.name.upper()}:"], 2 * TAB
        arguments += calls[0]
    else:
        lines, indent = [], TAB
        arguments += [
            (f"{o.name}=", calls[0][o.name]) for o in block.options if set(calls[0][o.name]) != set(o.default)
        ]
    function = f"blocks.{block.name}"
    if not surplus:
        return lines + _call(f"{indent}features |= {function}", arguments, "")
    choice, named = ("only", names) if len(calls) == 1 and len(names) <= len(surplus) else ("without", surplus)
    call, listing = _call(indent + TAB + function, arguments, ","), _list(indent + TAB, named, ",")
    line = f"{indent}features |= {choice}({call[0].strip()} {listing[0].strip()[:-1]})"
    if len(call) == len(listing) == 1 and len(line) <= WIDTH:
        return [*lines, line]
    return [*lines, f"{indent}features |= {choice}(", *call, *listing, f"{indent})"]


def _call(start: str, arguments: Sequence[str | tuple[str, Sequence[str]]], end: str) -> list[str]:
    """An argument is an expression, or a keyword and its list of names."""
    flat = [each if isinstance(each, str) else each[0] + _flat(each[1]) for each in arguments]
    if len(line := f"{start}({', '.join(flat)}){end}") <= WIDTH:
        return [line]
    lines, indent = [f"{start}("], _indent(start)
    for each in arguments:
        lines += [f"{indent}{TAB}{each},"] if isinstance(each, str) else _list(indent + TAB + each[0], each[1], ",")
    return [*lines, f"{indent}){end}"]


def _list(start: str, names: Collection[str], end: str) -> list[str]:
    if len(line := f"{start}{_flat(names)}{end}") <= WIDTH:
        return [line]
    lines, indent = [f"{start}["], _indent(start)
    for position, name in enumerate(map(quoted, names)):
        if position and len(lines[-1]) + len(name) + 2 <= WIDTH:
            lines[-1] += f" {name},"
        else:
            lines.append(f"{indent}{TAB}{name},")
    return [*lines, f"{indent}]{end}"]


def _flat(names: Collection[str]) -> str:
    return f"[{', '.join(map(quoted, names))}]"


def _indent(line: str) -> str:
    return line.removesuffix(line.lstrip())
