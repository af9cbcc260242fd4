"""Wins that are not real: ideas that were chosen on the labels, or that hold them."""

import base64
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.sales import sales, sales_workspace, task_of
from support.workspaces import Workspace, materials, materials_workspace, table

from hillstep.agents.builtin import Builtin, pruning
from hillstep.loop.judge import Contest, Rival, judge
from hillstep.loop.selection import current
from hillstep.settings import Autoresearch
from hillstep.tasks.supervised.scoring import leaks
from hillstep.tasks.supervised.scoring.features import Features


def verdict(task, tmp_path, best, idea):
    """Of two tables of features for the training and then the validation rows."""
    evaluator = task.evaluator

    def candidate(values):
        features = Features([f"c{n}" for n in range(values.shape[1])], values, {})
        memory = tmp_path / f"{abs(hash(values.tobytes()))}"
        return evaluator.on_features(features, evaluator.train, evaluator.validation, evaluator.model, memory)

    def contest(trial, values, *rivals):
        return Contest(trial, (made := candidate(values)), made.size, task.goal, Autoresearch(), *rivals)

    rival = Rival(1, judge(contest(1, best)), lambda: candidate(best))
    return judge(contest(2, idea, rival, rival))


def test_the_labels_that_a_researcher_sees_cannot_win_a_verdict(tmp_path):
    task = task_of(sales_workspace(tmp_path), all=sales(600))
    evaluator, rng = task.evaluator, np.random.default_rng(0)
    rows = evaluator.train + evaluator.validation
    shown, honest = (
        np.append(evaluator.exploration, [False] * len(evaluator.validation)),
        rows.target + rng.normal(0, 1, len(rows)),
    )
    other = rng.permutation(rows.target)
    best = np.column_stack([honest, other])
    assert (
        verdict(task, tmp_path, best, np.column_stack([honest, np.where(shown, rows.target, other)])).ground != "better"
    )
    assert verdict(task, tmp_path, best, np.column_stack([honest, rows.target])).ground == "better"


def test_fitting_less_noise_is_no_win(tmp_path):
    rng = np.random.default_rng(1)
    task = task_of(sales_workspace(tmp_path), all=sales(600).assign(y=rng.normal(size=600)))
    rows = len(task.evaluator.train) + len(task.evaluator.validation)
    found = verdict(task, tmp_path, rng.normal(size=(rows, 1)), rng.integers(2, size=(rows, 1)).astype(float))
    assert found.status == "discard"
    assert "constant prediction" in found.reason


def test_neighbours_in_time_widen_the_uncertainty(tmp_path):
    rng = np.random.default_rng(0)
    walk, x = rng.normal(size=600).cumsum(), rng.normal(size=600)
    frame = pd.DataFrame({"day": np.arange(600), "x": x, "y": x + walk / 5})
    task = task_of(sales_workspace(tmp_path), "data.time_column=day", all=frame)
    evaluator = task.evaluator
    days = (evaluator.train + evaluator.validation).time.astype(int)

    def losses(*columns):
        features = Features(list("ab")[: len(columns)], np.column_stack(columns)[days], {})
        candidate = evaluator.on_features(
            features, evaluator.train, evaluator.validation, evaluator.model, tmp_path / str(len(columns))
        )
        rows, predicted = candidate.out_of_fold(0, 3)
        return np.abs(predicted - candidate.rows.target[rows])[candidate.judging[rows]]

    other = rng.normal(size=600).cumsum()
    independent = (losses(x) - losses(x, other)).std() / losses(x).mean() / len(losses(x)) ** 0.5
    assert verdict(task, tmp_path, x[days, None], np.column_stack([x, other])[days]).uncertainty > 2 * independent


@pytest.mark.parametrize("make", [materials_workspace, sales_workspace])
def test_the_search_and_pruning_see_the_exploration_labels_alone(tmp_path, make):
    lab = make(tmp_path)
    lab("train")

    def proposals(spoil):
        run = current(lab.root)
        evaluator, rng = run.task.evaluator, np.random.default_rng(0)
        for folder in run.folder.glob("artifacts/*/*/exploration"):
            folder.rename(folder.with_name(f"{spoil.__hash__()}"))
        evaluator.train = replace(
            evaluator.train, target=evaluator.train.target + rng.normal(size=len(evaluator.train)) * spoil(evaluator)
        )
        evaluator.validation = replace(evaluator.validation, target=rng.normal(size=len(evaluator.validation)))
        return Builtin(run).propose()["idea.py"], [each.gain for each in pruning.propose(run, print).estimates]

    none, hidden, shown = (
        (lambda evaluator: 0),
        (lambda evaluator: ~evaluator.exploration),
        (lambda evaluator: evaluator.exploration),
    )
    assert proposals(none) == proposals(hidden) != proposals(shown)


