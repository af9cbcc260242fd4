"""Every feature that the search knows, as one line of Python in `rows` and `train`, and its values on some rows."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from itertools import combinations
from math import ceil, prod

import numpy as np
import pandas as pd

from hillstep.tasks.supervised.scoring.features import LARGEST
from hillstep.tasks.supervised.search.recipe import quoted
from hillstep.tasks.tabular import blocks
from hillstep.tasks.tabular.blocks import BANDS
from hillstep.tasks.tabular.requests import DAY, Labels, Requested
from hillstep.tasks.tabular.settings import DATE_KINDS

PAIRED = 14  # the numeric columns that are combined with each other; the pairs grow with the square
GROUPING = 6
DATES = 6
TOTALLED = 60
FEW_LEVELS = 10
PANELS = 3  # categories, and inputs, whose own past is tried
CYCLES = (1, 7, 364)  # days. The last keeps the day of the week
GROWN, TERMS = 4, 5  # the best formulas gain one column after another, up to so many
GROWTH = 1.05  # by which that must raise the share of the target that they explain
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
    totals = "Columns that are named alike are often parts of one quantity, which no single cut can see."
    encodings = "The mean target of a group's other rows says in one column what many cuts would have to find."
    neighbours = "Places that are close have similar targets, for reasons that no column records."
    past = "A series remembers its level and repeats its cycles, so its past says much about what comes."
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


# Those that the table's structure calls for, and that help together although few rows cannot show which of them does.
STRUCTURAL = (Family.past, Family.dates, Family.neighbours, Family.totals)


def formulas(frame: pd.DataFrame, trees: bool, labels: Labels | None = None) -> Iterator[Formula]:
    """The frame's columns come in order of promise. Their names enter the code only as quoted strings."""
    numbers = [name for name in frame.select_dtypes("number") if frame[name].nunique() > 1]
    paired, dates = numbers[:PAIRED], list(frame.select_dtypes("datetime"))[:DATES]
    texts = list(frame.select_dtypes(["category", object]))
    yield from _totals(frame, numbers)
    yield from _arithmetic(frame, paired)
    yield from _groups(frame, paired, texts)
    yield from _surroundings(numbers, bool(labels))
    if labels:
        yield from _encodings(frame, texts)
        yield from _past(frame, labels, paired, texts)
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


def _totals(frame: pd.DataFrame, numbers: list[str]) -> Iterator[Formula]:
    """Of three or more columns whose names begin or end with the same word."""
    alike: dict[str, list[str]] = {}
    for name in sorted(numbers):
        if len(words := re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)) > 1 and frame[name].min() >= 0:
            alike.setdefault(f"{words[0]}…", []).append(name)
            alike.setdefault(f"…{words[-1]}", []).append(name)
    for pattern, names in alike.items():
        if 3 <= len(names) <= TOTALLED:
            code = f"rows[[{', '.join(map(quoted, names))}]].sum(axis=1)"
            yield Formula(f"total of {pattern}", code, Family.totals, tuple(names))


def _encodings(frame: pd.DataFrame, texts: list[str]) -> Iterator[Formula]:
    """Of categories with many values, and of pairs of categories. Trees find the means of a few values themselves."""
    sizes = {name: size for name in texts if 1 < (size := frame[name].nunique()) <= len(frame) / 2}
    alone = [(name,) for name, size in sizes.items() if size > FEW_LEVELS]
    for by in [
        *alone,
        *(pair for pair in combinations([*sizes][:GROUPING], 2) if prod(map(sizes.__getitem__, pair)) > FEW_LEVELS),
    ]:
        code = f"blocks.target_mean(rows, [{', '.join(map(quoted, by))}])"
        yield Formula(f"mean target by {' and '.join(by)}", code, Family.encodings, by)


def _past(frame: pd.DataFrame, labels: Labels, numbers: list[str], texts: list[str]) -> Iterator[Formula]:
    """Only with a horizon, by which the user says that earlier rows will be at hand."""
    if not (horizon := labels.horizon) or (name := labels.time_column) not in frame:
        return
    dated = labels.kinds[str(name)] in DATE_KINDS
    moments = np.unique(frame[name].dropna().astype("int64") / DAY if dated else frame[name].dropna())
    step = float(f"{np.median(np.diff(moments)):.6g}") if len(moments) > 1 else horizon

    def past(
        before: float, window: float = 0, statistic: str = "mean", by: tuple[str, str] = ("", ""), of: str = ""
    ) -> Formula:
        span = f"{statistic} {of or 'target'} over {window:g}, " if window else f"{of or 'target'} "
        call = (
            f"rolling(rows, {before:.10g}, {window:.10g}, {quoted(statistic)}" if window else f"lag(rows, {before:.10g}"
        )
        code = f"blocks.{call}{f', column={quoted(of)}' if of else ''}{f', by={by[1]}' if by[1] else ''})"
        return Formula(f"{span}{before:g} before{f', by {by[0]}' if by[0] else ''}", code, Family.past, (str(name),))

    yield from (past(horizon), past(horizon, 7 * step), past(horizon, 28 * step))
    for cycle in (cycle for cycle in CYCLES if dated and cycle > 1.5 * step):
        first = cycle * ceil(horizon / cycle)
        yield from (past(first + each * cycle) for each in range(2) if first + each * cycle < np.ptp(moments) / 2)
    if dated and step <= 1 and horizon <= 364 < np.ptp(moments) / 2:  # for holidays that keep their date
        yield from (past(365), past(366))
    if dated and step < 7:
        weekday = "weekday", f"{_of(str(name))}.dt.dayofweek"
        yield from (past(horizon, 28, statistic, weekday) for statistic in ("mean", "max"))
        if horizon <= 350 < np.ptp(moments) / 2:  # the level from which the day a year ago stood out
            yield past(350, 28, "max", weekday)
    for text in [text for text in texts if 1 < frame[text].nunique() <= len(frame) / 10][:PANELS]:
        yield from (past(horizon, window, by=(text, quoted(text))) for window in (0, 28 * step))
    yield from (past(step, 7 * step, of=column) for column in [each for each in numbers if each != name][:PANELS])


