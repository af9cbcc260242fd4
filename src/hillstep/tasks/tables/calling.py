"""Inside the sandbox: find an idea's `featurize`, and take apart what it returns."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hillstep.errors import Crash
from hillstep.sandbox.child import load_idea
from hillstep.text import IDEA_OUTPUT


def load_featurize(idea: str, parameters: str) -> Callable[..., Any]:
    featurize: Callable[..., Any] | None = getattr(load_idea(idea), "featurize", None)
    if not callable(featurize):
        raise Crash(f"idea.py defines no function `featurize({parameters})`")
    return featurize


def named_columns(returned: Any, rows: int, max_features: float) -> list[tuple[str, Any]]:
    expected = f"a DataFrame, a mapping of columns or a 2-D array, with {rows} rows"
    if isinstance(returned, Mapping) or hasattr(returned, "columns"):
        columns = list(returned.items())
    else:
        try:
            array = np.asarray(returned)
        except ValueError:
            raise Crash(f"featurize returned rows of different lengths; it must return {expected}") from None
        if array.ndim != 2:
            shape = f" of shape {array.shape}" if array.ndim else ""
            raise Crash(f"featurize returned a {type(returned).__name__}{shape}; it must return {expected}")
        if len(array) != rows:
            raise Crash(f"featurize returned an array of shape {array.shape}; it must return {expected}")
        columns = [(f"column {position}", column) for position, column in enumerate(array.T)]
    if not 0 < len(columns) <= max_features:
        raise Crash(f"featurize returned {len(columns)} features; from 1 to {max_features} may be (data.max_features)")
    return [(str(name)[:200], column) for name, column in columns]


def as_numbers(name: str, column: Any, rows: int) -> np.ndarray:
    try:
        if np.iscomplexobj(column):
            raise TypeError("it holds complex numbers")
        values = np.asarray(column, dtype=float)
    except (TypeError, ValueError) as error:
        raise Crash(f"the feature '{name}' is not a column of numbers: {IDEA_OUTPUT}{error}") from None
    check_height(name, values.shape, rows)
    return values


def check_height(name: str, shape: tuple[int, ...], rows: int) -> None:
    if shape != (rows,):
        raise Crash(f"the feature '{name}' has shape {shape}; it must have a value for each of {rows} rows")
