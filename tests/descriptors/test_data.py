"""From the user's files to the splits."""

import gzip
import json

import numpy as np
import pytest
from support.workspaces import materials, materials_workspace, table

from hillstep import config
from hillstep.errors import UserError
from hillstep.loop.worker import make_task
from hillstep.tasks.descriptors.rows import MaterialRows
from hillstep.tasks.supervised.scoring.folds import assign_folds

ONE_FILE = {"data": {"file": "all.csv", "target_column": "y"}}


@pytest.fixture
def lab(tmp_path):
    return materials_workspace(tmp_path)


def task_of(lab, *overrides, run_info=None):
    run_info = config.read_run_info(lab.root) if run_info is None else run_info
    task = make_task(config.compose(lab.root, run_info, overrides), lab.root)
    task.prepare()
    return task


def splits(task):
    return [MaterialRows.load(task.cache / f"{name}.npz") for name in ("train", "validation", "test")]


def test_the_demo_is_per_atom_and_whole(lab):
    train, validation, test = splits(task_of(lab, run_info={}))
    rows = train + validation + test
    assert len(rows) == 2135
    assert rows.target[rows.written == b"Al2O3"] == pytest.approx(-1675.7 / 96.485 / 5, rel=0.01)


def test_one_material_stays_on_one_side_under_any_spelling(lab):
    spellings = [(f"Fe{n}O{n + 1}", f"O{n + 1}Fe{n}", f"Fe{2 * n}O{2 * n + 2}") for n in range(1, 80)]
    lab.write("all.csv", table([(text, n + k) for n, three in enumerate(spellings) for k, text in enumerate(three)]))
    parts = splits(task_of(lab, run_info=ONE_FILE))
    assert sum(len(set(part.material)) for part in parts) == 79
    folds = assign_folds(parts[0].group, parts[0].target, 3, seed=5)
    assert len(set(zip(parts[0].material, folds, strict=True))) == len(set(parts[0].material))


def test_a_chemical_system_can_stay_on_one_side(lab):
    lab.write("all.csv", table(materials()))
    parts = splits(task_of(lab, "cv.group_by=chemical_system", run_info=ONE_FILE))
    assert sum(len(np.unique(part.numbers, axis=0)) for part in parts) == 45


def test_the_order_and_form_of_a_file_change_nothing(lab):
    lab.write("all.csv", table(materials()))
    clean = task_of(lab, run_info=ONE_FILE)
    before = splits(clean), clean.test_fingerprint()
    text = "My data\n" + table(materials()[::-1], " Composition ,Y").replace(",", ";").replace(".", ",")
    (lab.root / "all.csv").write_bytes(text.encode("utf-16"))
    saved = task_of(lab, run_info=ONE_FILE)
    assert saved.test_fingerprint() == before[1]
    for one, other in zip(before[0], splits(saved), strict=True):
        assert (one.written.tolist(), one.target.tolist()) == (other.written.tolist(), other.target.tolist())


def test_overlap_between_the_users_splits_is_named_and_left_out(lab):
    lab.write("data/train.csv", table([*materials()[:260], ("Fe2O3", 1), ("NaCl", 2)]))
    lab.write("data/validation.csv", table([*materials()[260:330], ("O6Fe4", 1)]))
    lab.write("data/test.csv", table([*materials()[330:], ("ClNa", 2)]))
    task = task_of(lab)
    assert "Fe2O3 (line 262)" in task.prepare().warnings[0]
    assert len(task.evaluator.train) == 261
    lab("train")
    details = lab.json("test")["details"]
    assert "NaCl (line 263)" in details["note"]
    assert details["fitted_rows"] == 331


def test_all_bad_rows_are_listed_at_once_or_skipped(lab):
    lab.write("data/train.csv", table([("La1-xSrxMnO3", 1), ("Fe2O3", "high"), *materials()[:260], ("NaN", -999)]))
    lab.write("data/validation.csv", table([("", 2), *materials()[260:330]]))
    message = lab.refused("train")
    for place in ("train.csv, line 2: ", "train.csv, line 3: ", "train.csv, line 264: ", "validation.csv, line 2: "):
        assert place in message
    assert "Skipped 4 bad rows" in task_of(lab, "data.on_bad_row=skip").prepare().warnings[0]


