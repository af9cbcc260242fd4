"""Every feature that the search knows, as one line of Python in `rows` and `train`, and its values on some rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from itertools import combinations

import numpy as np
import pandas as pd

from hillstep.tasks.supervised.scoring.features import LARGEST
from hillstep.tasks.supervised.search.recipe import quoted
from hillstep.tasks.tabular import blocks
from hillstep.tasks.tabular.blocks import BANDS

PAIRED = 14  # the numeric columns that are combined with each other; the pairs grow with the square
GROUPING = 6
DATES = 6
NEIGHBOURS = (10, 40)
DATE_PARTS = {"month": "month", "day": "day", "weekday": "dayofweek", "day of year": "dayofyear", "hour": "hour"}
_COORDINATES = [
    re.compile(rf"(?<![a-z])(?:{name})(?![a-z])", re.IGNORECASE) for name in ("lat|latitude", "lon|lng|longitude")
]


class Family(Enum):
    """The value is why such a feature can help."""

    ratios = "A ratio sets size aside and leaves a rate or a shape, which a model can only approximate from the parts."
    products = "A product is large only where both parts are, so it states an interaction in one column."
    differences = "A sum or a difference lies across two columns, where cuts along each need a staircase to follow it."
    groups = "A value means more beside what is usual for its group, and a group is described by its members."
    frequencies = "How common a value is tells standard cases from odd ones, wherever they lie on the scale."
    surroundings = "A place is described by its neighbours too, and their mean is less noisy than its own value."
    dates = "A date hides cycles and intervals that its place on the time line does not show."
    texts = "The length of a text is a first measure of what it says."
    bands = "Where one value fills most of a column, a model that bins by quantile lumps all the others together."
    curves = "A model that draws straight lines needs a curve spelt out."


@dataclass(frozen=True)
class Formula:
    name: str
    code: str
    family: Family
    columns: tuple[str, ...]


def formulas(frame: pd.DataFrame, trees: bool) -> Iterator[Formula]:
    """The frame's columns come in order of promise. Their names enter the code only as quoted strings."""
    numbers = [name for name in frame.select_dtypes("number") if frame[name].nunique() > 1]
    paired, dates = numbers[:PAIRED], list(frame.select_dtypes("datetime"))[:DATES]
    labels = list(frame.select_dtypes(["category", object]))
    yield from _arithmetic(frame, paired)
    yield from _groups(frame, paired, labels)
    yield from _surroundings(numbers)
    for a in dates:
        for part, attribute in DATE_PARTS.items():
            yield Formula(f"{part} of {a}", f"{_of(a)}.dt.{attribute}", Family.dates, (a,))
    for a, b in combinations(dates, 2):
        days = f"({_of(a)} - {_of(b)}).dt.total_seconds() / 86400"
        yield Formula(f"days from {b} to {a}", days, Family.dates, (a, b))
    for a in frame.select_dtypes(object):
        yield Formula(f"words in {a}", f'{_of(a)}.str.count(r"\\S+")', Family.texts, (a,))
    for a in numbers if trees else []:
        if len(sizes := frame[a].value_counts()) > BANDS and sizes.iloc[0] > len(frame) / 2:
            yield Formula(f"band of {a}", f"blocks.band(rows, train, {quoted(a)})", Family.bands, (a,))
    for a in [] if trees else numbers:
        yield Formula(f"{a} squared", f"{_of(a)} ** 2", Family.curves, (a,))
        if frame[a].min() >= 0:  # the 1 in log1p must not depend on the column's unit
            code = f"np.log({_of(a)})" if frame[a].min() > 0 else f"np.log1p({_of(a)} / train[{quoted(a)}].mean())"
            yield Formula(f"log of {a}", code, Family.curves, (a,))


def _arithmetic(frame: pd.DataFrame, numbers: list[str]) -> Iterator[Formula]:
    def combined(a: str, sign: str, b: str, family: Family) -> Formula:
        return Formula(f"{a} {sign} {b}", f"{_of(a)} {sign} {_of(b)}", family, (a, b))

    positive, spread = (frame[numbers] > 0).mean(), frame[numbers].std()
    for a, b in combinations(numbers, 2):
        above, below = sorted((a, b), key=positive.get)
        if positive[below] > 0.5 and frame[below].min() >= 0:
            yield combined(above, "/", below, Family.ratios)
        yield combined(a, "*", b, Family.products)
        if 0.1 < spread[a] / spread[b] < 10:  # otherwise the result is the wider of the two again
            yield combined(a, "-", b, Family.differences)
            yield combined(a, "+", b, Family.differences)


