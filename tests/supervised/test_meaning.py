"""What a file's values mean, from the file to the rows that a model gets."""

import json

import numpy as np
import pandas as pd
import pytest
from support.sales import as_frame, sales, sales_workspace, task_of
from support.workspaces import materials, table

from hillstep import config
from hillstep.errors import UserError
from hillstep.loop.worker import make_task
from hillstep.predict import given
from hillstep.tasks.supervised.data.faults import Faults
from hillstep.tasks.tabular.rows import TableSchema

OWN_SPLITS = ("data.file=null", "data.train_file=train.csv")
MATERIALS = "data: {file: all.csv, target_column: y}"


@pytest.fixture
def lab(tmp_path):
    return sales_workspace(tmp_path)


def cycle(*cells, count=400):
    return np.resize(np.array(cells, object), count)


def known(task):
    return task.evaluator.train + task.evaluator.validation


def values(task, name):
    return set(as_frame(task, known(task))[name].dropna())


def new_rows(task, rows):
    """As `predict` and the transformer read a file or a DataFrame: the good rows, and the causes of the others."""
    schema = task.schema
    faults = Faults(given.from_frame(rows, schema) if isinstance(rows, pd.DataFrame) else given.from_file(rows, schema))
    return schema.read(faults), list(faults.by_row().values())


def german(rows, header):
    return table(rows, header).replace(",", ";").replace(".", ",").replace("'", ".")


def grouped(number):
    return f"{number:,}".replace(",", "'")


def test_the_files_decimal_commas_show_that_a_point_separates_thousands(lab):
    rents = np.random.default_rng(0).integers(600, 1900, 400).tolist()
    rows = [(n / 2 + 0.25, grouped(rent)) for n, rent in enumerate(rents)]
    lab.write("all.csv", german(rows, "area,y"))
    read = known(task_of(lab))
    assert read.target.tolist() == [rents[line - 2] for line in read.line]
    lab.write("train.csv", german(rows, "area,y"))
    lab.write("validation.csv", "area;y\n900;1.130\n901;1.250\n")
    assert set(task_of(lab, *OWN_SPLITS).evaluator.validation.target) == {1130, 1250}
    lab.write("run_info.yaml", MATERIALS)  # where the column that shows it is not even read
    lab.write("all.csv", german([(f, *row) for (f, _), row in zip(materials(), rows, strict=True)], "composition,a,y"))
    assert known(task_of(lab)).target.min() >= 600


@pytest.mark.parametrize("delimiter", ";,")
def test_thousands_that_nothing_settles_are_refused(lab, delimiter):
    rows = "".join(f"{n % 7}{delimiter}{y}\n" for n, y in enumerate(["850", "1.130", "2.345"] * 100))
    lab.write("all.csv", f"rooms{delimiter}y\n{rows}")
    with pytest.raises(UserError, match=r"'1\.130' may be 1\.130 or 1130"):
        task_of(lab)


def test_stored_numbers_keep_their_points_beside_text_with_commas(lab):
    frame = sales().assign(area=cycle("80,5", "91,2"), price=cycle(1.125, 2.375).astype(float))
    frame.to_parquet(lab.root / "all.parquet")
    task = task_of(lab, "data.file=all.parquet")
    assert (values(task, "area"), values(task, "price")) == ({80.5, 91.2}, {1.125, 2.375})


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("version", ["3.1", "3.10", "3.9"]),
        ("agent", ["007", "7", "12"]),
        ("place", ["00501", "02134", "94103"]),
        ("zip code", ["10001", "94103"]),
        ("region", ["NA", "EU", "AS"]),
        ("grade", ["3", "5", "6", "7", "8", "9", "10+"]),
    ],
)
def test_codes_are_categories_as_inputs_conditions_and_targets(lab, name, cells):
    task = task_of(lab, all=sales().assign(**{name: cycle(*cells)}))
    assert values(task, name) == set(cells)
    assert f"'{name}'" in task.prepare().warnings[0]
    assert task_of(lab, f"data.target_column={name}").evaluator.schema.classes == sorted(cells)
    lab.write("run_info.yaml", MATERIALS)
    frame = pd.DataFrame(materials(), columns=["composition", "y"]).assign(**{name: cycle(*cells)})
    assert task_of(lab, f"data.condition_columns=[{name}]", all=frame).evaluator.schema.categories == {
        name: sorted(cells)
    }


def test_amounts_stay_numbers(lab):
    frame = sales().assign(month=cycle("01", "02", "11"), dose=cycle("0.5", "0.50", "0.05"), code=cycle("007", "8"))
    frame["mass"] = [f"{n / 4} kg" for n in range(400)]
    task = task_of(lab, "data.column_types={code: number}", all=frame)
    assert [values(task, name) for name in ("month", "dose", "code")] == [{1, 2, 11}, {0.5, 0.05}, {7, 8}]
    assert values(task, "mass") < {n / 4 for n in range(400)}


def test_negative_numbers_as_accounts_write_them(lab):
    frame = sales().assign(change=cycle("2.5-", "4"), profit=cycle("($1,200.50)", "$(3)", "$7"))
    task = task_of(lab, all=frame)
    assert (values(task, "change"), values(task, "profit")) == ({-2.5, 4}, {-1200.5, -3, 7})
    with pytest.raises(UserError, match=r"200 rows.*write '\(2.5\)' as -2.5 or 2.5"):
        task_of(lab, all=sales().assign(change=cycle("(2.5)", "4")))


