"""Inside the sandbox: call the idea's `featurize` and save what it returns as plain arrays."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from hillstep.chemistry.compositions import Compositions
from hillstep.errors import Crash
from hillstep.sandbox.child import load_idea

SEARCH_SECONDS = 3  # for the formula on which an idea raises


def main(idea: str, inputs: str, max_features: int) -> None:
    with np.load(inputs) as arrays:
        compositions, sample = Compositions(arrays["numbers"], arrays["amounts"]), arrays["sample"]
    results: dict[str, Any] = {}
    for name, rows in (("all", compositions), ("sample", compositions[sample]), ("again", compositions[sample])):
        featurize = getattr(load_idea(idea), "featurize", None)
        if not callable(featurize):
            raise Crash("idea.py defines no function `featurize(compositions)`")
        try:
            returned = featurize(rows)
        except Exception as error:
            if culprit := _culprit(featurize, rows, type(error)):
                error.add_note(f"It fails on {culprit}.")
            raise
        results[f"{name}_names"], results[name] = _as_table(returned, len(rows), max_features)
    np.savez("features.npz", **results)


def _culprit(featurize: Any, rows: Compositions, kind: type[Exception]) -> str | None:
    """A formula that raises the error by itself, found by halving."""
    from hillstep.chemistry.formulas import spell

    def fails(rows: Compositions) -> bool:
        try:
            featurize(rows)
        except Exception as error:
            return isinstance(error, kind)
        return False

    if all(fails(rows[[row]]) for row in range(0, len(rows), len(rows) // 8 + 1)):
        return f"every formula that was tried, such as {spell(rows.formula(0))}"
    deadline = time.monotonic() + SEARCH_SECONDS
    while len(rows) > 1 and time.monotonic() < deadline:
        half = len(rows) // 2
        rows = rows[:half] if fails(rows[:half]) else rows[half:]
    return spell(rows.formula(0)) if len(rows) == 1 and fails(rows) else None


def _as_table(returned: Any, rows: int, max_features: int) -> tuple[np.ndarray, np.ndarray]:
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
    table = np.empty((rows, len(columns)), order="F")
    for position, (name, column) in enumerate(columns):
        try:
            if np.iscomplexobj(column):
                raise TypeError("it holds complex numbers")
            values = np.asarray(column, dtype=float)
        except (TypeError, ValueError) as error:
            raise Crash(f"the feature '{name}' is not a column of numbers: {error}") from None
        if values.shape != (rows,):
            raise Crash(f"the feature '{name}' has shape {values.shape}; it must have a value for each of {rows} rows")
        table[:, position] = values
    return np.array([str(name)[:200] for name, _ in columns]), table