def _groups(frame: pd.DataFrame, numbers: list[str], labels: list[str]) -> Iterator[Formula]:
    def frequency(*columns: str) -> Formula:
        code = f"blocks.frequency(rows, train, {', '.join(map(quoted, columns))})"
        return Formula(f"frequency of {' with '.join(columns)}", code, Family.frequencies, columns)

    repeating = [name for name in [*labels, *numbers] if 1 < frame[name].nunique() <= len(frame) / 10]
    keys = repeating[:GROUPING]
    yield from map(frequency, repeating)
    yield from (frequency(*pair) for pair in combinations(keys, 2))
    for by in keys:
        for a in numbers:
            if a != by:
                mean = f"blocks.group_statistic(rows, train, {quoted(a)}, by={quoted(by)})"
                yield Formula(f"mean {a} by {by}", mean, Family.groups, (a, by))
                yield Formula(f"{a} above its mean by {by}", f"{_of(a)} - {mean}", Family.groups, (a, by))


def _surroundings(numbers: list[str]) -> Iterator[Formula]:
    place = [next((name for name in numbers if pattern.search(name)), "") for pattern in _COORDINATES]
    if all(place) and place[0] != place[1]:
        for a in [name for name in numbers if name not in place][:PAIRED]:
            for count in NEIGHBOURS:
                code = f"blocks.nearby_mean(rows, train, {quoted(a)}, [{', '.join(map(quoted, place))}], {count})"
                yield Formula(f"mean {a} of the nearest {count}", code, Family.surroundings, (a,))


def _of(name: str) -> str:
    return f"rows[{quoted(name)}]"


@dataclass(frozen=True)
class FormulaPool:
    formulas: list[Formula]
    values: np.ndarray  # (formulas, rows), with the median in each gap
    ranks: np.ndarray  # of the same, from 0 to 1
    synergy: np.ndarray  # how much more of the target each formula explains by itself than any of its columns does


def make_pool(frame: pd.DataFrame, target: np.ndarray, classes: int, trees: bool) -> FormulaPool:
    outputs = np.eye(classes)[target] if classes else ranked(target)[:, None]
    outputs = outputs - outputs.mean(axis=0)
    own = {name: explained(_bins_of(column), outputs) for name, column in frame.items()}
    frame = frame[sorted(own, key=lambda name: -own[name])]
    scope = {"rows": frame, "train": frame, "np": np, "blocks": blocks}
    kept, columns = {}, []
    for formula in formulas(frame, trees):
        with np.errstate(all="ignore"):
            values = eval(formula.code, scope).to_numpy(float, na_value=np.nan)  # our own code, as idea.py will run it
        known = values[np.isfinite(values)]
        if formula.name not in kept and len(known) and np.ptp(known) and np.abs(known).max() < LARGEST / 1e6:
            kept[formula.name] = formula
            columns.append(np.where(np.isfinite(values), values, np.median(known)))
    ranks = [ranked(column) for column in columns]
    synergy = [
        explained(binned(rank), outputs) - max(own[name] for name in formula.columns)
        for formula, rank in zip(kept.values(), ranks, strict=True)
    ]
    shape = len(kept), len(frame)
    return FormulaPool(list(kept.values()), np.reshape(columns, shape), np.reshape(ranks, shape), np.array(synergy))


def ranked(column: np.ndarray) -> np.ndarray:
    _, index, sizes = np.unique(column, return_inverse=True, return_counts=True)
    return np.asarray(((np.cumsum(sizes) - sizes / 2) / len(column)).astype(np.float32)[index])


def binned(ranks: np.ndarray) -> np.ndarray:
    """Into bins of equal size: more of them for more rows. A column of few values gets a bin for each."""
    values, index = np.unique(ranks, return_inverse=True)
    if len(values) <= min(blocks.BANDS, len(ranks) / 20):
        return index
    return (ranks * min(32, max(4, round(len(ranks) ** (1 / 3))))).astype(int)


def explained(bins: np.ndarray, outputs: np.ndarray) -> float:
    """The share of the variance of centred `outputs` that lies between the bins, beyond what chance would put there."""
    sizes = np.bincount(bins)
    between = sum((np.bincount(bins, output) ** 2 / np.maximum(sizes, 1)).sum() for output in outputs.T)
    return float(between / ((outputs**2).sum() or 1) - (np.count_nonzero(sizes) - 1) / len(bins))


def _bins_of(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype == object:
        return np.asarray(pd.factorize(column, use_na_sentinel=False)[0])
    return binned(ranked(column.to_numpy()))
