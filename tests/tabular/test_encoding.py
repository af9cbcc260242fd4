"""From what an idea returns to numbers, and the blocks that ideas import."""

import numpy as np
import pandas as pd
import pytest

from hillstep.errors import Crash
from hillstep.tasks.tabular import blocks, encoding


def encoded(column, fitted=slice(None)):
    table = encoding.plain([("x", column)], len(column))
    features = encoding.encode(table, encoding.learn(table, fitted))
    return dict(zip(features.names, features.values.T.tolist(), strict=True))


@pytest.mark.parametrize(
    "column",
    [
        [1, None, 3, 4],
        np.array([1, np.inf, 3, 4]),
        pd.Series([1, pd.NA, 3, 4], dtype="Int64"),
        pd.Series([1, pd.NA, 3, 4], dtype=object),
        pd.Series([1.0, None, 3.0, 4.0], dtype="category"),
        pd.to_timedelta([1, None, 3, 4], "D"),
        pd.Series(pd.to_datetime(["2020-01-02", None, "2020-01-04", "2020-01-05"])),
        pd.cut([1.5, np.nan, 3.5, 4.5], range(6)),
    ],
)
def test_a_gap_becomes_the_median_and_is_marked(column):
    assert encoded(column) == {"x": [1, 3, 3, 4], "x is missing": [0, 1, 0, 0]}


def test_rules_come_from_the_fitted_rows_alone():
    assert encoded([1, 2, 3, None, 100, 100, 100], slice(3)) == {"x": [1, 2, 3, 2, 100, 100, 100]}
    assert encoded([*"aabb", None, None, *"ccc"], slice(6)) == {
        "x is missing": [0, 0, 0, 0, 1, 1, 0, 0, 0],
        "x = a": [1, 1, 0, 0, 0, 0, 0, 0, 0],
        "x = b": [0, 0, 1, 1, 0, 0, 0, 0, 0],
    }


def test_free_text_gives_words_and_cannot_name_a_row():
    features = encoded([f"{'Good' if n % 2 else 'worn'} {n}" for n in range(100, 200)])
    assert features["x has 'good'"] == [0, 1] * 50
    assert len(set(zip(*features.values(), strict=True))) == 2


@pytest.mark.parametrize(
    ("column", "cause"), [(pd.Series([[1], [2]]), "lists"), ([1j, 2j], "complex"), ([1], "shape"), (5, "shape")]
)
def test_what_is_no_column_is_a_crash(column, cause):
    with pytest.raises(Crash, match=cause):
        encoding.plain([("x", column)], 2)


def test_blocks_take_their_statistics_from_train():
    train = pd.DataFrame({"key": pd.Categorical(["a", "a", None, "b"]), "x": [1.0, 3, 7, 9], "at": [0.0, 1, 5, 6]})
    rows = pd.DataFrame({"key": ["a", None, "new"], "x": [100, np.nan, 0], "at": [0.2, np.nan, 9]}, index=[7, 8, 9])
    for found, expected in (
        (blocks.group_statistic(rows, train, "x", by="key"), [2, 7, np.nan]),
        (blocks.frequency(rows, train, "key"), [0.5, 0.25, 0.25]),
        (blocks.nearby_mean(rows, train, "x", ["at"], 2), [2, np.nan, 8]),
        (blocks.band(rows, train, "x", 2), [1, np.nan, 0]),
    ):
        pd.testing.assert_series_equal(found, pd.Series(expected, rows.index), check_names=False)
