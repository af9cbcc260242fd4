"""Features for idea.py to import.

Those that take `train` give their values at once. `target_mean`, `nearby_target`, `lag` and `rolling` need rows or
labels that an idea does not get, so hillstep fills them in afterwards: return them as they are.
"""

import json
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from hillstep.tasks.supervised.scoring.child import named_columns
from hillstep.tasks.tabular.encoding import by_name
from hillstep.tasks.tabular.requests import Requested

Keys: TypeAlias = str | pd.Series | list[str | pd.Series] | None  # columns of `rows` by name, or values for its rows
BANDS = 60  # no more than a boosting model has bins


def group_statistic(
    rows: pd.DataFrame, train: pd.DataFrame, column: str, by: str | list[str], statistic: str = "mean"
) -> pd.Series:
    """The mean, median, std, min, max or size of `column` over the training rows that agree with the row in `by`.

    A group that `train` lacks has no value.
    """
    keys = [by] if isinstance(by, str) else by
    both = pd.concat([train[keys], rows[keys]], ignore_index=True)
    groups = both.groupby(keys, observed=True, dropna=False, sort=False).ngroup().to_numpy()
    known = train[column].groupby(groups[: len(train)]).agg(statistic)
    return pd.Series(known.reindex(groups[len(train) :]).to_numpy(float), rows.index)


def frequency(rows: pd.DataFrame, train: pd.DataFrame, *columns: str) -> pd.Series:
    """The share of the training rows that agree with the row in all these columns.

    A training row counts itself and a new row cannot, so a value seen once counts as one never seen.
    """
    return group_statistic(rows, train, columns[0], list(columns), "size").fillna(1) / len(train)


def band(rows: pd.DataFrame, train: pd.DataFrame, column: str, count: int = BANDS) -> pd.Series:
    """Which of `count` bands the value lies in, where each band holds as many of `train`'s different values."""
    values = np.unique(train[column].dropna())
    edges = values[np.arange(1, count) * len(values) // count] if len(values) else values
    return pd.Series(np.searchsorted(edges, rows[column], "right"), rows.index).where(rows[column].notna())


def nearby_mean(rows: pd.DataFrame, train: pd.DataFrame, column: str, near: list[str], count: int = 20) -> pd.Series:
    """The mean of `column` over the `count` training rows nearest in the columns `near`, which are not rescaled."""
    from scipy.spatial import KDTree

    known, placed = train.dropna(subset=[column, *near]), rows[near].notna().all(axis=1).to_numpy()
    means = np.full(len(rows), np.nan)
    if len(known):
        ranks = range(1, min(count, len(known)) + 1)
        nearest = KDTree(known[near].to_numpy(float)).query(rows[near].to_numpy(float)[placed], ranks)[1]
        means[placed] = known[column].to_numpy(float)[nearest].mean(axis=1)
    return pd.Series(means, rows.index)


def target_mean(rows: pd.DataFrame, by: Keys) -> pd.Series:
    """Target encoding: the mean target of other training rows that agree in `by`, or each class's share of them."""
    return _requested(rows, by)


def nearby_target(rows: pd.DataFrame, near: list[str], count: int = 10) -> pd.Series:
    """The mean target of the `count` other training rows nearest in the input columns `near`, each standardised."""
    return _requested(rows, None, near=[near] if isinstance(near, str) else list(near), count=int(count))


def lag(rows: pd.DataFrame, before: float, column: str | None = None, by: Keys = None) -> pd.Series:
    """The latest value that is at least `before` older than the row: days, if data.time_column holds dates.

    It is the target's unless `column` names an input, and then `before` must be at least data.horizon. With `by`, only
    rows that agree in it count. Rows of one moment are averaged.
    """
    return rolling(rows, before, 0, "mean", column, by)


def rolling(
    rows: pd.DataFrame,
    before: float,
    window: float,
    statistic: str = "mean",
    column: str | None = None,
    by: Keys = None,
) -> pd.Series:
    """The mean, std, min or max over a `window` of time that ends `before` the row. The rest is as for `lag`."""
    return _requested(rows, by, before=float(before), window=float(window), statistic=statistic, column=column)


def _requested(rows: pd.DataFrame, by: Keys, **request: Any) -> pd.Series:
    keys = np.zeros(len(rows), np.uint64)
    for key in [] if by is None else by if isinstance(by, list) else [by]:
        values = pd.Series(rows[key] if isinstance(key, str) else key)
        numeric = pd.api.types.is_numeric_dtype(values)  # whole numbers are floats wherever one is missing
        values = values.astype(float) + 0.0 if numeric else values.astype(object).where(values.notna(), "")
        keys = keys * np.uint64(1_000_003) + pd.util.hash_pandas_object(values, index=False).to_numpy()
    distinct, index = np.unique(keys >> np.uint64(12), return_inverse=True)  # as many bits as a float holds
    text = json.dumps(request)
    return pd.Series(np.array([Requested(text, float(key)) for key in distinct], object)[index], rows.index)


def as_frame(returned: Any, rows: pd.DataFrame) -> pd.DataFrame:
    """Whatever another `featurize` returned for `rows`, as a DataFrame to add columns to."""
    columns = by_name(named_columns(returned, len(rows), np.inf))
    return pd.DataFrame({name: pd.Series(column).set_axis(rows.index) for name, column in columns.items()})
