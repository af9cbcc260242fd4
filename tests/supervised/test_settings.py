"""Metrics, files and models as users name them, and the final model's say in a verdict."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support.sales import sales, sales_workspace, task_of

import hillstep
from hillstep.errors import UserError

DEFAULTS = "defaults: [{task: tabular}, _self_]\ndata: {file: all.csv, target_column: y}\n"
RATIO = "def featurize(rows, train):\n    return rows.assign(rate=rows.price / rows.area, day=rows.sold.dt.dayofweek)"
OWN = """
import numpy as np

def too_low(truth, predicted):
    return np.maximum(0.9 * (truth - predicted), 0.1 * (predicted - truth))
"""


@pytest.fixture
def lab(tmp_path):
    lab = sales_workspace(tmp_path)
    lab.write("run_info.yaml", DEFAULTS)
    return lab


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("rmsle", metrics.root_mean_squared_log_error),
        ("mine.too_low", lambda truth, predicted: metrics.mean_pinball_loss(truth, predicted, alpha=0.9)),
        ("f1", lambda truth, predicted: metrics.f1_score(truth, predicted, pos_label="dear")),
        ("sklearn.metrics.matthews_corrcoef", metrics.matthews_corrcoef),
    ],
)
def test_a_metric_judges_and_is_what_the_test_reports(lab, name, reference):
    lab.write("mine.py", OWN)
    if name.endswith(("f1", "corrcoef")):
        sales().assign(y=np.where(sales().y > 4.5, "dear", "usual")).to_csv(lab.root / "all.csv", index=False)
    lab("train", f"autoresearch.metric={name}")
    assert lab.train("Rate", RATIO)["ground"] == "better"
    (final,) = (each for each in lab.json("test", "--output", "t.csv")["estimates"] if each["model"] == "final")
    rows = pd.read_csv(lab.root / "t.csv")
    assert final["score"] == pytest.approx(reference(rows.y, rows.final))
    if name == "mine.too_low":
        lab("export", "-o", "taken")
        lab.write("mine.py", OWN.replace("0.9", "0.8"))
        assert "mine.py changed" in lab("predict", "all.csv", status=2).stderr
        with hillstep.load(lab.root / "taken") as exported:
            assert len(exported.predict(sales()[:3])) == 3


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("rmsle", "never negative"),
        ("f2", "my_metrics"),
        ("math.sqrt", "fails"),
        ("mine.same", "perfect and for random"),
    ],
)
def test_a_metric_that_cannot_work_is_refused(lab, name, cause):
    lab.write("mine.py", "def same(truth, predicted):\n    return 1")
    with pytest.raises(UserError, match=cause):
        task_of(lab, f"autoresearch.metric={name}", all=sales().assign(y=sales().y - 3))


def test_a_training_and_a_test_file_need_no_validation_file(lab):
    files = ("data.file=null", "data.train_file=a.csv", "data.test_file=b.csv")
    task = task_of(lab, *files, a=sales()[:300], b=sales()[300:])
    evaluator = task.evaluator
    assert sorted(evaluator.known.line) == list(range(2, 302)) and 30 < len(evaluator.validation) < 68
    assert "both from a.csv" in task.prepare().facts["Splits"]
    lab("train", *files)
    assert lab.json("test")["details"].items() >= {"test_rows": 100, "fitted_rows": 300}.items()


def test_a_model_may_hold_further_targets(lab):
    lab.write("parts.py", "from sklearn.svm import SVR as Inner")
    block = """
model:
  _target_: sklearn.compose.TransformedTargetRegressor
  regressor:
    _target_: sklearn.pipeline.make_pipeline
    _args_: [{_target_: sklearn.preprocessing.StandardScaler}, {_target_: parts.Inner, C: 7}]
  func: {_target_: numpy.log}
  inverse_func: {_target_: numpy.exp}
"""
    lab.write("run_info.yaml", DEFAULTS + block)
    estimator = task_of(lab).evaluator.model.estimator()
    assert (estimator.regressor[-1].C, estimator.func) == (7, np.log)
    assert lab.json("train")["status"] == "keep"
    lab.write("parts.py", "from sklearn.svm import NuSVR as Inner")
    lab.idea("Rate", RATIO)
    assert "parts.py changed" in lab("train", status=2).stderr


@pytest.mark.parametrize("confirm", [True, False])
def test_a_gain_that_the_final_model_has_already_is_not_kept(lab, confirm):
    """The search model lacks a column at first, which the final model has all along."""
    x = np.random.default_rng(0).uniform(-1, 1, (3, 400)).round(4)
    y = x[0] * x[1] + np.sin(3 * x[2]) + np.random.default_rng(1).normal(0, 0.05, 400)
    pd.DataFrame({"a": x[0], "b": x[1], "c": x[2], "y": y}).to_csv(lab.root / "all.csv", index=False)
    lab.train("Less", "def featurize(rows, train):\n    return rows[['a']]", "model=ridge", f"model.confirm={confirm}")
    trial = lab.train("More", "def featurize(rows, train):\n    return rows[['a', 'c']]")
    assert (trial["ground"], trial["gain"] > 0.2) == ("final" if confirm else "better", True)
