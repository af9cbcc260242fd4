"""From the columns that an idea returns to finite numbers, by rules taken from the rows to fit on alone."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from hillstep.errors import Crash
from hillstep.tasks.supervised.data.reader import free_name
from hillstep.tasks.supervised.scoring.child import as_numbers, check_height
from hillstep.tasks.supervised.scoring.features import Features
from hillstep.tasks.tabular.requests import Requested

LEVELS = 32  # a column gets an indicator for at most this many of its values, and as many of its words
_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "complex", "empty"}
_DAY = pd.Timedelta(days=1)

Encoder = Callable[[np.ndarray], dict[str, np.ndarray]]  # its keys are the endings of the features' names


class Request(NamedTuple):
    how: str
    keys: np.ndarray


def by_name(columns: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for name, column in columns:
        table[free_name(name, table)] = column
    return table


def plain(columns: Iterable[tuple[str, Any]], rows: int) -> dict[str, Any]:
    """Each column as floats with NaN for no value, or as strings with "" for none, under a name of its own."""
    table: dict[str, Any] = {}
    for name, column in by_name(columns).items():
        if not isinstance(column, pd.Series):
            check_height(name, np.asarray(column, dtype=object).shape, rows)
        check_height(name, (len(column),), rows)
        column = pd.Series(column)
        table[name] = _request(name, column) if isinstance(next(iter(column), 0), Requested) else _plain(name, column)
    return table


def _request(name: str, column: pd.Series) -> Request:
    if len({getattr(cell, "request", None) for cell in column}) > 1:
        raise Crash(f"the feature '{name}' is one that hillstep fills in, so it must be returned as it is")
    return Request(column.iloc[0].request, np.array([cell.key for cell in column], float))


def _plain(name: str, column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        # `rows[c].map(means)` can give categories that are numbers, and `pd.cut` gives ordered ones.
        column = column.cat.codes.replace(-1, np.nan) if column.cat.ordered else column.astype(object)
    kind = infer_dtype(column.dropna()) if column.dtype == object else infer_dtype(column)
    if kind in ("datetime64", "datetime", "date"):
        column = (pd.to_datetime(column, utc=True) - pd.Timestamp("2020", tz="UTC")) / _DAY
    elif kind in ("timedelta64", "timedelta"):
        column = pd.to_timedelta(column) / _DAY
    elif kind not in _NUMERIC:
        if kind.startswith("mixed") and any(isinstance(cell, list | dict | set | np.ndarray) for cell in column):
            raise Crash(f"the feature '{name}' holds lists or the like; each cell must be one number, date or text")
        return np.where(column.isna(), "", column.astype(str).to_numpy(object))
    values = as_numbers(name, column.to_numpy(complex if kind == "complex" else float, na_value=np.nan), len(column))
    return np.where(np.isfinite(values), values, np.nan)  # a division by zero has no value


def learn(table: dict[str, Any], fitted: np.ndarray) -> dict[str, Encoder]:
    return {name: _encoder(column[fitted]) for name, column in table.items() if not isinstance(column, Request)}


def encode(table: dict[str, Any], encoders: dict[str, Encoder]) -> Features:
    """A request becomes its rows' keys, which hillstep later replaces."""
    requests = [(name, column.how) for name, column in table.items() if isinstance(column, Request)]
    names, origins, columns = [], [], []
    for name, column in table.items():
        parts = {"": column.keys} if isinstance(column, Request) else (encoders.get(name) or _encoder(column))(column)
        for ending, values in parts.items():
            names.append(name + ending)
            origins.append(name)
            columns.append(values)
    return Features(names, np.array(columns, dtype=float).T, {}, origins, requests)


def _encoder(seen: np.ndarray) -> Encoder:
    return _text_encoder(seen) if seen.dtype == object else _number_encoder(seen)


def _number_encoder(seen: np.ndarray) -> Encoder:
    """A gap becomes the median, and is marked in a feature of its own."""
    known = seen[~np.isnan(seen)]
    median = np.quantile(known, 0.5, method="lower") if len(known) else 0.0
    return partial(_encode_numbers, float(median), len(known) < len(seen))


def _encode_numbers(median: float, marked: bool, column: np.ndarray) -> dict[str, np.ndarray]:
    column = np.asarray(pd.to_numeric(column, errors="coerce"), dtype=float)
    gaps = np.isnan(column)
    return {"": np.where(gaps, median, column)} | ({" is missing": gaps} if marked else {})


def _text_encoder(seen: np.ndarray) -> Encoder:
    """Indicators for the commonest values. Where there are more values, also their rank, length and commonest words.

    A value that is seen once is treated as an unseen one, so that no model can learn rows by name.
    """
    sizes = Counter(seen.tolist())
    ranked, many = _repeated(sizes), len(sizes) > LEVELS
    ranks = {level: rank for rank, level in enumerate(ranked)}
    levels = ranked[:1] if len(sizes) == 2 else ranked[:LEVELS]
    words = _repeated(Counter(word for text in sizes for word in _words(text)))[:LEVELS] if many else []
    return partial(_encode_texts, ranks, levels, words, many)


def _encode_texts(
    ranks: dict[str, int], levels: list[str], words: list[str], many: bool, column: np.ndarray
) -> dict[str, np.ndarray]:
    if column.dtype != object:  # a call on few rows may happen to return no text
        column = np.where(np.isnan(column), "", column.astype(str).astype(object))
    codes, texts = pd.factorize(column)
    rank = np.array([ranks.get(text, len(ranks)) for text in texts])[codes]
    parts = {f" = {level[:60]}" if level else " is missing": rank == ranks[level] for level in levels}
    if many or not parts:
        bags = [_words(text) for text in texts]
        parts |= {" (rank by frequency)": rank, " (length)": np.array([len(text) for text in texts])[codes]}
        parts |= {f" has '{word[:60]}'": np.array([word in bag for bag in bags])[codes] for word in words}
    return parts


def _repeated(sizes: Counter[str]) -> list[str]:
    return sorted((key for key, size in sizes.items() if size > 1), key=lambda key: (-sizes[key], key))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{2,}", text.casefold()))
