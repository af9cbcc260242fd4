"""A row keeps its split, and rows that are not independent stay on one side."""

import numpy as np
import pandas as pd
import pytest
from support.sales import sales, sales_workspace, task_of
from support.workspaces import Workspace, materials

from hillstep.errors import UserError
from hillstep.tasks.supervised.data.splits import Part

HOSTS = [f"{a}{b}" for a in ("Pb", "Sn", "Ge", "Zn", "Cd", "Mn", "Ca", "Sr", "Ba", "Eu") for b in ("Te", "Se", "S")]


@pytest.fixture
def lab(tmp_path):
    return sales_workspace(tmp_path)


@pytest.fixture
def chemistry(tmp_path):
    lab = Workspace(tmp_path)
    lab.write("run_info.yaml", "data: {file: all.csv, target_column: y}\nmodel: {n_estimators: 10}")
    return lab


def doped():
    rng = np.random.default_rng(0)
    level = dict(zip(HOSTS, rng.normal(size=len(HOSTS)), strict=True))
    rows = [(f"{host}{dopant}{x}", host) for host in HOSTS for dopant in ("Na", "I") for x in (0.01, 0.03, 0.08, 0.3)]
    frame = pd.DataFrame(rows, columns=["composition", "host"])
    return frame.assign(y=(frame.host.map(level) + rng.normal(0, 0.05, len(frame))).round(4))


def parts(task, frame):
    """The part of each of the frame's rows, by its index."""
    evaluator, found = task.evaluator, pd.Series(-1, frame.index)
    test = type(evaluator.train).load(task.cache / "test.npz")
    found.iloc[evaluator.train.line - 2] = np.where(evaluator.exploration, Part.exploration, Part.confirmation)
    found.iloc[evaluator.validation.line - 2], found.iloc[test.line - 2] = Part.validation, Part.test
    return found


def split(lab, frame, *overrides):
    return parts(task_of(lab, *overrides, all=frame), frame)


def begun(lab, frame, *overrides):
    frame.to_csv(lab.root / "all.csv", index=False)
    lab("new", *overrides)
    return split(lab, frame, *overrides)


def check(lab, claim):
    lab("report")
    report = max(lab.root.glob("runs/*/report.md"), key=lambda path: path.stat().st_mtime).read_text()
    return next(line for line in report.splitlines() if claim in line and "Integrity." not in line)


def test_a_doping_series_stays_on_one_side_unasked(chemistry):
    frame = doped()
    assert (split(chemistry, frame).groupby(frame.host).nunique() == 1).all()
    assert (split(chemistry, frame, "cv.group_related=false").groupby(frame.host).nunique() > 1).all()


