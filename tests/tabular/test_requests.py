"""Features that hillstep computes from labels: none has anything from its own row's, or from too late a time."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.sales import task_of
from support.workspaces import Workspace

import hillstep
from hillstep.errors import Crash, UserError
from hillstep.tasks import Bench

RUN_INFO = "defaults: [{task: tabular}, _self_]\ndata: {file: all.csv, target_column: y}\n"
FORECAST = ("data.time_column=day", "data.horizon=3")


def idea(**columns):
    lines = "".join(f"    rows['{name}'] = {code}\n" for name, code in columns.items())
    return f"from hillstep.tasks.tabular import blocks\n\ndef featurize(rows, train):\n{lines}    return rows\n"


def visits(days=240):
    """Two shops, each on a random walk of its own."""
    rng, dates = np.random.default_rng(0), pd.date_range("2021-01-01", periods=days)
    walks = 50 + rng.normal(size=(days, 2)).cumsum(axis=0) + 9 * (dates.dayofweek.to_numpy() > 4)[:, None]
    frame = pd.DataFrame({"day": dates.repeat(2), "shop": ["north", "south"] * days, "y": walks.ravel().round(3)})
    return frame.assign(rain=rng.random(2 * days).round(4))


def houses(count=900, seed=0):
    rng = np.random.default_rng(seed)
    street, place = rng.integers(150, size=count), rng.random((2, count)).round(4)
    y = np.random.default_rng(5).normal(size=150)[street] + rng.normal(0, 0.2, count)
    return pd.DataFrame({"street": [f"s{n}" for n in street], "lat": place[0], "lon": place[1], "y": y.round(4)})


def lab_of(root, frame):
    lab = Workspace(root, "tabular")
    lab.write("run_info.yaml", RUN_INFO)
    frame.to_csv(root / "all.csv", index=False)
    return lab


def featurizer(lab, code, *overrides):
    lab.write("tried/idea.py", code)
    evaluator = task_of(lab, *overrides).evaluator
    return evaluator, evaluator.featurizer(Bench(lab.root / "tried", lab.root / "made", lab.root / "log"))


def test_no_row_gets_anything_from_its_own_label_or_from_a_held_out_one(tmp_path):
    code = idea(
        mean="blocks.target_mean(rows, ['street', rows.lat > 0.5])", near="blocks.nearby_target(rows, ['lat', 'lon'])"
    )
    evaluator, featurize = featurizer(lab_of(tmp_path, houses()), code)
    train, held = evaluator.train, evaluator.validation
    before = featurize(train, held, checked=True).values[:, -2:]
    assert (featurize(train, replace(held, target=held.target + 100)).values[:, -2:] == before).all()
    moved = (
        featurize(replace(train, target=train.target + 100 * (np.arange(len(train)) == 7)), held).values[:, -2:]
        - before
    )
    assert moved[7] == pytest.approx([0, 0], abs=100 / len(train))  # its share of the overall mean
    assert (moved.max(axis=0) > 5).all()


def test_each_class_gets_its_share(tmp_path):
    frame = houses().assign(y=lambda table: pd.qcut(table.y, 3, ["low", "middle", "top"]))
    evaluator, featurize = featurizer(lab_of(tmp_path, frame), idea(mean="blocks.target_mean(rows, 'street')"))
    features = featurize(evaluator.train, evaluator.validation)
    assert features.names[-3:] == ["mean = low", "mean = middle", "mean = top"]
    assert features.values[:, -3:].sum(axis=1) == pytest.approx(1)
    assert (features.values[:, -3:].argmax(axis=1) == evaluator.known.target).mean() > 0.6


def test_the_past_is_what_pandas_gives(tmp_path):
    rolled = {name: f"blocks.rolling(rows, 3, 7, '{name}', by='shop')" for name in ("mean", "std", "min", "max")}
    code = idea(
        lag="blocks.lag(rows, 4, by='shop')",
        both="blocks.lag(rows, 3)",
        rained="blocks.lag(rows, 1, 'rain', 'shop')",
        **rolled,
    )
    evaluator, featurize = featurizer(lab_of(tmp_path, frame := visits()), code, *FORECAST)
    features = featurize(evaluator.train, evaluator.validation, checked=True)
    found = pd.DataFrame(features.values, evaluator.known.line - 2, features.names).sort_index()[30:]
    shops = frame.groupby("shop")
    expected = {
        "lag": shops.y.shift(4),
        "rained": shops.rain.shift(1),
        "both": frame.groupby("day").y.transform("mean").shift(6),
    }
    for name in rolled:
        options = {"ddof": 0} if name == "std" else {}
        expected[name] = shops.y.transform(lambda y, n=name, o=options: getattr(y.shift(3).rolling(7), n)(**o))
    for name, column in expected.items():
        assert found[name].to_numpy() == pytest.approx(column[found.index].to_numpy()), name


@pytest.mark.parametrize(
    ("code", "overrides", "cause"),
    [
        ("blocks.lag(rows, 2)", FORECAST, r"at least 3 \(data.horizon\)"),
        ("blocks.rolling(rows, 3, -9)", FORECAST, "`window`"),
        ("blocks.lag(rows, 0, 'y')", FORECAST, "'y' is not an input"),
        ("blocks.lag(rows, -1, 'rain')", FORECAST, "at least 0"),
        ("blocks.lag(rows, 3)", FORECAST[:1], "needs data.horizon"),
        ("blocks.lag(rows, 3)", (), "needs data.time_column"),
        ("blocks.lag(rows, 3) * 2", FORECAST, "no values yet"),
        ("rows['y']", (), "'y' is the target, and is withheld from featurize on purpose"),
        ("train.groupby('shop')['y'].mean()", (), "withheld"),
        ("train.y.mean()", (), "withheld"),
    ],
)
def test_what_cannot_be_had_is_refused_with_the_cause(tmp_path, code, overrides, cause):
    evaluator, featurize = featurizer(lab_of(tmp_path, visits()), idea(x=code), *overrides)
    with pytest.raises(Crash, match=cause):
        featurize(evaluator.train, evaluator.validation)


def test_a_model_cannot_read_a_label_from_a_later_rows_lag(tmp_path):
    peeking = """
