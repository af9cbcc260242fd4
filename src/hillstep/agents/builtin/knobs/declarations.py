"""Knobs, as an idea declares them: a comment after a module-level constant in any of its Python files.

RATE = 0.04  # tune: 0.01..0.1 log
DEPTH = 6  # tune: 2..12
WINDOWS = "L"  # tune: "L", "SL", "SSSL"
"""

import ast
import io
import json
import math
import re
import tokenize
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hillstep.errors import UserError
from hillstep.loop.idea import Files
from hillstep.text import one_line

EXAMPLES = "`RATE = 0.04  # tune: 0.01..0.1 log`, `DEPTH = 6  # tune: 2..12` or `WIDTH = 64  # tune: 32, 64, 128`"
_DECLARATION = re.compile(r"[#;]\s*tune:\s*([^#]*)", re.IGNORECASE)
_RANGE = re.compile(r"([-+\w.]+?)\s*\.\.\s*([-+\w.]+)(\s+log)?")

Value = float | int | str | bool | None


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool
    whole: bool

    def holds(self, value: Any) -> bool:
        return type(value) in ((int,) if self.whole else (int, float)) and self.low <= value <= self.high

    def tidy(self, value: float) -> float:
        """With no more digits than a person would write: about a hundred steps to the range, or to a decade."""
        if self.whole:
            return int(value)
        span = min(self.high - self.low, value if self.log else math.inf)
        return float(min(max(round(value, 2 - math.floor(math.log10(span))), self.low), self.high))


@dataclass(frozen=True)
class Knob:
    name: str  # with its file, where the name alone is not enough
    value: Value
    domain: Range | tuple[Value, ...]
    file: str
    span: tuple[int, int]  # of the value, in the file's bytes


def read(idea: Files) -> list[Knob]:
    """Raises `UserError` for a declaration that cannot be followed."""
    knobs: dict[str, Knob] = {}
    for file, content in sorted(idea.items()):
        if file.endswith(".py") and b"tune:" in content.lower():
            for line, name, value, domain, span in _declared(file, content):
                label = f"{name} in {file}" if name in knobs and knobs[name].file != file else name
                if label in knobs:
                    raise UserError(f"{file}, line {line}: {name} is declared as a knob twice. Keep one.")
                knobs[label] = Knob(label, value, domain, file, span)
    return list(knobs.values())


def with_values(idea: Files, knobs: Sequence[Knob], values: Mapping[str, Value]) -> dict[str, bytes]:
    """The idea with these knobs turned. No other byte changes."""
    edited = dict(idea)
    for knob in sorted((knob for knob in knobs if knob.name in values), key=lambda knob: knob.span, reverse=True):
        content, (start, end) = edited[knob.file], knob.span
        edited[knob.file] = content[:start] + source(values[knob.name]).encode() + content[end:]
    return edited


def source(value: Value) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def _declared(file: str, content: bytes) -> Iterator[tuple[int, str, Value, Any, tuple[int, int]]]:
    try:
        text = content.decode("utf-8-sig")
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
        tokens = list(tokenize.generate_tokens(io.StringIO(text, newline=None).readline))
    except (SyntaxError, ValueError, RecursionError, tokenize.TokenError):  # running it will report the cause
        return
    lines = text.encode().splitlines(keepends=True)
    statements = {statement.end_lineno: statement for statement in tree.body}

    def offset(line: int, column: int) -> int:  # counted from the end, since a byte-order mark may lead the file
        return len(content) - sum(map(len, lines[line - 1 :])) + column

    for token in tokens:
        line, after_code = token.start[0], token.line[: token.start[1]].strip()
        if token.type == tokenize.COMMENT and after_code and (found := _DECLARATION.search(token.string)):
            try:
                name, node = _constant(statements.get(line))
                value = _literal(node)
                domain = _domain(found[1].strip(), value)
            except (ValueError, SyntaxError, TypeError) as error:
                why = error if isinstance(error, _Unfit) else "that is neither a range nor a list of choices"
                raise UserError(
                    f"{file}, line {line}, `{one_line(token.line, 120)}`: {why}. Declare a knob as in {EXAMPLES}."
                ) from None
            span = offset(node.lineno, node.col_offset), offset(node.end_lineno or line, node.end_col_offset or 0)
            yield line, name, value, domain, span


class _Unfit(ValueError):
    pass


def _constant(statement: ast.stmt | None) -> tuple[str, ast.expr]:
    match statement:
        case ast.Assign([ast.Name(name)], node) | ast.AnnAssign(ast.Name(name), _, ast.expr() as node):
            return name, node
    raise _Unfit("a knob must be one name that is assigned at the top level of the file")


def _literal(node: ast.expr) -> Value:
    match node:
        case ast.Constant(int() | float() | str() | None as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)):
            return -value
    raise _Unfit(f"`{one_line(ast.unparse(node), 40)}` must be a plain number, a text in quotes, True, False or None")


def _domain(text: str, value: Value) -> Range | tuple[Value, ...]:
    if not (found := _RANGE.fullmatch(text)):
        listed = ast.parse(text, mode="eval").body
        if not isinstance(listed, ast.Tuple | ast.List) or len(listed.elts) < 2:
            raise ValueError
        return tuple(dict.fromkeys([*map(_literal, listed.elts), value]))
    low, high = ast.literal_eval(found[1]), ast.literal_eval(found[2])
    if not -math.inf < low < high < math.inf:
        raise _Unfit("a range must go from a lower number to a higher one")
    if found[3] and low <= 0:
        raise _Unfit("a log range must start above 0")
    if isinstance(value, str | bool):
        raise _Unfit("only a number can have a range")
    return Range(low, high, bool(found[3]), whole=not any(isinstance(each, float) for each in (low, high, value)))
