"""Inputs from which the target was worked out, or which were worked out from it."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from hillstep.errors import UserError, as_typed
from hillstep.tasks.supervised.data.faults import Faults, labelled
from hillstep.tasks.supervised.data.reader import Table
from hillstep.tasks.supervised.data.rows import Schema

ROWS = 2000  # that are looked at, spread over the table
FITTED_ROWS = 500
MOST_TERMS = 30
# The share of rows that must follow a formula: compilations also hold values that were reported and not worked out.
# One column alone must give nearly all, since a value that seldom changes is fairly predicted from the last.
MOST, NEARLY_ALL = 0.75, 0.98
SURPRISE = 35  # in nats: a pattern that chance gives less often than once in 10¹⁵
LEVELS = 50  # the most values of a column that is a recoding


@dataclass(frozen=True)
class Giveaway:
    columns: list[str]
    how: str  # follows the target's name in a sentence


def check(
    table: Table,
    schema: Schema,
    read: Callable[[Faults], dict[str, np.ndarray]],
    trusted: Collection[str],
    group: str | None,
    remove: Callable[[list[str]], str],
) -> None:
    """`read` gives the inputs: floats with NaN for numbers, anything else for categories. `remove` words the fix."""
    table = labelled(table, schema)[0]
    faults = Faults(table.only(range(0, len(table.lines), len(table.lines) // ROWS + 1)))
    inputs, target = read(faults), faults.target(schema)
    groups = faults.groups(group, schema) if group else np.arange(len(target))
    # Rows of one group with one target are one piece of evidence.
    rows = np.array(list({(groups[row], target[row]): row for row in faults.good()}.values()), int)
    inputs = {name: values[rows] for name, values in inputs.items()}
    while found := find(inputs, target[rows], bool(schema.classes)):
        if not set(found.columns) <= set(trusted):
            named = "these are real inputs" if len(found.columns) > 1 else "it is a real input"
            raise UserError(
                f"'{schema.target}' {found.how}, so a model would learn nothing else. {remove(found.columns)} "
                f"If {named}, known before the target is, set data.trusted_columns to "
                f"{as_typed([*trusted, *found.columns])}."
            )
        del inputs[found.columns[0]]


def find(inputs: Mapping[str, np.ndarray], target: np.ndarray, classes: bool) -> Giveaway | None:
    numbers = {name: values for name, values in inputs.items() if values.dtype == float}
    found = None if classes else _formula(numbers, target)
    for name, values in inputs.items() if found is None else ():
        if how := _follows(name, values, target, classes):
            return Giveaway([name], how)
    return found


def _follows(name: str, values: np.ndarray, target: np.ndarray, classes: bool) -> str | None:
    """Whether one column alone is a recoding of the target, or the one is the other cut into ranges."""
    numeric = values.dtype == float
    if numeric:
        filled = ~np.isnan(values)
        if filled.sum() < len(values) / 2:
            return None
        values, target = values[filled], target[filled]
    own = np.unique(values if numeric else values.astype(str), return_inverse=True)[1]
    levels = np.unique(target, return_inverse=True)[1]
    size = own.max(initial=0) + 1
    decides = size <= min(LEVELS, len(own) / 5) and len(np.unique(own + size * levels)) == size
    if decides and (len(own) - size) * _entropy(levels) > SURPRISE:
        return f"has just one value for each value of '{name}'"
    cuts = [levels]
    if numeric and levels.max(initial=0) == 1:  # one class may lie on both sides of the other
        cuts += [
            np.where((levels != inner) & (values > np.median(values[levels == inner])), 2, levels) for inner in (0, 1)
        ]
        cuts = [cut for cut in cuts if cut is levels or np.bincount(cut, minlength=3).min() >= 10]
    if numeric and any(_in_ranges(values, cut) for cut in cuts):
        return f"follows from which range '{name}' lies in" if classes else f"is a function of '{name}' alone"
    if not classes and _in_ranges(target, own):
        return f"was rounded or cut into ranges to give '{name}'"
    return None


def _in_ranges(values: np.ndarray, levels: np.ndarray) -> bool:
    """Whether each level has a range of the values to itself, as where a threshold made the levels."""
    size = levels.max(initial=0) + 1
    low, high = np.full(size, np.inf), np.full(size, -np.inf)
    np.minimum.at(low, levels, values)
    np.maximum.at(high, levels, values)
    order = np.lexsort((high, low))
    low, high = low[order], high[order]
    if size < 2 or (low[1:] < high[:-1]).any():
        return False
    distinct, sizes = np.unique(values, return_counts=True)
    # Rounding can put rows of two levels on the threshold, but not many.
    shared = np.isin(distinct, low[1:][low[1:] == high[:-1]])
    if sizes[shared].sum() > 0.2 * (len(values) - np.bincount(levels).max()):
        return False
    steady = abs(np.diff(order).sum()) == size - 1 == np.abs(np.diff(order)).sum()
    if not steady and size > min(LEVELS, len(values) / 5):
        return False
    orders = 0 if steady else np.log(np.arange(1, size + 1)).sum()  # in which the ranges could have come
    if len(values) * _entropy(levels) - orders < SURPRISE:
        return False
    # A threshold cuts through a crowd. A wide gap is a real difference, as between two species.
    steps, cuts = np.diff(distinct), np.searchsorted(distinct, high[:-1])
    near = (np.delete(steps[max(cut - 5, 0) : cut + 6], min(cut, 5)) for cut in cuts[cuts < len(steps)])
    wide = sum(len(each) > 0 and steps[cut] > 8 * each.mean() for cut, each in zip(cuts, near, strict=False))
    return bool(wide < (size - 1) / 2 or (low == high).any())


def _entropy(levels: np.ndarray) -> float:
    shares = np.bincount(levels) / len(levels)
    return float(-(shares * np.log(shares)).sum())


def _formula(numbers: Mapping[str, np.ndarray], target: np.ndarray) -> Giveaway | None:
    """A weighted sum of columns, or a product of their powers, that gives the target to within rounding."""
    every = slice(None, None, len(target) // FITTED_ROWS + 1)
    if not numbers or len(np.unique(target[every])) < 5:
        return None
    names, plain = list(numbers), np.column_stack([target, *numbers.values()])[every]
    with np.errstate(all="ignore"):
        logarithms = np.log(np.abs(np.where(plain == 0, np.nan, plain)))
    empty_is_zero = [np.nan_to_num(plain)] if np.isnan(plain).any() else []
    for table in (plain, *empty_is_zero, logarithms):
        for terms in _likely_terms(table):
            fit = partial(_fit, table, plain, table is logarithms)
            if fit(terms, MOST) is None:
                continue
            for term in terms[::-1]:
                fewer = [other for other in terms if other != term]
                terms = fewer if fewer and fit(fewer, MOST) is not None else terms
            if (weights := fit(terms := sorted(terms), MOST if len(terms) > 1 else NEARLY_ALL)) is not None:
                columns = [names[term - 1] for term in terms]
                written = _product(columns, weights) if table is logarithms else _sum(columns, weights, target.std())
                return Giveaway(columns, f"can be worked out as {written}")
            break
    return None


def _likely_terms(table: np.ndarray) -> Iterator[list[int]]:
    """Ever longer lists of the columns that best explain the first, by forward selection.

    It starts from the best pair, since neither end of a short interval says anything about its length.
    """
    table = table[~np.isnan(table[:, 0])]
    known = ~np.isnan(table)
    rest = np.where(known, table - np.nansum(table, axis=0) / np.maximum(known.sum(axis=0), 1), 0)
    rest /= np.where((norms := np.linalg.norm(rest, axis=0)) > 0, norms, 1)
    waiting, terms = _best_pair(rest), list[int]()
    for _ in range(min(MOST_TERMS, table.shape[1] - 1)):
        sizes = (rest**2).sum(axis=0)
        gains = np.where(sizes > 1e-22, (rest[:, 0] @ rest) ** 2 / np.maximum(sizes, 1e-22), -1)[1:]
        if gains.max() < 0:
            return
        terms.append(term := waiting.pop() if waiting else int(gains.argmax()) + 1)
        yield list(terms)
        rest -= np.outer(rest[:, term], rest[:, term] @ rest / max(sizes[term], 1e-22))


def _best_pair(units: np.ndarray) -> list[int]:
    """From columns of mean 0 and length 1: the two that together explain most of the first."""
    inputs, own = units[:, 1:], units[:, 0] @ units[:, 1:]
    best, pair = 0.0, []
    for start in range(0, len(own), 500):
        alike, these = inputs[:, start : start + 500].T @ inputs[:, start:], own[start : start + 500, None]
        explained = these**2 + (own[start:] - alike * these) ** 2 / (1 - alike**2 + 1e-13).clip(1e-13)
        explained[np.abs(alike) > 1 - 1e-13] = 0
        if explained.max() > best:
            best, pair = (
                explained.max(),
                [start + 1 + int(i) for i in np.unravel_index(explained.argmax(), alike.shape)],
            )
    return pair


def _fit(table: np.ndarray, plain: np.ndarray, logarithmic: bool, terms: list[int], share: float) -> np.ndarray | None:
    """The weights of the terms and then the constant, if they give the first column in this share of the rows."""
    rows = ~np.isnan(table[:, [0, *terms]]).any(axis=1)
    if rows.sum() < max(20 + 3 * len(terms), len(rows) / 4):
        return None
    target, inputs = table[rows, 0], table[rows][:, terms]
    middle, scale = inputs.mean(axis=0), np.where(inputs.std(axis=0) > 0, inputs.std(axis=0), 1)
    design, close = np.column_stack([(inputs - middle) / scale, np.ones(len(target))]), np.ones(len(target), bool)
    for _ in range(4):
        solution = np.linalg.lstsq(design[close], target[close], rcond=None)[0]
        misses = np.abs(target - design @ solution)
        close = misses <= np.quantile(misses, share)
    spread, weights = target[close].std(), solution[:-1] / scale
    sizes = np.unique(target[close], return_counts=True)[1]  # any formula fits a target that is mostly 0
    if not np.median(misses) < 0.05 * spread or sizes.sum() - sizes.max() < 10 + 3 * len(terms):
        return None
    written = np.nan_to_num(plain[rows][:, [0, *terms]])
    steps = np.column_stack([_steps(column, exact_if_whole=i > 0) for i, column in enumerate(written.T)])
    steps = steps / np.abs(written) if logarithmic else steps
    rounding = 0.55 * steps[:, 0] + np.minimum(0.55 * steps[:, 1:] @ np.abs(weights), 0.005 * spread) + 1e-7 * spread
    if np.mean(misses <= rounding) < share:
        return None
    return np.append(weights, solution[-1] - weights @ middle)


def _steps(values: np.ndarray, exact_if_whole: bool) -> np.ndarray:
    """What each value may have been rounded to, by the column's decimal places or by its significant digits."""
    if not values.any() or (exact_if_whole and (values == values.round()).all()):
        return np.zeros(len(values))
    sizes = 10 ** np.floor(np.log10(np.abs(np.where(values == 0, np.abs(values[values != 0]).min(), values))))

    def coarsest(start: np.ndarray) -> np.ndarray:
        steps = (start / 10**digits for digits in range(7))
        return next((step for step in steps if np.abs((values / step + 0.5) % 1 - 0.5).max() < 1e-6), start / 1e7)

    return np.asarray(np.maximum(coarsest(sizes), coarsest(np.full(len(values), sizes.max()))))


def _sum(columns: list[str], weights: np.ndarray, spread: float) -> str:
    parts = [(weight, f"{abs(weight):.3g} × '{name}'") for name, weight in zip(columns, weights, strict=False)]
    parts = sorted(parts, key=lambda part: part[0] < 0)
    parts += [(weights[-1], f"{abs(weights[-1]):.3g}")] if abs(weights[-1]) > 0.02 * spread else []
    written = "".join(f" {'-' if weight < 0 else '+'} {text.removeprefix('1 × ')}" for weight, text in parts)
    return written.removeprefix(" +").strip()


def _product(columns: list[str], weights: np.ndarray) -> str:
    powers = sorted(zip(columns, weights, strict=False), key=lambda factor: factor[1] < 0)
    factors = (f" {'/' if power < 0 else '×'} '{name}'^{abs(power):.2g}".removesuffix("^1") for name, power in powers)
    return f"{np.exp(weights[-1]):.2g}{''.join(factors)}".removeprefix("1 × ")
