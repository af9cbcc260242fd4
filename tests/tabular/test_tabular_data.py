"""From the user's table to typed rows and splits."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.sales import as_frame, sales, task_of

from hillstep.errors import UserError
from hillstep.tasks.supervised.data.faults import Faults
from hillstep.tasks.supervised.data.reader import Table
from hillstep.tasks.tabular import Tabular, dates, kinds
from hillstep.tasks.tabular.rows import TableRows, TableSchema
from hillstep.tasks.tabular.source import BUNDLED

OWN_SPLITS = ("data.file=null", "data.train_file=train.csv")


def splits(task):
    return [TableRows.load(task.cache / f"{name}.npz") for name in ("train", "validation", "test")]


def folds(task, seed=0):
    """Of the training rows."""
    evaluator = task.evaluator
    features = evaluator.standard_features(evaluator.train + evaluator.validation)
    candidate = evaluator.on_features(
        features, evaluator.train, evaluator.validation, evaluator.model, task.root, folding=object()
    )
    return [(fitted[: len(evaluator.train)], scored[: len(evaluator.train)]) for fitted, scored in candidate.plan(seed)]


def test_columns_get_their_types_and_values(lab):
    task = task_of(lab)
    train = task.evaluator.train
    frame, written = as_frame(task, train), sales().iloc[train.line - 2].reset_index(drop=True)
    expected = written.drop(columns="y").astype({"shop": "category", "sold": "datetime64[us]"})
    pd.testing.assert_frame_equal(frame, expected)
    assert train.target.tolist() == written.y.tolist()


def test_the_order_and_form_of_a_file_change_nothing(lab):
    before = splits(task_of(lab))
    saved = sales().sort_values("y").iloc[:, ::-1]
    saved.to_csv(
        lab.root / "all.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y", na_rep="NA", encoding="utf-16"
    )
    sales().to_parquet(lab.root / "all.parquet")
    for task in (task_of(lab), task_of(lab, "data.file=all.parquet")):
        for one, other in zip(before, splits(task), strict=True):
            assert (one.content.tolist(), one.target.tolist()) == (other.content.tolist(), other.target.tolist())


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d-%b-%y", "%B %d, %Y", "%Y-%m-%dT%H:%M:%SZ"],
)
def test_dates_as_people_write_them(form):
    days = pd.to_datetime(["2021-02-03", "2021-11-25", "1999-12-01"])
    cells = [*days.strftime(form), ""]
    values, faults = kinds.moments(cells, dates.settle(cells))
    assert (kinds.infer(cells), faults) == ("date", {})
    assert values.astype("datetime64[us]").tolist() == [*days, None]


def test_an_ambiguous_date_is_refused_by_name_until_the_user_settles_it(lab):
    frame = sales().assign(sold=["03/02/2021", "04/05/2021"] * 200)
    with pytest.raises(UserError, match="line 2: the date '03/02/2021' in 'sold' may have the day or the month"):
        task_of(lab, all=frame)
    evaluator = task_of(lab, "data.column_types={sold: date_day_first}").evaluator
    assert set(as_frame(evaluator.task, evaluator.train).sold.dt.month) == {2, 5}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$1,200.50", "$3", "-"], [1200.5, 3, np.nan]),
        (["5%", "7,5 %"], [5, 7.5]),
        (["TRUE", "false", "?"], [1, 0, np.nan]),
    ],
)
def test_numbers_as_people_write_them(cells, expected):
    assert kinds.infer(cells) == "number"
    faults = Faults(Table(Path(), [1] * len(cells), {"x": cells}))
    np.testing.assert_array_equal(kinds.numbers(faults, "x", TableSchema("y", [], {}))[0], expected)


def test_all_bad_rows_are_listed_at_once_or_skipped(lab):
    frame = sales().astype(str)
    frame.loc[0, "price"], frame.loc[1, "sold"], frame.loc[2, "y"] = "12 or so", "2021-02-30", "-999"
    with pytest.raises(UserError, match=r"(?s)line 2: price.*line 3: sold.*line 4: y"):
        task_of(lab, all=frame)
    assert "Skipped 3 bad rows" in task_of(lab, "data.on_bad_row=skip").prepare().warnings[0]


def test_what_may_be_misread_is_named(lab):
    frame = sales().assign(rooms=["1", "2", "3", "4+"] * 100, colour=["red", "Red"] * 200)
    frame.loc[0, "age"] = -999
    warnings = " ".join(task_of(lab, all=frame).prepare().warnings)
    for doubt in ("'age' holds -999", "75% of its cells are numbers", "'Red' and 'red'"):
        assert doubt in warnings


def test_identifiers_and_ignored_columns_do_not_reach_ideas(lab):
    frame = (
        sales().sort_values("y").assign(n=range(400), ref=[f"A{n:04}" for n in range(400)], userId=np.arange(400) ** 2)
    )
    task = task_of(lab, "data.ignore_columns=[Note]", all=frame)
    assert set(task.evaluator.schema.kinds) == {"price", "shop", "sold", "age", "area"}
    assert [warning.split("'")[1] for warning in task.prepare().warnings] == ["n", "ref", "userId"]
    assert "n" in task_of(lab, "data.column_types={n: number}").evaluator.schema.kinds


def test_repeated_rows_stay_on_one_side(lab):
    twice = pd.concat([sales(), sales().assign(y=lambda frame: frame.y + 0.01)])
    task = task_of(lab, all=twice)
    assert sum(len(set(part.content)) for part in splits(task)) == 400
    content = task.evaluator.train.content
    assert not any(set(content[fitted]) & set(content[scored]) for fitted, scored in folds(task))
    apart = task_of(lab, "cv.group_duplicates=false", "data.ignore_columns=[sold]")  # the twins share a day too
    assert sum(len(set(part.content)) for part in splits(apart)) > 500


def test_a_group_stays_on_one_side_with_any_group_that_shares_a_row(lab):
    frame = sales().assign(owner=np.arange(400) % 50)
    frame = pd.concat([frame, frame[:1].assign(owner=1)], ignore_index=True)
    task = task_of(lab, "data.group_column=owner", all=frame)
    owners = [frame.owner.replace(1, 0).to_numpy()[part.line - 2] for part in splits(task)]
    assert sum(len(set(part)) for part in owners) == 49
    assert not any(set(owners[0][fitted]) & set(owners[0][scored]) for fitted, scored in folds(task))
    assert "owner" not in task.evaluator.schema.kinds


def test_every_split_scores_later_rows_than_it_fits_on(lab):
    task = task_of(lab, "data.time_column=sold")
    train, validation, test = (part.time for part in splits(task))
    assert train.max() < validation.min() <= validation.max() < test.min()
    assert [len(part) for part in (train, validation, test)] == pytest.approx([280, 60, 60], abs=3)
    assert [train[fitted].max() < train[scored].min() for fitted, scored in folds(task)] == [True] * 3


def test_the_users_own_splits_are_checked(lab):
    frame = sales()
    task = task_of(lab, *OWN_SPLITS, train=frame[:300], validation=frame[299:])
    assert "1 row left out of the fit" in task.prepare().warnings[0]
    assert task.test_fingerprint() is None
    with pytest.raises(UserError, match="validation split must come after"):
        task_of(lab, *OWN_SPLITS, "data.time_column=sold")
    with pytest.raises(UserError, match=r"validation\.csv: no column 'age'"):
        task_of(lab, *OWN_SPLITS, validation=frame[300:].drop(columns="age"))


def test_who_shares_a_fold_says_nothing_of_the_target(lab):
    task = task_of(lab)
    by_target = np.argsort(task.evaluator.train.target)
    together = [scored[by_target][1:] & scored[by_target][:-1] for seed in range(10) for _, scored in folds(task, seed)]
    assert 3 * np.mean(together) == pytest.approx(1 / 3, abs=0.04)  # stratified folds would give 1 / 9


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("data.ignore_columns=[prize]", "Did you mean 'price'"),
        ("data.ignore_columns=[y]", "is the target"),
        ("data.ignore_columns=[price,shop,sold,note,age,area]", "no column left"),
        ("data.ignore_columns=[price,sold,note,age,area]", "cv.group_duplicates=false"),
        ("data.time_column=shop", "must hold dates"),
        ("data.time_column=age", "age: the cell is empty"),
        ("data.group_column=shop", "shop: the cell is empty"),
        ("data.group_column=shop data.time_column=sold", "cannot follow both"),
        ("data.column_types={age:numbr}", "Did you mean 'number'"),
        ("data.file=null", "names columns but no data"),
        ("data.file=null data.dataset=wines", "Did you mean 'wine'"),
    ],
)
def test_a_mistake_is_named(lab, overrides, message):
    with pytest.raises(UserError, match=message):
        task_of(lab, *overrides.split())


@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_set_loads(lab, name):
    task = task_of(lab, "data.file=null", "data.target_column=null", f"data.dataset={name}")
    assert task.goal.score == ("cv_mae" if name == "diabetes" else "cv_log_loss")
    assert task.prepare().warnings == []


def test_the_tasks_light_face_imports_no_numpy():
    code = f"import sys, {Tabular.__module__}, hillstep.tasks.descriptors; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
