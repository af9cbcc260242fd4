"""One short formula for the target: a sum of a few grown terms with fitted constants, or for two classes its sign."""

import ast
import keyword
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from hillstep.tasks.supervised.scoring import threads
from hillstep.tasks.supervised.search.expressions import FUNCTIONS, PENALTY, Gains, Quantity, Term, grow, leaves, spelt
from hillstep.text import count

OPERATIONS = 12  # in all. Each term costs two more than its own, for its constant and its plus sign
ROWS = 1000
WORK = 30_000  # rounds times rows
TRIED = 12  # terms that get an exact fit in each round
INDEPENDENT = 500  # rows that count as such for numbers, so that a large table does not buy operations for nothing


@dataclass(frozen=True)
class Fit:
    terms: tuple[Term, ...]
    constants: np.ndarray  # the intercept first
    deviance: float
    response: np.ndarray  # and the weights, of the linear fit that its last step was
    weights: np.ndarray

    @property
    def operations(self) -> int:
        return sum(term.operations + 2 for term in self.terms)

    def gains(self, terms: Sequence[Term]) -> Gains:
        """Of adding to these terms, judged on the rows that this fit finds close."""
        return Gains(_table(terms, len(self.weights))[0], self.response, self.weights)

    @property
    def cost(self) -> float:
        return self.deviance + PENALTY * self.operations


