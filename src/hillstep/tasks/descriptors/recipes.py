"""Between a set of the blocks' columns and an `idea.py` that calls the blocks, in both directions."""

import ast
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from hillstep.chemistry.catalog import CATALOG, Block
from hillstep.errors import UserError
from hillstep.tasks.supervised.search.recipe import (
    INHERITED,
    TAB,
    TESTS,
    WIDTH,
    Files,
    Recipe,
    assignments,
    helpers_of,
    literal,
    quoted,
    set_aside,
)

Selection = dict[str, tuple[str, ...]]  # a block's keyword arguments
DOCSTRING = '"""Descriptors of a composition. idea.md says why these; change the two together."""'
BLOCKS = "from hillstep.chemistry import blocks"
NUMPY = "import numpy as np"
FILTERS = {
    "only": """def only(columns, names):
    return {name: columns[name] for name in names}""",
    "without": """def without(columns, names):
    return {name: column for name, column in columns.items() if name not in names}""",
}


@dataclass(frozen=True)
class Call:
    block: Block
    values: tuple[str | None, ...]  # for each option, the value that asks for the column; None if any value does


@cache
def origins() -> dict[str, Call]:
    """By the column's name, in the catalog's order."""
    found: dict[str, Call] = {}
    for block in CATALOG:
        everything = {option.name: option.values for option in block.options}
        askers: list[dict[str, str | None]] = [{} for _ in block.options]
        for option, asker in zip(block.options, askers, strict=True):
            for value in option.values:
                for name in block.columns(**everything | {option.name: (value,)}):
                    asker[name] = None if name in asker else value
        found |= {name: Call(block, tuple(asker[name] for asker in askers)) for name in block.columns(**everything)}
    return found


def by_block(names: Collection[str]) -> dict[Block, list[str]]:
    """The catalog's columns among these, in its order."""
    wanted, groups = set(names), defaultdict(list)
    for name, origin in origins().items():
        if name in wanted:
            groups[origin.block].append(name)
    return dict(groups)


def selections(block: Block, names: list[str]) -> list[Selection]:
    """A few calls of the block that return these columns, and no other that its options can leave out."""
    asked = dict.fromkeys(origins()[name].values for name in names)
    boxes: list[tuple[tuple[str, ...], ...]] = [
        tuple((str(value),) for value in values) for values in asked if None not in values
    ]
    for axis in range(len(block.options)):
        boxes = _merged(boxes, axis)
    boxes = sorted(boxes, key=lambda box: box[::-1]) or [tuple(option.default for option in block.options)]
    return [{option.name: values for option, values in zip(block.options, box, strict=True)} for box in boxes]


def _merged(boxes: Iterable[tuple[tuple[str, ...], ...]], axis: int) -> list[tuple[tuple[str, ...], ...]]:
    """Joins the selections that differ in one option alone."""
    joined: dict[tuple[tuple[str, ...], ...], list[str]] = defaultdict(list)
    for box in boxes:
        joined[box[:axis] + box[axis + 1 :]] += box[axis]
    return [(*rest[:axis], tuple(sorted(values)), *rest[axis:]) for rest, values in joined.items()]


def code(recipe: Recipe) -> bytes:
    formulas = {name: line for name, line in recipe.added.items() if line}
    imports = [NUMPY] * bool(formulas or recipe.module) + [BLOCKS] * (len(recipe.added) > len(formulas))
    constants, functions, body = [], [], []
    if recipe.module:
        imports.append(f"import {recipe.module}")
        constants.append(recipe.constant(f"{recipe.module}.py"))
        functions.append(INHERITED.format(rows="compositions", module=recipe.module, test=TESTS[recipe.listing]))
    for block, names in by_block(recipe.added.keys() - formulas.keys()).items():
        calls, comment = selections(block, names), f"{TAB}# "
        if len(calls) > 1:
            constants.append(_table(block, calls))
        body += [
            "",
            *textwrap.wrap(f"{block.title}. {block.reason}", WIDTH, initial_indent=comment, subsequent_indent=comment),
        ]
        body += _statement(block, calls, names)
    body += ["", f"{TAB}# Formulas. Where one is undefined, it is 0.", *assignments(formulas)] if formulas else []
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
    call, listing = _call(indent + TAB + function, arguments, ","), literal(indent + TAB, named, ",")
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
        lines += [f"{indent}{TAB}{each},"] if isinstance(each, str) else literal(indent + TAB + each[0], each[1], ",")
    return [*lines, f"{indent}){end}"]


def _flat(names: Collection[str]) -> str:
    return f"[{', '.join(map(quoted, names))}]"


def _indent(line: str) -> str:
    return line.removesuffix(line.lstrip())


