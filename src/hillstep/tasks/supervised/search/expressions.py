"""Short expressions over named quantities, grown one operation at a time towards what a fit has left unexplained.

Only quantities of one unit are added or subtracted, and only positive values divide, or give a root or a logarithm.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

BINARY: dict[str, Callable[..., np.ndarray]] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
UNARY: dict[str, tuple[Callable[..., np.ndarray], float]] = {  # with the power to which each raises a unit
    "log({})": (np.log, 0),
    "sqrt({})": (np.sqrt, 0.5),
    "1 / ({})": (np.reciprocal, -1),
    "({}) ** 2": (np.square, 2),
}
FUNCTIONS = {"log": np.log, "sqrt": np.sqrt}
PENALTY = 3.0  # of deviance for each operation, which is about what chance gains from the choice of one
BEAM, PARTNERS = 24, 80
WILD = 12.0  # standard deviations. An expression that strays further follows a few rows


@dataclass(frozen=True)
class Quantity:
    name: str
    code: str  # that gives it in an idea
    unit: str  # empty for a pure number
    values: np.ndarray
    symbol: str = ""  # for a formula, if its name offers one


@dataclass(frozen=True, eq=False)
class Term:
    text: str  # Python, in which `q0` is the first quantity
    operations: int
    unit: np.ndarray  # the power of each of the quantities' units
    values: np.ndarray

    def spelt(self, names: Sequence[str], prefix: str = "") -> str:
        return spelt(self.text, names, prefix)


def spelt(text: str, names: Sequence[str], prefix: str = "") -> str:
    """With these in place of the quantities, `prefix` before each function, and no needless bracket."""
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = prefix + node.id if node.id in FUNCTIONS else names[int(node.id[1:])]
    return ast.unparse(tree)


def leaves(quantities: Sequence[Quantity]) -> list[Term]:
    units = np.array(sorted({each.unit for each in quantities} - {""}), object)
    terms = (Term(f"q{at}", 0, (units == each.unit) * 1.0, each.values) for at, each in enumerate(quantities))
    return [term for term in terms if np.ptp(term.values)]


class Gains:
    """How far the deviance of a weighted linear fit would fall with one more column."""

    def __init__(self, present: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> None:
        """`present` is (rows, columns), with a constant. The weights are the residuals' inverse variances."""
        root = np.sqrt(weights)
        basis = np.linalg.qr(present * root[:, None])[0]
        rest = residuals * root - basis @ (basis.T @ (residuals * root))
        self.weights, self.directions = weights, np.column_stack([rest, basis]) * root[:, None]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """For each row of `values`."""
        along, whole = (values @ self.directions) ** 2, (values * values) @ self.weights
        new = whole - along[:, 1:].sum(axis=1)
        return np.where(new > 1e-10 * whole, along[:, 0] / new, 0)


def grow(start: Sequence[Term], gains: Gains, operations: int, count: int) -> list[Term]:
    """The best terms of at most so many operations, each of which costs `PENALTY`."""
    found: dict[float, tuple[float, Term]] = {}  # by gain, which is the same for equivalent terms

    def admit(terms: Sequence[Term]) -> list[Term]:
        """The best of those that are new."""
        new: dict[float, tuple[float, Term]] = {}
        for term in sorted((term for term in terms if term.operations <= operations), key=lambda t: t.operations):
            gain = float(gains(term.values[None])[0])
            if (key := float(f"{gain:.7g}")) not in found and gain > 0 and _tame(term):
                found[key] = new[key] = gain - PENALTY * term.operations, term
        return _best(new)

    with np.errstate(all="ignore"):
        simple = [term for term in start if not term.operations]
        beam = admit(start)
        partners = [*simple, *admit([*_unary(simple), *_binary(beam[:BEAM], simple, gains, 1, 4 * PARTNERS)])][
            :PARTNERS
        ]
        beam = _best(found)[: 2 * BEAM]
        for _ in range(operations - 1):
            if not (beam := [term for term in beam if term.operations < operations]):
                break
            beam = admit([*_unary(beam), *_binary(beam, partners, gains, operations, 3 * BEAM)])[:BEAM]
    return _best(found)[:count]


def _best(found: dict[float, tuple[float, Term]]) -> list[Term]:
    return [term for _, term in sorted(found.values(), key=lambda each: -each[0])]


def _tame(term: Term) -> bool:
    return bool(np.abs(term.values - term.values.mean()).max() < WILD * term.values.std())


def _unary(terms: Sequence[Term]) -> Iterator[Term]:
    for term in terms:
        for shape, (function, power) in UNARY.items():
            if term.values.min() > 0 or power == 2:
                yield Term(shape.format(term.text), term.operations + 1, term.unit * power, function(term.values))


def _binary(terms: Sequence[Term], others: Sequence[Term], gains: Gains, operations: int, count: int) -> Iterator[Term]:
    """The best of all pairs."""
    table, units = np.array([each.values for each in others]), np.array([each.unit for each in others])
    sizes, positive = np.array([each.operations for each in others]), table.min(axis=1) > 0
    scored: list[tuple[float, Term, str, Term]] = []
    for term in terms:
        cost = term.operations + sizes + 1
        alike = (units == term.unit).all(axis=1)
        allowed: dict[tuple[str, bool], Any] = {("+", False): alike, ("-", False): alike, ("*", False): True}
        allowed |= {("/", False): positive, ("/", True): term.values.min() > 0}
        for (sign, swapped), mask in allowed.items():
            at = np.flatnonzero(mask & (cost <= operations))
            values = BINARY[sign](*(table[at], term.values) if swapped else (term.values, table[at]))
            worth = gains(values) - PENALTY * cost[at]
            for best in np.argsort(-worth, kind="stable")[: count // 8]:
                pair = (others[at[best]], sign, term) if swapped else (term, sign, others[at[best]])
                scored.append((worth[best], *pair))
    for _, a, sign, b in sorted(scored, key=lambda each: -each[0])[:count]:
        unit = a.unit + {"*": 1, "/": -1}.get(sign, 0) * b.unit
        yield Term(
            f"({a.text}) {sign} ({b.text})", a.operations + b.operations + 1, unit, BINARY[sign](a.values, b.values)
        )