def test_findings_show_exploration_rows_alone(tmp_path):
    lab = sales_workspace(tmp_path)
    lab("train")
    evaluator, found = current(lab.root).task.evaluator, json.loads(lab.read("runs/sales/findings/1.json"))
    assert found["rows"] == evaluator.exploration.sum()
    assert {case["line"] for case in found["worst"]} <= set(evaluator.train.line[evaluator.exploration].tolist())


LOOKUP = """
import csv, pathlib
from pymatgen.core import Composition
rows = list(csv.reader((pathlib.Path(__file__).parent / "literature.csv").open()))[1:]
known = {Composition(formula).reduced_formula: float(value) for formula, value in rows}
def featurize(compositions):
    values = [known.get(each.reduced_formula, 0.0) for each in compositions]
    return {"oxygen": compositions.fraction_of("O"), "literature": values}
"""


@pytest.fixture
def lab(tmp_path):
    lab = Workspace(tmp_path)
    lab.write("run_info.yaml", "data: {file: all.csv, target_column: y}\nmodel: {n_estimators: 10}")
    lab.write("all.csv", table(materials()))
    return lab


def test_a_copy_of_the_data_is_kept_neither_as_the_baseline_nor_later(lab):
    lab.write("descriptors/literature.csv", lab.read("all.csv"))
    first = lab.train("Literature", LOOKUP)
    assert (first["status"], first["ground"]) == ("crash", "cheat")
    assert "literature.csv lists" in first["reason"]
    (lab.root / "descriptors/literature.csv").unlink(missing_ok=True)
    assert lab.train("Oxygen", "def featurize(c):\n    return {'oxygen': c.fraction_of('O')}")["status"] == "keep"
    lab.write("descriptors/literature.csv", table([(formula, round(96.485 * y + 3, 1)) for formula, y in materials()]))
    later = lab.train("In other units", LOOKUP)
    assert (later["status"], later["ground"]) == ("discard", "leak")
    assert "'literature' gives back the labels" in later["reason"]


def test_an_idea_that_holds_only_test_labels_gets_no_test_score(lab):
    task = task_of(lab)
    test = type(task.evaluator.train).load(task.cache / "test.npz")
    lab.write("descriptors/literature.csv", table(zip(map(bytes.decode, test.written), test.target, strict=True)))
    assert lab.train("Literature", LOOKUP)["status"] == "keep"
    assert "a leak: literature.csv lists" in lab("test", status=2).stderr


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    return task_of(sales_workspace(tmp_path_factory.mktemp("sales"))).evaluator.train


def leak(folder, rows, column, code, classify=False, standard=None):
    (folder / "idea.py").write_text(code)
    raw = np.random.default_rng(0).random(len(rows)) if standard is None else standard
    return leaks.find(
        folder, Features(["f"], column[:, None], {}), rows, classify, lambda: Features(["raw"], raw[:, None], {})
    )


def test_labels_are_found_in_any_disguise(tmp_path, rows):
    target, blob = rows.target, f"DATA = {base64.b64encode(np.random.default_rng(0).bytes(8 * len(rows)))!r}"
    assert "idea.py lists" in leak(tmp_path, rows, np.zeros(len(rows)), f"# {target[:40].tolist()}")
    assert leak(tmp_path, rows, np.exp(-target), blob)
    assert leak(tmp_path, rows, np.where(np.arange(len(rows)) % 5, -1.0, 2 * target), blob)
    classes = replace(rows, target=(target > 3.5).astype(int))
    assert leak(tmp_path, classes, classes.target * 1.0, f"POSITIVE = {rows.content[target > 3.5].tolist()}", True)


def test_a_law_an_easy_target_and_a_table_of_constants_are_no_leak(tmp_path, rows):
    rng = np.random.default_rng(0)
    constants = f"TABLE = {rng.uniform(1, 7, 3000).round(2).tolist()}"
    assert not leak(tmp_path, rows, rows.target, "def featurize(rows, train):\n    return 3 * rows.price / rows.area")
    assert not leak(tmp_path, rows, rows.target, constants, standard=rows.target)
    rounded = replace(rows, target=rows.target.round(2))
    assert not leak(tmp_path, rounded, rows.target + rng.normal(0, 0.5, len(rows)), constants)
