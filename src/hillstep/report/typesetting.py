"""A formula as a figure, in outlines that need no font."""

import ast
import re

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.textpath import TextPath

from hillstep.report.markup import COLOURS

POINTS, MARGIN = 15, 6
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Gt: ">", ast.Lt: "<"}


def draw(figure: Figure, formula: str) -> None:
    with rc_context({"text.parse_math": True}):  # the report's other figures take dollar signs as text
        path = TextPath((0, 0), f"${tex(ast.parse(formula, mode='eval').body)}$", POINTS)
    box = path.get_extents().padded(MARGIN)
    figure.set_layout_engine("none")
    figure.set_size_inches(max(box.width / 72, 7.2), box.height / 72)
    axes, half = figure.add_axes((0, 0, 1, 1)), figure.get_figwidth() * 36
    axes.add_patch(PathPatch(path, color=COLOURS["ink"], linewidth=0))
    axes.set(xlim=(box.intervalx.mean() - half, box.intervalx.mean() + half), ylim=box.intervaly)
    axes.set_axis_off()


def tex(node: ast.expr) -> str:
    match node:
        case ast.Name(name):
            return re.sub(r"^([a-z])([A-Z]|\d+)$", r"\1_{\2}", name)
        case ast.Constant(value):
            return re.sub(r"e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", f"{value!r}".removesuffix(".0"))
        case ast.UnaryOp(ast.USub(), operand):
            return f"-{_factor(operand)}"
        case ast.Call(ast.Name("sqrt"), [argument]):
            return rf"\sqrt{{{tex(argument)}}}"
        case ast.Call(ast.Name("log"), [argument]):
            return rf"\ln\left({tex(argument)}\right)"
        case ast.BinOp(left, ast.Div(), right):
            return rf"\dfrac{{{tex(left)}}}{{{tex(right)}}}"
        case ast.BinOp(left, ast.Mult(), right):
            return rf"{_factor(left)}\;{_factor(right)}"
        case ast.BinOp(left, ast.Pow(), right):
            return f"{{{tex(left) if isinstance(left, ast.Name) else _bracketed(left)}}}^{{{tex(right)}}}"
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            return f"{tex(left)} {_SIGNS[type(sign)]} {_factor(right)}"
        case ast.Compare(left, [sign], [right]):
            return f"{tex(left)} {_SIGNS[type(sign)]} {tex(right)}"
    raise ValueError(f"{ast.unparse(node)} cannot be typeset")


def _factor(node: ast.expr) -> str:
    return _bracketed(node) if isinstance(node, ast.BinOp) and type(node.op) in _SIGNS else tex(node)


def _bracketed(node: ast.expr) -> str:
    return rf"\left({tex(node)}\right)"