def test_one_family_is_divided_but_its_near_copies_are_not(chemistry):
    rng = np.random.default_rng(0)
    alloys = np.repeat(rng.uniform(6, 20, (40, 3)), 3, axis=0) + rng.uniform(0, 0.05, (120, 3))
    formulas = [f"Fe{100 - sum(each):.3f}Cr{each[0]:.3f}Ni{each[1]:.3f}Mo{each[2]:.3f}" for each in alloys]
    found = split(chemistry, pd.DataFrame({"composition": formulas, "y": rng.normal(size=120)}))
    assert set(found) == set(Part)
    assert (found.groupby(np.arange(120) // 3).nunique() == 1).all()


def test_materials_take_a_group_column(chemistry):
    frame = pd.DataFrame(materials(), columns=["composition", "y"]).assign(lab=np.arange(400) % 40)
    task = task_of(chemistry, "data.group_column=lab", all=frame)
    assert (parts(task, frame).groupby(frame.lab).nunique() == 1).all()
    assert len(np.unique(task.evaluator.train.group)) == frame.lab[task.evaluator.train.line - 2].nunique()


@pytest.mark.parametrize("tie", ["patient", "ignored", "copies", "dates"])
def test_related_rows_of_a_table_stay_on_one_side_unasked(lab, tie):
    rng, unit = np.random.default_rng(0), np.arange(600) // 6
    frame = pd.DataFrame(rng.normal(size=(600, 5)), columns=[*"abcd", "y"])
    if tie == "copies":
        frame[[*"abcd"]] = rng.normal(size=(100, 4))[unit] + rng.normal(0, 0.005, (600, 4))
    elif tie == "dates":
        frame = frame.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(unit, "D"), y=frame.y.cumsum())
    else:
        frame["patient_id"] = [f"P{each}" for each in unit]
    overrides = ["data.ignore_columns=[patient_id]"] * (tie == "ignored")
    assert (split(lab, frame, *overrides).groupby(unit).nunique() == 1).all()


def test_independent_rows_are_not_joined(lab):
    evaluator = task_of(lab, all=sales(2000).assign(y=np.random.default_rng(1).normal(size=2000))).evaluator
    assert len(np.unique(evaluator.train.group)) == len(evaluator.train)


def test_rows_keep_their_splits_in_a_new_workspace_as_the_table_grows(lab):
    frame = sales(243)
    assert split(lab, frame[:240]).equals(split(sales_workspace(lab.root / "other"), frame)[:240])


def test_rows_keep_their_splits_through_any_edit(lab):
    frame = sales(300).assign(z=np.random.default_rng(1).normal(size=300).round(3))
    before = begun(lab, frame[:240])
    corrected = frame.copy()
    corrected.loc[:29, "price"] += 1
    corrected.loc[30:59, "y"] += 1
    edits = {
        "added, removed and sorted": frame[40:].sort_values("y"),
        "corrected": corrected,
        "a new column": frame.assign(more=np.arange(300) % 7),
        "a converted column": frame.assign(area=frame.area * 10.764),
    }
    for name, edited in edits.items():
        after = split(lab, edited)
        assert after[after.index < 240].equals(before[after.index[after.index < 240]]), name
    assert split(lab, frame[:240], "data.target_column=z").equals(before)
    assert split(lab, frame, "data.target_column=z")[:240].equals(before)


def test_a_corrected_formula_keeps_its_split(chemistry):
    frame = pd.DataFrame(materials(), columns=["composition", "y"])
    before = begun(chemistry, frame)
    frame.loc[:19, "composition"] = frame.composition[:20].str.replace("O", "S")
    assert split(chemistry, frame).equals(before)


def test_in_time_no_training_row_becomes_a_test_row(lab):
    frame = sales().sort_values("sold", ignore_index=True)
    before = begun(lab, frame[60:], "data.time_column=sold")
    after = split(lab, frame, "data.time_column=sold")
    assert (before[after.index[after == Part.test]] == Part.test).all()


def test_overlap_that_remains_is_counted(lab):
    frame = sales()
    before = begun(lab, frame)
    lab("train")
    lab("test")
    assert "passed" in check(lab, "No search has used a test row")
    after = begun(lab, frame, "data.test_share=0.4")
    lab("train")
    lab("test")
    moved = ((after == Part.test) & (before != Part.test)).sum()
    assert f"{moved} of {(after == Part.test).sum()} test rows were" in check(lab, "No search has used a test row")
    assert f"{(before == Part.test).sum()} rows by sales" in check(lab, "No other run opened")


def test_relatives_across_the_users_own_splits_are_counted(chemistry):
    frame = doped()[["composition", "y"]]
    for name, part in (("train", frame[::2]), ("validation", frame[1::4]), ("test", frame[3::4])):
        part.to_csv(chemistry.root / f"{name}.csv", index=False)
    chemistry.write("run_info.yaml", "data: {train_file: train.csv, target_column: y}\nmodel: {n_estimators: 10}")
    chemistry("train")
    chemistry("test")
    assert "60 of 60 test rows have a relative" in check(chemistry, "The test rows are independent")


def test_a_rare_class_is_in_every_split_or_is_refused(lab):
    frame = sales().assign(y=np.arange(400) < 4)
    with pytest.raises(UserError, match="too rare"):
        task_of(lab, "autoresearch.metric=roc_auc", all=frame)
    assert set(split(lab, frame)[:4]) == set(Part)
    frame["y"] = np.arange(400) < 12
    assert split(lab, frame, "autoresearch.metric=roc_auc")[:12].value_counts().tolist() == [3] * 4


def test_one_row_for_each_class_is_refused(lab):
    with pytest.raises(UserError, match="cannot be learnt"):
        task_of(lab, all=sales(40).assign(y=[f"kind {letter}" for letter in map(chr, range(0x4E00, 0x4E28))]))


def test_a_test_file_of_one_class_gets_no_score(lab):
    frame = sales().assign(y=lambda frame: frame.y > 3.5)
    lab.write("run_info.yaml", lab.read("run_info.yaml").replace("file: all.csv", "train_file: train.csv"))
    task_of(lab, train=frame[:250], validation=frame[250:320], test=frame[320:].query("y"))
    lab("train", "autoresearch.metric=roc_auc")
    assert "No opening was counted" in lab("test", status=2).stderr
