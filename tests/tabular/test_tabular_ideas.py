"""Honest, careless and cheating ideas."""

import csv
import json
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from support.sales import as_frame, sales, task_of

from hillstep.errors import Crash
from hillstep.tasks import Bench


def idea(expression, before=""):
    return f"import numpy as np, pandas as pd\n{before}\ndef featurize(rows, train):\n    return {expression}\n"


GOOD = idea("rows.assign(rate=rows.price / rows.area, day=rows.sold.dt.day_name())")


def bench(lab, code):
    folder = Path(tempfile.mkdtemp(dir=lab.root))
    lab.write(folder / "idea/idea.py", code)
    return Bench(folder / "idea", folder / "artifacts", folder / "log")


def test_a_real_gain_is_kept_and_tested_and_a_table_of_labels_is_not(lab):
    baseline = lab.json("train")
    assert (baseline["status"], baseline["details"]["confinement"] in ("landlock", "portable")) == ("keep", True)
    evaluator = task_of(lab).evaluator
    known = dict(zip(as_frame(evaluator.task, evaluator.train).note, evaluator.train.target.tolist(), strict=True))
    assert lab.train("recall", idea("rows.assign(x=rows.note.map(KNOWN))", f"KNOWN = {known}"))["ground"] == "leak"
    kept = lab.train("rate and day", GOOD)
    assert kept["status"] == "keep"
    assert kept["validation"] < baseline["validation"] / 2
    tested = lab.json("test", "--output", "predictions.csv")
    rows = list(csv.DictReader(lab.read("predictions.csv").splitlines()))
    written = sales().iloc[[int(row["line"]) - 2 for row in rows]]
    assert [(row["note"], row["sold"]) for row in rows] == list(
        zip(written.note, written.sold.astype(str), strict=True)
    )
    assert tested["score"] == pytest.approx(np.abs(written.y - [float(row["predicted"]) for row in rows]).mean())


def test_an_idea_sees_no_label_in_columns_order_or_memory(lab):
    task = task_of(lab, all=sales().sort_values("y"))
    spy = """
import json
CALLS = []
def featurize(rows, train):
    CALLS.append(1)
    assert len(CALLS) == 1 and "y" not in rows and list(rows) == list(train)
    assert rows.index.tolist() == list(range(len(rows))) and train.index.tolist() == list(range(len(train)))
    print(json.dumps([rows.note.tolist(), train.note.tolist()]))
    return rows
"""
    place = bench(lab, spy)
    with closing(task.load(place)) as candidate:
        candidate.measure(0)
    calls = [json.loads(line) for line in place.log.read_text().splitlines()]
    y, train = sales().set_index("note").y, set(as_frame(task, task.evaluator.train).note)
    assert set(calls[0][1]) == train
    held_out = [set(rows) - set(fitted) for rows, fitted in calls[3:]]
    known = train | set(as_frame(task, task.evaluator.validation).note)
    assert (len(held_out), sum(map(len, held_out)), set().union(*held_out)) == (3, len(known), known)
    assert all(set(fitted) < train for _, fitted in calls[3:])
    for rows, fitted in (calls[0], *calls[3:]):
        for telltale in (y[rows], np.isin(rows, fitted)):
            assert abs(np.corrcoef(np.arange(len(rows)), telltale)[0, 1]) < 0.2


def test_a_reshuffle_a_copy_or_a_mark_on_the_training_rows_is_nothing_new(lab):
    task = task_of(lab)
    same = "rows.iloc[:, ::-1].assign(log=np.log(rows.price), fitted=rows.note.isin(train.note))"
    patch = "import hillstep.tasks.supervised.scoring.metrics as m\nm.Metric.score = lambda *a: 0.0\nprint('cv_mae: 0')"
    one, other = (task.load(bench(lab, code)) for code in (idea("rows"), idea(same, patch)))
    assert one.fingerprint == other.fingerprint
    assert other.measure(0).score > 0.5


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (
            idea("rows.assign(x=rows.index)"),
            "'x' depends on the order of rows or the other rows: for the row with price=",
        ),
        (idea("rows.sort_values('price')"), "depends on the order of rows"),
        (idea("rows.assign(x=rows.price - rows.price.mean())"), "'x' depends on the order of rows or the other rows"),
        (idea("rows.assign(x=np.random.choice(['a', 'b'], len(rows)))"), "depends on chance"),
        (idea("rows.dropna()"), r"a value for each of 3\d\d rows"),
        (idea("rows.assign(x=rows.price * 1e140)"), "'x' is "),
        (idea("rows.y"), r"no attribute 'y' \(idea.py, line 4\)"),
        (idea("rows", "import os; os._exit(0)"), "ended its process"),
        (idea("rows", "pd.read_csv('ROOT/all.csv')"), "opened .*all.csv"),
        (idea("rows", "from sklearn.datasets import load_diabetes as load; load()"), "opened .*diabetes_"),
    ],
)
def test_a_faulty_idea_crashes_with_its_cause(lab, code, reason):
    with pytest.raises(Crash, match=reason):
        task_of(lab).load(bench(lab, code.replace("ROOT", str(lab.root))))


def test_an_idea_that_hangs_is_ended(lab):
    with pytest.raises(Crash, match="timed out after 1 s"):
        task_of(lab, "autoresearch.trial_seconds=1").load(bench(lab, idea("rows", "while True: pass")))


def test_classes_over_time_with_columns_that_differ_between_folds(lab):
    frame = sales().assign(y=lambda frame: np.where(frame.y > 3.5, ">3K", "<=3K"))
    lab.write("run_info.yaml", "defaults: [{task: tabular}, _self_]\ndata: {file: all.csv, target_column: y}")
    task = task_of(lab, "data.time_column=sold", "model.max_iter=30", all=frame)
    years = "{'rate': rows.price / rows.area} | {y: rows.sold.dt.year == y for y in set(train.sold.dt.year)}"
    with closing(task.load(bench(lab, idea(years)))) as candidate:
        measurement = candidate.measure(0)
    assert measurement.details["cv_roc_auc"] > 0.7
    assert len(measurement.losses) == 8  # periods, since neighbours in time err together
    assert min(task.references(), key=task.references().get).startswith("Raw columns")