def _longer(formula: Formula, frame: pd.DataFrame, numbers: list[str]) -> Iterator[Formula]:
    """With one more column. A sum may gain a term, and anything may be multiplied or divided."""
    adding = formula.family is Family.differences
    spread = frame[formula.columns[0]].std()
    for name in (name for name in numbers if name not in formula.columns):
        signs = [
            "*",
            *"/" * bool(frame[name].min() > 0),
            *"+-" * bool(adding and 0.1 < frame[name].std() / spread < 10),
        ]
        for sign in signs:
            shape = "({}) {} {}" if adding and sign in "*/" else "{} {} {}"
            family = Family.differences if sign in "+-" else Family.ratios if sign == "/" else Family.products
            words, code = shape.format(formula.name, sign, name), shape.format(formula.code, sign, _of(name))
            yield Formula(words, code, family, (*formula.columns, name))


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


def _surroundings(numbers: list[str], labelled: bool) -> Iterator[Formula]:
    place = [next((name for name in numbers if pattern.search(name)), "") for pattern in _COORDINATES]
    if all(place) and place[0] != place[1]:
        for count in (3, *NEIGHBOURS) if labelled else ():
            code = f"blocks.nearby_target(rows, [{', '.join(map(quoted, place))}], {count})"
            yield Formula(f"mean target of the nearest {count}", code, Family.neighbours, tuple(place))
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


@dataclass(frozen=True)
class _Tried:
    formula: Formula
    values: np.ndarray
    ranks: np.ndarray
    share: float  # of the target that it explains


def make_pool(
    frame: pd.DataFrame, target: np.ndarray, classes: int, trees: bool, labels: Labels | None = None
) -> FormulaPool:
    """`labels` are the frame's rows, for the formulas that need labels."""
    outputs = np.eye(classes)[target] if classes else ranked(target)[:, None]
    outputs = outputs - outputs.mean(axis=0)
    own = {name: explained(_bins_of(column), outputs) for name, column in frame.items()}
    frame = frame[sorted(own, key=lambda name: -own[name])]
    scope = {"rows": frame, "train": frame, "np": np, "blocks": blocks}

    def tried(formula: Formula) -> _Tried | None:
        with np.errstate(all="ignore"):
            column = eval(formula.code, scope)  # our own code, as idea.py will run it
        if labels and isinstance(column.iloc[0], Requested):
            answer = labels.answer(json.loads(column.iloc[0].request), np.array([cell.key for cell in column]))
            column = pd.Series(answer[:, answer.std(axis=0).argmax()])
        values = column.to_numpy(float, na_value=np.nan)
        known = values[np.isfinite(values)]
        if not (len(known) and np.ptp(known) and np.abs(known).max() < LARGEST / 1e6):
            return None
        ranks = ranked(values := np.where(np.isfinite(values), values, np.median(known)))
        return _Tried(formula, values, ranks, explained(binned(ranks), outputs))

    def synergy(each: _Tried) -> float:
        return each.share - max(own[name] for name in each.formula.columns)

    found = {each.formula.name: each for each in map(tried, formulas(frame, trees, labels)) if each}
    numbers = [name for name in frame.select_dtypes("number") if frame[name].nunique() > 2][:PAIRED]
    for family in (Family.differences, Family.ratios, Family.products):
        for last in sorted((each for each in found.values() if each.formula.family is family), key=synergy)[-GROWN:]:
            while len(last.formula.columns) < TERMS:
                longer = filter(None, map(tried, _longer(last.formula, frame, numbers)))
                if (best := max(longer, key=lambda each: each.share, default=last)).share <= GROWTH * abs(last.share):
                    break
                found[best.formula.name] = last = best
    shape, kept = (len(found), len(frame)), found.values()
    values, ranks = np.reshape([each.values for each in kept], shape), np.reshape([each.ranks for each in kept], shape)
    return FormulaPool([each.formula for each in kept], values, ranks, np.array([synergy(each) for each in kept]))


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
