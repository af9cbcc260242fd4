"""Features that take statistics from `train`, for idea.py to import."""

from typing import Any

import numpy as np
import pandas as pd

from hillstep.tasks.supervised.scoring.child import named_columns
from hillstep.tasks.tabular.encoding import by_name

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


def as_frame(returned: Any, rows: pd.DataFrame) -> pd.DataFrame:
    """Whatever another `featurize` returned for `rows`, as a DataFrame to add columns to."""
    columns = by_name(named_columns(returned, len(rows), np.inf))
    return pd.DataFrame({name: pd.Series(column).set_axis(rows.index) for name, column in columns.items()})
