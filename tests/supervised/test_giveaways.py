"""A target that follows from its inputs."""

import numpy as np
import pytest
from support.sales import sales, sales_workspace, task_of
from support.workspaces import materials, table

from hillstep.errors import UserError
from hillstep.tasks.supervised.data.giveaways import find

ROWS = 600


def columns(width=12, rows=ROWS):
    rng = np.random.default_rng(0)
    made = {f"x{n}": rng.lognormal(3, 0.7, rows).round(2) for n in range(width)}
    made["start"] = rng.integers(0, 10**6, rows).astype(float)
    made["end"] = made["start"] + rng.integers(1, 60, rows)
    made["stars"] = rng.integers(1, 6, rows).astype(float)
    made["word"] = rng.choice(["red", "green", "blue"], rows).astype(object)
    return made


def noise(size):
    return np.random.default_rng(1).normal(0, size, ROWS)


NUMBERS = {
    "'x1' + 'x2'": lambda c: c["x1"] + c["x2"],
    "'end' - 'start'": lambda c: c["end"] - c["start"],
    " + ".join(f"'x{n}'" for n in range(9)): lambda c: sum(c[f"x{n}"] for n in range(9)),
    "0.3 × 'x1' + 0.7 × 'x2'": lambda c: (0.3 * c["x1"] + 0.7 * c["x2"]).round(),
    "'x1' × 'stars'": lambda c: (c["x1"] * c["stars"]).round(2),
    "'x2' / 'x1'": lambda c: (c["x2"] / c["x1"]).round(3),
    "1e+04 × 'x2' / 'x1'^2": lambda c: np.array([float(f"{v:.4g}") for v in 1e4 * c["x2"] / c["x1"] ** 2]),
    "1.8 × 'x3' + 32": lambda c: (1.8 * c["x3"] + 32).round(1),
    "1e-09 × 'x3'": lambda c: 1e-9 * c["x3"],
    "'x4' + 'x5'": lambda c: c["x4"] + c["x5"] + noise(30) * (np.arange(ROWS) % 15 == 0),
    "a function of 'x3'": lambda c: np.log(c["x3"]).round(1),
}


@pytest.mark.parametrize("expected", NUMBERS)
def test_a_number_that_was_worked_out_is_found(expected):
    found = find(columns(), NUMBERS[expected](columns()), classes=False)
    assert expected in found.how
    assert len(found.columns) == expected.count("'") / 2


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("x1", lambda c: c["x1"] > 30),
        ("x1", lambda c: c["x1"] + noise(0.01) > 30.5),
        ("x2", lambda c: np.array([2, 0, 1])[np.digitize(c["x2"], [15, 30])]),
        ("x2", lambda c: (c["x2"] > 15) & (c["x2"] < 30)),
        ("stars", lambda c: c["stars"] >= 4),
        ("word", lambda c: np.unique(c["word"], return_inverse=True)[1]),
    ],
)
def test_a_class_that_is_a_threshold_or_a_recoding_is_found(name, target):
    assert find(columns(), target(columns()).astype(int), classes=True).columns == [name]


def test_a_column_that_was_made_from_the_target_is_found():
    target = 50 + noise(20)
    bands = np.array(["low", "middle", "high"], object)[np.digitize(target, [40, 60])]
    for made in (target.round(-1), bands, (target > 50) * 1.0):
        assert find(columns() | {"made": made}, target, classes=False).columns == ["made"]


def test_empty_cells_hide_no_sum():
    made = columns()
    for n in range(12):
        made[f"x{n}"][n::13] = np.nan
    target = np.nan_to_num(made["x1"]) + np.nan_to_num(made["x2"])
    assert find(made, target, classes=False).columns == ["x1", "x2"]


def test_a_difference_is_found_among_more_columns_than_rows():
    made = columns(1200, 200)
    assert find(made, made["end"] - made["start"], classes=False).columns == ["start", "end"]
    assert find(made, noise(1)[:200], classes=False) is None


@pytest.mark.parametrize(
    ("target", "classes"),
    [
        (lambda c: c["x1"] + c["x2"] + noise(0.2), False),
        (lambda c: 10 * (c["word"] == "red") + 30 * (c["stars"] > 3) + noise(1), False),
        (lambda c: np.where(noise(1) > 1.3, c["x1"] + noise(9), 0), False),
        (lambda c: np.where(noise(1) > 1.3, noise(9), c["x1"]), False),
        (lambda c: c["x1"] + noise(2) > 30, True),
        (lambda c: c["x1"] >= np.sort(c["x1"])[-4], True),
        (lambda c: (c["stars"] == 5) & (noise(1) > 0), True),
    ],
    ids=["little noise", "strong effects", "mostly zero", "mostly unchanged", "overlap", "four rows", "one empty cell"],
)
def test_a_target_that_is_merely_easy_is_left_alone(target, classes):
    assert find(columns(), target(columns()) * 1, classes) is None


def test_species_that_lie_far_apart_are_no_threshold():
    species = np.arange(ROWS) % 2
    assert find({"length": (10 + 20 * species + noise(1)).round(1)}, species, classes=True) is None


def test_the_refusal_names_both_ways_on(tmp_path):
    lab, frame = sales_workspace(tmp_path), sales()
    with pytest.raises(UserError, match=r"'price' \+ 'area'.*data.ignore_columns to \['note', 'price', 'area'\]"):
        task_of(lab, "data.ignore_columns=[note]", all=frame.assign(y=(frame.price + frame.area).round(2)))
    assert "price" not in task_of(lab, "data.ignore_columns=[price]").evaluator.schema.kinds
    assert {"price", "area"} < task_of(lab, "data.trusted_columns=[price,area]").evaluator.schema.kinds.keys()


def test_conditions_are_checked_too(tmp_path):
    lab = sales_workspace(tmp_path)
    rows = [(formula, 300 + n, y, (300 + n) * y) for n, (formula, y) in enumerate(materials())]
    lab.write("all.csv", table(rows, "composition,T,Z,ZT"))
    lab.write("run_info.yaml", "data: {file: all.csv, target_column: ZT, condition_columns: [T, Z]}")
    with pytest.raises(UserError, match=r"'T' × 'Z'.*out of data.condition_columns"):
        task_of(lab)
