"""The starting idea: the columns as they come. idea.md says why; change the two together.

`rows` and `train` are pandas DataFrames with the same columns and no target. `rows` are the rows to describe. `train`
holds the rows that the model is about to be fitted on, and is the only place to take a statistic from:

    rows["price per room"] = rows["price"] / rows["rooms"]
    rows["weekday"] = rows["sold"].dt.dayofweek
    rows["dear"] = rows["price"] > train["price"].median()
    rows["usual price"] = blocks.group_statistic(rows, train, "price", by="district")

Return categories, dates, text and missing values as they are: hillstep encodes them. `blocks` comes from
`hillstep.tasks.tabular`. It can also ask hillstep for features that need labels, which are filled in afterwards:

    rows["usual target"] = blocks.target_mean(rows, by="district")
    rows["target two weeks ago"] = blocks.lag(rows, 14)  # with data.time_column and data.horizon

An idea may define the model too, as anything with `fit(X, y)` and `predict(X)`. `learner` is the run's own:

    def make_model(learner):
        return TransformedTargetRegressor(learner, func=np.log, inverse_func=np.exp)
"""


def featurize(rows, train):
    """A table with a row for each of `rows`, in their order."""
    return rows