def test_a_range_among_many_numbers_is_a_question(lab):
    with pytest.raises(UserError, match=r"'90\+' in 8 rows.*data.column_types to \{'age': category\}") as refusal:
        task_of(lab, all=sales().assign(age=cycle(*range(41, 90), "90+")))
    assert "skip" not in str(refusal.value)


def test_spellings_of_a_category_are_one_in_every_file(lab):
    frame = sales().assign(shop=cycle("N\u00eemes", "Ni\u0302mes", "Paris", "Paris", "paris"))
    later = frame[300:].assign(shop=cycle("PARIS", "ni\u0302mes", count=100))
    task = task_of(lab, *OWN_SPLITS, train=frame[:300], validation=later)
    assert values(task, "shop") == {"N\u00eemes", "Paris"}
    assert set(as_frame(task, new_rows(task, later)[0]).shop) == {"N\u00eemes", "Paris"}


@pytest.mark.parametrize("classes", [["-1", "1"], ["1", "2"]])
def test_two_values_are_two_classes_unless_the_metric_is_for_numbers(lab, classes):
    task = task_of(lab, all=sales().assign(y=cycle(*(f"{each}.0" for each in classes), "-")))
    assert (task.evaluator.schema.classes, task.goal.score) == (classes, "cv_log_loss")
    assert task_of(lab, "autoresearch.metric=mae").evaluator.schema.classes == []


@pytest.mark.parametrize(
    ("trained", "right", "wrong"),
    [("{}%", "30 %", "0.3"), ("${}", "30", "€30"), ("{}", "30", "30%"), ("{} kg", "30 kg", "30 g")],
)
def test_another_unit_than_the_training_tables_is_refused(lab, trained, right, wrong):
    frame = sales().assign(share=[trained.format(n % 90 + 1) for n in range(400)])
    task = task_of(lab, all=frame)
    rows, (cause,) = new_rows(task, frame[:2].assign(share=[right, wrong]))
    assert as_frame(task, rows).share.tolist() == [30]
    assert cause.startswith(f"share: '{wrong}' has")
    with pytest.raises(UserError, match=rf"100 rows, the first at validation.csv, line 2: share: '{wrong}' has"):
        task_of(lab, *OWN_SPLITS, train=frame[:300], validation=frame[300:].assign(share=wrong))
    lab.write("run_info.yaml", MATERIALS)
    frame = pd.DataFrame(materials(), columns=["composition", "y"]).assign(share=frame.share)
    task = task_of(lab, "data.condition_columns=[share]", all=frame)
    rows, causes = new_rows(task, frame[:2].assign(share=[right, wrong]))
    assert (rows.conditions.tolist(), causes) == ([[30]], [cause.partition(" (or see")[0]])


def test_a_file_with_day_and_month_the_other_way_round_is_refused_whole(lab):
    frame = sales()
    task = task_of(lab, all=frame.assign(sold=frame.sold.dt.strftime("%d/%m/%Y")))
    rows, causes = new_rows(task, frame[:2].assign(sold=["03/25/2021", "03/04/2021"]))
    assert (len(rows), ["other order" in cause for cause in causes]) == (0, [True, True])


def test_a_run_of_the_first_release_reads_its_file_as_it_did(lab):
    frame = sales().assign(
        y=cycle(1, 2), place=cycle("00501", "94103", "02134"), shop=cycle("a1", "007", "Ab", "ab", "c")
    )
    frame.to_csv(lab.root / "all.csv", index=False)
    lab("train", "data.edition=1")
    journal = lab.root / "runs/sales/journal.jsonl"
    started, *rest = journal.read_text().splitlines()
    started = json.loads(started)
    del started["setup"]["config"]["data"]["edition"]
    started["setup"] |= {"overrides": [], "sources": "older"}
    started["harness"]["code"] = "older"
    journal.write_text("\n".join([json.dumps(started), *rest, ""]))
    verdict = lab.train("less", "featurize = lambda rows, train: rows[['price', 'place']]", "--accept-upgrade")
    assert (verdict["trial"], verdict["against"]) == (2, 1)
    assert "cv_mae" in lab("status").stdout
    (summary,) = {path.read_text() for path in lab.root.glob("runs/.cache/tabular/*/summary.json")}
    assert json.loads(summary)["metric"] == "mae"
    task = make_task(started["setup"]["config"], lab.root)
    assert (values(task, "place"), values(task, "shop")) == ({501, 2134, 94103}, {"a1", "7", "Ab", "ab", "c"})
    assert make_task(config.compose(lab.root, config.read_run_info(lab.root), []), lab.root).goal.score == "cv_log_loss"


def test_a_schema_of_the_first_release_reads_new_rows_as_it_did(lab):
    stored = {"target": "y", "classes": [], "kinds": {"share": "number", "code": "category"}, "time_kind": None}
    (task := task_of(lab)).schema = TableSchema(**stored)
    rows, causes = new_rows(task, pd.DataFrame({"share": ["30%"], "code": ["007"]}))
    assert (rows.numbers.tolist(), rows.texts.tolist(), causes) == ([[30]], [["7"]], [])
