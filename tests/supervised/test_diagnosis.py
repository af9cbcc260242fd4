"""Findings on made-up data in which the truth is known."""

import dataclasses
import json
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from support.sales import task_of
from support.workspaces import Workspace, materials

from hillstep.tasks import Bench
from hillstep.tasks.findings import Findings
from hillstep.tasks.supervised.diagnosis import segments
from hillstep.tasks.supervised.scoring.features import Features
from hillstep.tasks.supervised.scoring.models import Model

ROWS = 900


def prepared(root, frame, task="tabular", model="ridge", *overrides):
    lab = Workspace(root)
    lab.write("run_info.yaml", f"defaults: [{{task: {task}}}, {{model: {model}}}, _self_]\n")
    return task_of(lab, "data.file=all.csv", "data.target_column=y", *overrides, all=frame)


def scored(task, change=lambda columns: columns):
    """A candidate on the standard features, after `change`, that has been measured on one seed."""
    evaluator, folder = task.evaluator, Path(tempfile.mkdtemp(dir=task.root))
    standard, bench = (
        evaluator.standard_features(evaluator.train + evaluator.validation),
        Bench(folder, folder, folder / "log"),
    )
    columns = change(dict(zip(standard.names, standard.values.T, strict=True)))
    origins = [name.partition(" = ")[0] for name in columns]
    features = evaluator.features(
        bench, lambda: Features([*columns], np.column_stack([*columns.values()]), {}, origins)
    )
    idea = evaluator.on_features(
        features, evaluator.train, evaluator.validation, evaluator.model, evaluator.memory(bench)
    )
    idea.measure(0)
    return idea


