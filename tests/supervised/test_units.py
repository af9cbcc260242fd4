"""The unit of a feature or of the target changes no result."""

from pathlib import Path

import numpy as np
import pytest

from hillstep.errors import Crash
from hillstep.tasks.supervised.final import members
from hillstep.tasks.supervised.scoring import threads
from hillstep.tasks.supervised.scoring.columns import canonical
from hillstep.tasks.supervised.scoring.features import Features, Subjects, check_repeatable
from hillstep.tasks.supervised.scoring.models import Model
from hillstep.tasks.supervised.search import ranking
from hillstep.text import cell, number

RNG = np.random.default_rng(0)
X = RNG.random((300, 3))
Y = 3 * X[:, 0] + np.sin(6 * X[:, 1]) + RNG.normal(0, 0.1, 300)
UNITS = [(1e-30, 0), (1e-9, 0), (1e30, 0), (1, 1.7e12), (1e-3, -1e9)]  # a factor and an offset
MODELS = {
    "extra trees": {"_target_": "sklearn.ensemble.ExtraTreesRegressor", "n_estimators": 30},
    "random forest": {"_target_": "sklearn.ensemble.RandomForestRegressor", "n_estimators": 10},
    "boosting": {"_target_": "sklearn.ensemble.HistGradientBoostingRegressor", "max_iter": 30},
    "LightGBM": {"_target_": "hillstep.tasks.supervised.scoring.boosting.BoostedRegressor", "huber": 0.1},
    "ridge": {"_target_": "hillstep.tasks.supervised.scoring.models.ridge"},
    "support vectors": {"_target_": "sklearn.svm.SVR", "C": 10},
    "neighbours": {"_target_": "sklearn.neighbors.KNeighborsRegressor"},
    "lasso": {"_target_": "sklearn.linear_model.Lasso", "alpha": 0.05},
}
LEARNERS = {
    name: lambda block=block: members.SearchModel(Model(block, 0, Path(), openmp=False))
    for name, block in MODELS.items()
} | {
    "the final forest": lambda: members.Forest(0, median=True),
    "the final boosting": lambda: members.Boosting(0),
    "the final additive model": lambda: members.Additive(0),
    "the final process": lambda: members.Kernel(0),
}


@pytest.mark.parametrize("name", LEARNERS)
def test_every_model_has_the_same_relative_error_in_any_unit(name):
    def error(factor, offset):
        x, y = X * [factor, 1, 1] + [offset, 0, 0], Y * factor + offset
        return np.abs(LEARNERS[name]().fit(x[:200], y[:200]).predict(x[200:]) - y[200:]).mean() / factor

    with threads.single("openmp"):
        usual = error(1, 0)
        assert usual < 0.5
        for factor, offset in UNITS:
            assert error(factor, offset) == pytest.approx(usual, rel=0.1 if offset else 1e-3), (factor, offset)


def test_a_random_forest_on_ordinary_data_is_scikit_learns_own():
    from sklearn.ensemble import RandomForestRegressor

    block = {"n_estimators": 10, "min_samples_leaf": 8}  # in smaller leaves, rounding decides between equal splits
    model = Model(block | {"_target_": "sklearn.ensemble.RandomForestRegressor"}, 0, Path())
    plain = RandomForestRegressor(**block, random_state=0).fit(X[:200], Y[:200]).predict(X[200:])
    assert model.predict(model.fit(X[:200], Y[:200], 0), X[200:]) == pytest.approx(plain, abs=1e-5)


@pytest.mark.parametrize("column", [10 ** (12 * X[:, 0] - 20), np.where(X[:, 1] > 0.95, 0, 1.7e12 + X[:, 0])])
def test_trees_see_a_column_of_many_decades_and_timestamps_with_gaps_coded_as_zero(column):
    model = Model(MODELS["random forest"], 0, Path())
    predicted = model.predict(model.fit(column[:200, None], X[:200, 0], 0), column[200:, None])
    assert np.quantile(np.abs(predicted - X[200:, 0]), 0.85) < 0.02


@pytest.mark.parametrize("usual", [0, 0.3])
def test_trees_do_not_split_on_rounding(usual):
    column = np.where(X[:, 1] > 0.9, 1, usual + (X[:, 0] > 0.5) * 1e-16)[:, None]
    model = Model(MODELS["extra trees"], 0, Path())
    assert len(set(model.predict(model.fit(column, Y, 0), column))) == 2


def test_a_target_keeps_its_sign_or_its_unit_for_a_model_that_needs_that():
    counts = np.exp(Y) + 1e9
    poisson = Model(MODELS["random forest"] | {"criterion": "poisson"}, 0, Path())
    assert np.abs(poisson.predict(poisson.fit(X, counts, 0), X) - counts).mean() < 1
    fixed = {"_target_": "sklearn.dummy.DummyRegressor", "strategy": "constant", "constant": 7, "rescale_target": False}
    model = Model(fixed, 0, Path())
    assert set(model.predict(model.fit(X, Y, 0), X)) == {7}


@pytest.mark.parametrize(("factor", "offset"), UNITS)
def test_columns_are_told_apart_and_ranked_alike(factor, offset):
    x, y = X * factor + offset, Y[:, None] * factor + offset
    for by_rank in (True, False):
        assert len(canonical(x, by_rank).columns) == 3
        assert offset or canonical(x, by_rank) == canonical(X, by_rank)
    values = ranking.standardised(np.column_stack([x, np.full(300, 0.1 * factor + offset)]), clip=False)
    assert [column for column, _ in ranking.weakest_for_lines(values, y, range(4))] == [3, 2, 1, 0]
    assert np.argsort(ranking.forest_importances(values, y)).tolist() == [3, 2, 1, 0]


@pytest.mark.parametrize(("factor", "offset"), UNITS)
def test_a_feature_that_depends_on_chance_is_caught_and_rounding_is_not(factor, offset):
    def check(again):
        tables = {"all": column, "sample": column, "again": again}
        tables = {call: Features(["x"], values, {}) for call, values in tables.items()}
        check_repeatable(tables, np.arange(300), Subjects(str, "rows", ""))

    column = X[:, :1] * factor + offset
    check(np.nextafter(column, np.inf))
    with pytest.raises(Crash, match="depends on chance"):
        check(column[::-1])


def test_numbers_are_written_with_the_digits_in_which_they_differ():
    assert number(1700000123.456, spread=50) == "1700000123.5"
    assert number(1.23456789e-20, spread=1e-20) == "1.23457e-20"
    assert [cell("-1.5e-09"), cell("-1e5+cmd")] == ["-1.5e-09", "'-1e5+cmd"]