class Peek:
    def fit(self, X, y):
        pass

    def predict(self, X):
        later = dict(zip(X["day"] - 3, X["lag"]))
        return [later.get(day, 50) for day in X["day"]]

make_model = Peek
"""
    lab = lab_of(tmp_path, visits())
    lab("train", *FORECAST)
    assert "differently among other rows" in lab.train("Peek", idea(lag="blocks.lag(rows, 3)") + peeking)["reason"]


def test_the_built_in_researcher_forecasts_from_the_rows_that_come_with_the_new_ones(tmp_path):
    whole = visits(420)
    lab = lab_of(tmp_path, whole[:800])
    lab("run", *FORECAST, "autoresearch.max_iterations=3")
    assert "blocks.lag(rows, 3" in lab.read("tabular/idea.py")
    scores = {each["model"]: each["score"] for each in lab.json("test")["estimates"]}
    assert scores["final"] < 0.7 * scores["reference"]
    new = whole[:806].assign(y=whole.y[:800])
    with hillstep.open(lab.root) as run:
        assert np.abs(run.predict(new).predicted - whole.y)[800:806].mean() < 3
        with pytest.raises(UserError, match="it needs the target as it was"):
            run.predict(new[800:])


def test_target_encoding_is_delivered_and_the_transformer_fits_it_without_a_leak(tmp_path):
    lab = lab_of(tmp_path, known := houses())
    lab("train", "model.confirm=false")  # the final model can learn streets by itself
    assert lab.train("Streets", idea(mean="blocks.target_mean(rows, 'street')"))["ground"] == "better"
    with hillstep.open(lab.root) as run:
        new, transformer = houses(300, seed=1), run.transformer()
        predicted = run.predict(new)
    assert np.abs(predicted.predicted - new.y).mean() < 0.45
    assert new.y.between(predicted.predicted_low, predicted.predicted_high).mean() > 0.85
    inputs, noise = known.drop(columns="y"), np.random.default_rng(0).normal(size=len(known))
    fitted = transformer.fit_transform(inputs, noise)[:, list(transformer.get_feature_names_out()).index("mean")]
    assert abs(np.corrcoef(fitted, noise)[0, 1]) < 0.12
    with pytest.raises(UserError, match="need labels"):
        transformer.fit(inputs)
