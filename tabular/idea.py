"""The starting idea: the columns as they come. idea.md says why; change the two together.

`rows` and `train` are pandas DataFrames with the same columns and no target. `rows` are the rows to describe. `train`
holds the rows that the model is about to be fitted on, and is the only place to take a statistic from:

    rows["price per room"] = rows["price"] / rows["rooms"]
    rows["weekday"] = rows["sold"].dt.dayofweek
    rows["dear"] = rows["price"] > train["price"].median()
    rows["usual price"] = blocks.group_statistic(rows, train, "price", by="district")

The last needs `from hillstep.tasks.tabular import blocks`. Return categories, dates, text and missing values as they
are: hillstep encodes them.
"""


def featurize(rows, train):
    """A table with a row for each of `rows`, in their order."""
    return rows