def _table(terms: Sequence[Term], rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A constant and the terms, standardised, with their centres and spreads."""
    table = np.column_stack([np.ones(rows), *(term.values for term in terms)])
    centre, spread = np.append(0, table[:, 1:].mean(axis=0)), np.append(1, table[:, 1:].std(axis=0))
    return (table - centre) / spread, centre, spread


def fit(terms: Sequence[Term], target: np.ndarray, classify: bool) -> Fit:
    """Logistic regression, or for numbers one near the median, both by reweighted least squares."""
    table, centre, spread = _table(terms, len(target))
    constants, counted = np.zeros(len(spread)), min(len(target), INDEPENDENT)
    ridge = 1e-3 * np.eye(len(spread))
    for _ in range(12):
        fitted = table @ constants
        if classify:
            weights = np.maximum(expit(fitted) * expit(-fitted), 1e-6)
            residuals = (target - expit(fitted)) / weights
            deviance = 2 * np.logaddexp(0, np.where(target > 0, -fitted, fitted)).sum()
        else:
            residuals = target - fitted
            error = np.abs(residuals).mean() + 1e-9 * target.std()
            weights = counted / len(target) / error / np.maximum(np.abs(residuals), error / 2)
            deviance = 2 * counted * np.log(error)
        curvature = table.T @ (weights[:, None] * table) + ridge * (1 if classify else 1e-6 * weights.sum())
        constants += np.linalg.solve(curvature, table.T @ (weights * residuals) - classify * ridge @ constants)
    constants /= spread
    constants[0] -= constants @ centre
    return Fit(tuple(terms), constants, float(deviance), fitted + residuals, weights)


def search(quantities: Sequence[Quantity], target: np.ndarray, classify: bool, effort: float = 1) -> Fit:
    """Each round takes one of the best fits so far, leaves out one of its terms or none, and grows another."""
    simple, fits, grown = leaves(quantities), {frozenset[str](): fit([], target, classify)}, set[frozenset[str]]()
    rng = np.random.default_rng(0)
    rounds = max(4, round(effort * WORK / max(len(target), 300))) if simple else 0
    with threads.single("blas"):
        for _ in range(rounds):
            ranked = sorted(fits.values(), key=lambda each: each.cost)
            options = (
                (each, rest)
                for each in ranked
                for rest in (each.terms, *(each.terms[:at] + each.terms[at + 1 :] for at in range(len(each.terms))))
                if _key(rest) not in grown and sum(term.operations + 2 for term in rest) + 2 <= OPERATIONS
            )
            if not (chosen := next(options, None)):
                break
            parent, base = chosen[0], fit(chosen[1], target, classify)
            grown.add(_key(base.terms))
            room, start = OPERATIONS - 2 - base.operations, [*simple, *parent.terms]
            for judge, most in ((base, min(room, int(rng.integers(1, 5)))), (parent, room)):
                for term in grow(start, judge.gains(base.terms), most, TRIED):
                    if (key := _key((*base.terms, term))) not in fits:
                        fits[key] = fit((*base.terms, term), target, classify)
    return min(fits.values(), key=lambda each: each.cost)


def _key(terms: Sequence[Term]) -> frozenset[str]:
    return frozenset(term.text for term in terms)


def written(found: Fit, classify: bool) -> str:
    """With constants of three digits. For classes, it is the inequality under which the second one is the likelier."""
    values = np.array([term.values for term in found.terms])
    unit = found.constants[1] if classify else 1.0
    slopes = np.array([float(f"{each:.3g}") for each in found.constants[1:] / unit])
    intercept = found.constants[0] / unit + (found.constants[1:] / unit - slopes) @ values.mean(axis=1)
    digits = 3 + max(0, int(np.log10(abs(intercept) / (slopes @ values).std() + 1e-9)))
    text = ""
    for slope, term in zip(slopes, found.terms, strict=True):
        size = abs(slope) if text else slope
        text += f" {'-' if slope < 0 else '+'} " * bool(text) + f"{size:g} * " * bool(size != 1) + f"({term.text})"
    if classify:
        return f"{text} {'>' if unit > 0 else '<'} {-intercept:.{digits}g}"
    return f"{text} {'-' if intercept < 0 else '+'} {abs(intercept):.{digits}g}"


def tested(
    known: Sequence[Quantity], target: np.ndarray, new: Sequence[Quantity], truth: np.ndarray, classes: Sequence[str]
) -> dict[str, Any]:
    """A formula from the known rows, and its score on the new ones just as it is written."""
    rows = np.sort(np.random.default_rng(0).permutation(len(target))[:ROWS])
    sample = [replace(each, values=each.values[rows]) for each in known]
    if len(classes) > 2 or not np.ptp(target[rows]) or not (found := search(sample, target[rows], bool(classes))).terms:
        return {}
    text = written(found, bool(classes))
    used = sorted(
        {int(n.id[1:]) for n in ast.walk(ast.parse(text)) if isinstance(n, ast.Name) and n.id not in FUNCTIONS}
    )
    symbols = dict(zip(used, _symbols([known[at] for at in used]), strict=True))
    columns = {f"q{at}": each.values for at, each in enumerate(new)}
    with np.errstate(all="ignore"):  # the code is our own
        predicted, value = (eval(each, FUNCTIONS | columns) for each in (text, re.split(" [<>] ", text)[0]))
    legend = [f"{symbol} is {known[at].name}" for at, symbol in symbols.items() if symbol != known[at].name]
    legend += [f"the class is {classes[1]} where it holds, and {classes[0]} elsewhere"] if classes else []
    if undefined := int((~np.isfinite(value)).sum()):
        legend.append(f"it is undefined on {count(undefined, 'test row')}, for which the median label stands")
    predicted = np.where(np.isfinite(value), predicted, np.median(target))
    names = [symbols.get(at, "") for at in range(len(known))]
    details = {"formula": spelt(text, names), "formula_legend": "; ".join(legend)}
    if classes:
        return details | {"formula_accuracy": float((predicted == truth).mean())}
    return details | {"formula_mae": float(np.abs(predicted - truth).mean())}


def _symbols(quantities: Sequence[Quantity]) -> list[str]:
    """Each one's own, unless any two would be alike."""
    own = [
        each.symbol if each.symbol and not keyword.iskeyword(each.symbol) and each.symbol not in FUNCTIONS else f"x{at}"
        for at, each in enumerate(quantities, start=1)
    ]
    return own if len(set(own)) == len(own) else [f"x{at + 1}" for at in range(len(own))]
