"""One formula with several targets: under a condition that is not named, or measured again."""

import numpy as np
import pandas as pd
import pytest
from support.sales import task_of
from support.workspaces import Workspace, materials

from hillstep.errors import UserError


@pytest.fixture
def lab(tmp_path):
    lab = Workspace(tmp_path)
    lab.write("run_info.yaml", "data: {file: all.csv, target_column: y}")
    return lab


def measured(times=4):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(materials(80) * times, columns=["composition", "y"])
    frame["y"] += rng.normal(0, 0.1, len(frame))
    return frame.assign(paper=rng.integers(0, 30, len(frame)), repeat=np.arange(len(frame)) // 80)


@pytest.mark.parametrize(
    ("column", "effect"),
    [
        (np.repeat([300, 400, 500, 600], 80), lambda t: t / 200),
        (np.repeat([300, 400, 500, 600], 80), lambda t: (-1) ** np.arange(320) * t / 200),
        (np.random.default_rng(1).uniform(1, 9, 320).round(3), lambda p: p / 4),
        (np.repeat(["film", "bulk"], 160), lambda form: form == "film"),
    ],
    ids=["set values", "either way", "any values", "a category"],
)
def test_the_column_that_explains_the_repeats_is_named(lab, column, effect):
    frame = measured().drop(columns="repeat")
    frame = frame.assign(y=frame.y + effect(column), **{"state (x)": column})
    with pytest.raises(UserError, match=r"320 of 320 rows.*data.condition_columns to \['state \(x\)'\]"):
        task_of(lab, all=frame)
    assert list(task_of(lab, "data.condition_columns=[state (x)]").evaluator.schema.categories) == ["state (x)"]
    assert task_of(lab, "data.ignore_columns=[state (x)]").evaluator.schema.categories == {}


def test_the_condition_is_named_before_a_second_property(lab):
    frame = measured().drop(columns="repeat").assign(T=np.repeat([300, 400, 500, 600], 80))
    frame["y"] += frame["T"] / 1000
    frame.assign(power=frame.y * 3.1).to_parquet(lab.root / "all.parquet")
    with pytest.raises(UserError, match="the column 'T' explains"):
        task_of(lab, "data.file=all.parquet")


def test_repeated_measurements_pass_even_in_a_file_that_is_sorted_and_numbered(lab):
    task = task_of(lab, all=measured().sort_values("y").assign(Id=range(320)))
    assert len(task.evaluator.train) > 150


def test_structures_and_two_targets_get_what_to_type(lab):
    frame = pd.DataFrame(materials(), columns=["composition", "y"])
    with pytest.raises(UserError, match=r"holds crystal structures.*data.composition_column"):
        task_of(lab, all=frame.assign(composition="CIFS/" + frame.composition + ".cif"))
    with pytest.raises(UserError, match="Name one, such as 'y'"):
        task_of(lab, "data.target_column=y,z", all=frame.assign(z=1))