def read(files: Files, trial: int) -> Recipe:
    """Code that only calls blocks becomes its columns. Any other moves to a module of its own, to be built on."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return replace(_Reader(files["idea.py"].decode("utf-8-sig")).read(), helpers=helpers_of(files))
    except (ValueError, TypeError, KeyError, SyntaxError, UserError):
        return set_aside(files, trial)


def _dump(code: str) -> str:
    return ast.dump(ast.parse(code).body[0])


class _Reader:
    """Follows constants, calls of blocks, `|` and what `code` writes. Raises at anything else."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.constants: dict[str, Any] = {}
        self.variables: dict[str, frozenset[str]] = {}
        self.module: str | None = None
        self.formulas: dict[str, str] = {}
        self.inherits = False
        self.listing = "DROPPED"  # the constant that chooses among the module's columns

    def read(self) -> Recipe:
        body: list[ast.stmt] = []
        for node in ast.parse(self.source).body:
            match node:
                case ast.Assign([ast.Name(name)], value):
                    self.constants[name] = ast.literal_eval(value)
                case ast.Import([ast.alias(name, None)]) if self.module is None:
                    self.module = name
                case ast.FunctionDef("featurize", arguments, body, []) if ast.unparse(arguments) == "compositions":
                    pass
                case ast.Expr(ast.Constant()):
                    pass
                case ast.FunctionDef("inherited"):
                    forms = {
                        _dump(INHERITED.format(rows="compositions", module=self.module or "module", test=test)): listing
                        for listing, test in TESTS.items()
                    }
                    self.listing = forms[ast.dump(node)]
                case _:
                    if ast.dump(node) not in map(_dump, (BLOCKS, NUMPY, *FILTERS.values())):
                        raise ValueError
        added = dict.fromkeys(sorted(self.returned(body)), "")
        added |= {name: line for name, line in self.formulas.items() if name in added}
        if bool(self.module) != self.inherits or (self.inherits and ast.unparse(body[-1]) != "return features"):
            raise ValueError
        listed = self.names(ast.Name(self.listing)) if self.inherits else []
        if self.listing == "KEPT":
            return Recipe(added, module=self.module, kept=tuple(listed))
        return Recipe(added, frozenset(listed), self.module)

    def returned(self, body: list[ast.stmt]) -> frozenset[str]:
        match body:
            case [*statements, ast.Return(ast.expr() as value)]:
                self.follow(statements)
                return self.columns(value)
        raise ValueError

    def follow(self, statements: list[ast.stmt]) -> None:
        for node in statements:
            match node:
                case ast.Assign([ast.Name("features")], ast.Call(ast.Name("inherited"), [ast.Name("compositions")])):
                    self.inherits, self.variables = True, {"features": frozenset()}
                case ast.Assign([ast.Name(name)], value) if not (self.inherits or isinstance(value, ast.Name)):
                    self.variables[name] = self.columns(value)
                case ast.Assign([ast.Subscript(ast.Name("features"), ast.Constant(str(name)))], value) if {
                    part.id for part in ast.walk(value) if isinstance(part, ast.Name)
                } == {"np", "compositions"} and name not in origins():
                    self.formulas[name] = ast.get_source_segment(self.source, value) or ""
                    self.variables["features"] |= {name}
                case ast.AugAssign(ast.Name(name), ast.BitOr(), value):
                    self.variables[name] |= self.columns(value)
                case ast.For(ast.Tuple(targets), ast.Name(table), body, []):
                    for row in self.constants[table]:
                        self.constants |= dict(zip(map(ast.unparse, targets), row, strict=True))
                        self.follow(body)
                case ast.Expr(ast.Constant()):
                    pass
                case _:
                    raise ValueError

    def columns(self, node: ast.expr) -> frozenset[str]:
        match node:
            case ast.Dict([], []):
                return frozenset()
            case ast.Name(name) if not self.inherits or name == "features":
                return self.variables[name]
            case ast.BinOp(left, ast.BitOr(), right):
                return self.columns(left) | self.columns(right)
            case ast.Call(ast.Name("only" | "without" as name), [ast.Call() as call, names], []):
                columns, named = self.columns(call), frozenset(self.names(names))
                return columns & named if name == "only" else columns - named
            case ast.Call(ast.Attribute(ast.Name("blocks"), name), [ast.Name("compositions"), *arguments], keywords):
                block = {block.name: block for block in CATALOG}[name]
                given = {option.name: value for option, value in zip(block.options, arguments, strict=False)}
                given |= {str(keyword.arg): keyword.value for keyword in keywords}
                found = frozenset(block.columns(**{name: self.names(value) for name, value in given.items()}))
                if found <= origins().keys():
                    return found
        raise ValueError

    def names(self, node: ast.expr) -> list[str]:
        value = self.constants[node.id] if isinstance(node, ast.Name) else ast.literal_eval(node)
        if not isinstance(value, str | list | tuple):  # a mapping gives properties of the author's own
            raise ValueError
        return value.split() if isinstance(value, str) else list(value)