def test_the_test_file_is_not_read_before_the_test(lab):
    lab.write("data/test.csv", "not a table at all")
    task = task_of(lab)
    assert list(task.inputs()) == ["data/train.csv", "data/validation.csv"]
    (lab.root / "data/test.csv").unlink()
    assert task.test_fingerprint() is None


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.train_file=trian.csv", "Did you mean 'train.csv'"),
        ("data.target_column=null", "Set data.target_column .* y"),
        ("data.composition_column=compositon", "Did you mean 'composition'"),
        ("data.validation_file=train.csv", "must hold different ones"),
        ("autoresearch.metric=mea", "Did you mean 'mae'"),
        ("autoresearch.metric=roc_auc", "different values"),
        ("model.n_estimator=5", "Did you mean 'n_estimators'"),
        ("model.n_estimators=-5", "does not work"),
        ("model._target_=sklearn.ensemble.ExtraTreesClassifier", "needs a regressor"),
    ],
)
def test_a_mistake_is_named(lab, override, message):
    with pytest.raises(UserError, match=message):
        task_of(lab, override)


@pytest.mark.parametrize(
    ("rows", "message"),
    [([], "no rows"), (materials(6), "too little data"), ([(f, 2) for f, _ in materials(60)], "the same value")],
)
def test_data_with_nothing_to_learn_is_refused(lab, rows, message):
    lab.write("all.csv", table(rows))
    with pytest.raises(UserError, match=message):
        task_of(lab, run_info=ONE_FILE)


def test_a_named_set_comes_through_matminer(lab, monkeypatch):
    """matminer finds the file where it would have downloaded it, so no network is needed."""
    frame = {"index": list(range(400)), "columns": ["composition", "yield strength"], "data": materials()}
    path = lab.root / "runs/.cache/matminer/matbench_steels.json.gz"
    path.parent.mkdir(parents=True)
    path.write_bytes(gzip.compress(json.dumps(frame).encode()))
    monkeypatch.delenv("MATMINER_DATA", raising=False)
    task = task_of(lab, run_info={"data": {"dataset": "matbench_steels"}})
    assert (task.name, task.evaluator.schema.target) == ("matbench_steels", "yield strength")
    assert len(task.evaluator.train) == pytest.approx(280, abs=20)
    with pytest.raises(UserError, match="Did you mean 'matbench_steels'"):
        task_of(lab, run_info={"data": {"dataset": "matbench_steel"}})


def alloys():
    """As a compilation has them: a third were never measured, and some papers do not give the conditions."""
    return [
        (formula, "" if n % 10 == 1 else 100 * (n % 7), ["cast", "wrought", "NA", ""][n % 4], y if n % 3 else "")
        for n, (formula, y) in enumerate(materials(300))
    ]


def test_a_row_without_a_target_is_left_out_and_counted(lab):
    lab.write("all.csv", table([*alloys(), ("not a formula", 1, "cast", "n/a")], "composition,T,route,y"))
    task = task_of(lab, run_info=ONE_FILE)
    assert sum(map(len, splits(task))) == 200
    assert "101 of the 301 rows of all.csv, in which 'y' is empty or 'n/a'" in task.prepare().warnings[0]
    lab.write("data/validation.csv", table([(formula, y) for formula, _, _, y in alloys()[260:]]))
    assert "13 of the 40 rows of validation.csv" in task_of(lab).prepare().warnings[0]


def test_an_empty_condition_is_a_missing_value(lab):
    lab.write("all.csv", table(alloys(), "composition,T,route,y"))
    task = task_of(lab, "data.condition_columns=[T,route]", run_info=ONE_FILE)
    assert "'T' in 20 rows, 'route' in 100 rows" in " ".join(task.prepare().warnings)
    train, validation, test = splits(task)
    rows = train + validation + test
    names = ["T", "route=cast", "route=wrought", "T is missing", "route is missing"]
    assert (task.evaluator.schema.added, len(rows)) == (names, 200)
    by_line = dict(zip(rows.line.tolist(), rows.conditions.tolist(), strict=True))
    assert (by_line[3], by_line[4]) == ([300, 0, 1, 1, 0], [200, 0, 0, 0, 1])


def test_a_fault_that_many_rows_share_is_counted(lab):
    lab.write("all.csv", table([("Fe2O3", "high"), *(("", y) for _, y in materials(250)), *materials()]))
    with pytest.raises(UserError) as refusal:
        task_of(lab, run_info=ONE_FILE)
    _, counted, single, _ = str(refusal.value).splitlines()
    assert counted.startswith("  250 rows, the first at all.csv, line 3: composition")
    assert single.startswith("  all.csv, line 2: y: 'high'")