def shops():
    """Only the west's target follows `c`, and `noise` says nothing."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((ROWS, 4)), columns=["a", "b", "c", "noise"])
    frame["shop"] = rng.choice(["north", "south", "east", "west"], ROWS)
    frame["day"] = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 900, ROWS), "D")
    frame["y"] = 8 * frame.a + 2 * frame.b + 3 * (frame.shop == "west") * frame.c + rng.normal(0, 0.2, ROWS)
    return frame


def with_interaction(columns):
    return columns | {"c in the west": columns["c"] * columns["shop = west"]}


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return prepared(tmp_path_factory.mktemp("shops"), shops())


def test_the_weak_segment_is_named_and_then_the_idea_that_mends_it(task):
    before, after = scored(task), scored(task, with_interaction)
    assert task.explain(before, None, True).weak[0].name == "shop = west"
    mended = task.explain(after, before, True)
    assert not (mended.weak or mended.hurt or mended.suspects)
    assert mended.helped[0].name == "shop = west" and mended.helped[0].before > 2 * mended.helped[0].error
    with mock.patch.object(Model, "fit", None):  # a discard costs no fit
        undone = task.explain(before, after, False)
    assert undone.hurt[0].name == "shop = west" and not (undone.helped or undone.worst or undone.parity)
    assert Findings.from_data(dataclasses.asdict(mended)) == mended


def test_a_useless_idea_changes_nothing(task):
    noise = np.random.default_rng(1).random(len(task.evaluator.train) + len(task.evaluator.validation))
    found = task.explain(scored(task, lambda columns: columns | {"more noise": noise}), scored(task), False)
    assert not (found.helped or found.hurt)


def test_held_out_labels_have_no_say(task, monkeypatch):
    honest = task.explain(scored(task), None, True)
    validation = task.evaluator.validation
    monkeypatch.setattr(task.evaluator, "validation", dataclasses.replace(validation, target=-validation.target))
    assert task.explain(scored(task), None, True) == honest
    assert {case.line for case in honest.worst} < set(task.evaluator.train.line[task.evaluator.exploration])


def test_importance_for_a_model_without_any_of_its_own(tmp_path):
    def with_twins(columns):
        near = columns["a"] + np.random.default_rng(2).normal(0, 0.01, len(columns["a"]))
        return columns | {"nearly a": near, "b again": columns["b"] * 2, "one": columns["b"] * 0 + 1}

    task = prepared(tmp_path, shops(), "tabular", "gradient_boosting", "model.max_iter=40")
    found = task.explain(scored(task, with_twins), None, True)
    leaned_on = [each.name for each in found.features]
    assert set(leaned_on[:2]) <= {"a", "nearly a", "shop = west"} and "noise" not in leaned_on
    assert not {"a", "nearly a", "c"} & set(found.unused) and "noise" in found.unused
    assert [{twin.name, twin.of} for twin in found.redundant] == [{"a", "nearly a"}]
    assert len(found.set_aside) == 2 and "one" in found.set_aside
    assert {each.name: each.features for each in found.blocks}["shop"] == 4


@pytest.mark.parametrize("classes", [False, True])
def test_planted_labels_are_found_and_no_others(tmp_path, classes):
    frame, planted = shops().assign(y=lambda frame: 8 * frame.a + np.sin(1e3 * frame.noise) / 8), np.arange(0, ROWS, 45)
    if classes:
        frame = frame[(frame.a - 0.5).abs() > 0.1].reset_index(drop=True)
        planted = planted[planted < len(frame)]
        frame["y"] = np.where((frame.a > 0.5) != frame.index.isin(planted), "high", "low")
    else:
        frame.loc[planted, "y"] += 10
    task = prepared(tmp_path, frame, "tabular", "extra_trees", "model.n_estimators=20", "model.max_features=1.0")
    found = task.explain(scored(task), None, True)
    flagged, in_training = (
        {case.line for case in found.suspects},
        set(planted + 2) & set(task.evaluator.train.line[task.evaluator.exploration]),
    )
    assert flagged <= in_training and len(flagged) >= 0.5 * len(in_training)
    assert found.suspects[0].row.startswith("a=") and not flagged & {case.line for case in found.worst}
    if classes:
        assert np.sum(found.parity.counts) == found.rows


def test_materials_are_gathered_by_chemistry_and_their_features_by_block(tmp_path):
    def chosen(columns):
        kept = {name: columns[name] for name in columns if name.startswith("fraction_") or name.endswith("_Number")}
        return kept | {"own_heavy": columns["fraction_W"] + columns["fraction_Ba"], "own_o": columns["fraction_O"] ** 2}

    frame = pd.DataFrame(materials(1200), columns=["composition", "y"])
    lead = frame.composition.str.contains("Pb")
    frame.loc[lead, "y"] += np.random.default_rng(0).normal(0, 0.7, lead.sum())
    frame["phase"], frame["T"] = ["bulk", "film"] * 600, np.arange(1200.0)
    task = prepared(
        tmp_path, frame, "descriptors", "ridge", "data.condition_columns=[phase,T]", "cv.group_related=false"
    )
    idea = scored(task, chosen)
    found = task.explain(idea, None, True)
    assert [each.name for each in found.weak] == ["Pb compounds"]
    assert max(found.elements, key=lambda each: each.error).name == "Pb" == found.elements[81].name
    assert found.elements[7].rows == found.rows and all("Pb" in case.row for case in found.worst)
    assert set(task.diagnosis.blocks(idea)) == {"element_fractions", "magpie", "own…", "conditions"}
    assert {"oxides", "phase = film", "actinide compounds"} & set(task.diagnosis.segments(task.evaluator.train)) == {
        "phase = film"
    }
    assert found.parity.labels == sorted(found.parity.labels)


@pytest.mark.parametrize(
    ("frame", "model", "overrides"),
    [
        (shops()[:40], "ridge", []),
        (shops()[["a", "y"]].assign(y=lambda frame: (frame.a > 0.5) * 2.5), "extra_trees", ["model.n_estimators=5"]),
        (shops().assign(y=["rare"] * 6 + ["p", "q", "r"] * 298), "ridge", []),
        (shops()[:200], "ridge", ["data.time_column=day"]),
        (shops()[:200], "random_forest", ["model.n_estimators=6", "model.race_trees=[2,4]"]),
    ],
    ids=["few rows", "one feature and next to no error", "a rare class", "in time order", "a race"],
)
def test_awkward_data_is_explained_too(tmp_path, frame, model, overrides):
    task = prepared(tmp_path, frame, "tabular", model, *overrides)
    idea, rival = scored(task), scored(task)
    found = task.explain(idea, rival, True)
    assert found.worst and not (found.helped or found.hurt)
    json.dumps(dataclasses.asdict(found), allow_nan=False)
    idea.fits.clear()
    if next(idea.glimpses(0), None):  # as for an idea that left the race after one fold
        next(rival.glimpses(0))
        assert task.explain(idea, rival, False).rows == pytest.approx(found.rows / 3, abs=2)


def test_chance_seldom_stands_out_even_among_repeated_rows():
    rng, alarms = np.random.default_rng(0), 0
    units = np.repeat(np.arange(200), 4)
    for _ in range(100):
        parts = {str(n): np.flatnonzero(rng.random(200)[units] < rng.uniform(0.03, 0.4)) for n in range(30)}
        ours, theirs = rng.lognormal(0, 1, (2, 200))[:, units]
        alarms += bool(segments.weak(parts, units, ours, None) or segments.improved(parts, units, ours, theirs))
    assert alarms <= 5


def test_a_column_is_cut_into_ranges_that_hold_each_row_once():
    values = np.concatenate([np.arange(100.0), [np.nan] * 5])
    parts = segments.by_number("x", values)
    assert list(parts)[:3] == ["x is missing", "x ≤ 10", "10 < x ≤ 35"]
    assert sorted(np.concatenate(list(parts.values()))) == list(range(105))
    assert list(segments.by_number("x", np.array([0.0, 1.0, 1.0]))) == ["x = 0", "x = 1"]
    assert not segments.by_number("x", np.full(9, np.nan))
