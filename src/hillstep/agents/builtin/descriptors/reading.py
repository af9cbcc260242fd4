"""From an idea's code to its recipe, without running it."""

import ast
import warnings
from dataclasses import replace
from typing import Any

from hillstep.agents.builtin.descriptors import writing
from hillstep.agents.builtin.descriptors.columns import origins
from hillstep.agents.builtin.descriptors.recipe import Recipe
from hillstep.agents.builtin.inheriting import helpers_of, set_aside
from hillstep.chemistry.catalog import CATALOG
from hillstep.errors import UserError
from hillstep.loop.idea import Files


def read(files: Files, trial: int) -> Recipe:
    """Code that only calls blocks becomes its columns. Any other moves to a module of its own, to be built on."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return replace(_Reader().read(ast.parse(files["idea.py"])), helpers=helpers_of(files))
    except (ValueError, TypeError, KeyError, SyntaxError, UserError):
        module, helpers = set_aside(files, trial)
    return Recipe(module=module, helpers=helpers)


def _dump(code: str) -> str:
    return ast.dump(ast.parse(code).body[0])


class _Reader:
    """Follows constants, calls of blocks, `|` and what `writing` writes. Raises at anything else."""

    def __init__(self) -> None:
        self.constants: dict[str, Any] = {}
        self.variables: dict[str, frozenset[str]] = {}
        self.module: str | None = None
        self.inherits = False
        self.listing = "DROPPED"  # the constant that chooses among the module's columns

    def read(self, tree: ast.Module) -> Recipe:
        body: list[ast.stmt] = []
        for node in tree.body:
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
                        _dump(writing.INHERITED.format(module=self.module or "module", test=test)): listing
                        for listing, test in writing.TESTS.items()
                    }
                    self.listing = forms[ast.dump(node)]
                case _:
                    if ast.dump(node) not in map(_dump, (writing.BLOCKS, writing.NUMPY, *writing.FILTERS.values())):
                        raise ValueError
        columns = self.returned(body)
        if bool(self.module) != self.inherits or (self.inherits and ast.unparse(body[-1]) != "return features"):
            raise ValueError
        listed = self.names(ast.Name(self.listing)) if self.inherits else []
        if self.listing == "KEPT":
            return Recipe(columns, self.module, kept=tuple(listed))
        return Recipe(columns, self.module, frozenset(listed))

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
