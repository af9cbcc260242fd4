"""`hillstep prune`, and the search behind it."""

import shlex

import numpy as np
import pytest
from support.sales import sales_workspace
from support.workspaces import materials, materials_workspace, table

from hillstep import workspace
from hillstep.agents import PRUNER
from hillstep.agents.builtin import pruning
from hillstep.agents.builtin.pruning import SizeEstimate, Subject
from hillstep.loop import idea, iteration
from hillstep.loop.events import Recorded, Verdict
from hillstep.loop.run import Run
from hillstep.loop.verdict import Gain
from hillstep.tasks.descriptors import recipes
from hillstep.tasks.supervised.scoring.candidate import Sample, SupervisedCandidate
from hillstep.tasks.supervised.scoring.features import GIVEN, Features
from hillstep.tasks.supervised.scoring.metrics import METRICS
from hillstep.tasks.supervised.scoring.models import Model
from hillstep.tasks.tabular import search as tabular

RIDGE = {"_target_": "hillstep.tasks.supervised.scoring.models.ridge"}
FOREST = {"_target_": "sklearn.ensemble.ExtraTreesRegressor", "n_estimators": 5, "n_jobs": 1}
BOOSTING = {"_target_": "sklearn.ensemble.HistGradientBoostingRegressor", "max_iter": 8, "learning_rate": 0.4}
HELPER = """
import numpy as np
def noise(compositions, count):
    key = (compositions.fractions * compositions.numbers**2).sum(axis=1)
    return [np.sin(key * 1000 * (n + 1)) for n in range(count)]
"""
ARRAY = """
import numpy as np
from helper import noise
def featurize(compositions):
    real = [compositions.fraction_of("O"), compositions.statistic("Number", "mean")]
    return np.column_stack([*noise(compositions, 30), *real])
"""
WIDE_TABLE = """
import numpy as np
def featurize(rows, train):
    junk = {f"junk {n}": np.sin(rows.price * 1000 * n) for n in range(1, 9)}
    weekend = (rows.sold.dt.dayofweek > 4).map({True: "weekend", False: None})
    return rows.assign(ratio=rows.price / rows.area, day=weekend.fillna(rows.sold.dt.day_name()), **junk)
"""


def subject_of(tmp_path, values, target, model, origins=None):
    origins, groups = origins or [f"x{n}" for n in range(values.shape[1])], np.arange(len(target), dtype=np.uint64)
    every, whole = np.full(len(target), True), Features(origins, values, {}, origins)
    rows = Sample(values, target, groups, None, every, ~every, every)
    settings = {"model": Model(model, 0, tmp_path, openmp=False), "metric": METRICS["mae"], "folds": 3}
    candidate = SupervisedCandidate(rows, origins, **settings, memory=tmp_path, details={}).exploring()

    return Subject(candidate, whole)


def estimated(subject, ladder, holder=None):
    return pruning.estimate(subject, holder, ladder, [1, 2, 3], lambda message: None)


def ridge_workspace(root):
    lab = materials_workspace(root)
    lab.write("run_info.yaml", lab.read("run_info.yaml").replace("model: {n_estimators: 20}", ""))
    return lab


def test_choosing_among_noise_shows_no_skill(tmp_path):
    """Ranked on all the rows, a few of 60 random columns would seem to beat the mean."""
    rng = np.random.default_rng(0)
    target = rng.normal(size=90)
    subject = subject_of(tmp_path / "noise", rng.normal(size=(90, 60)), target, RIDGE)
    blind = subject_of(tmp_path / "blind", rng.normal(size=(90, 1)), target, RIDGE | {"alpha": 1e9}).candidate
    assert estimated(subject, [60, 8], blind)[0].gain.mean < 0


@pytest.mark.parametrize("model", [RIDGE, FOREST, BOOSTING], ids=["ridge", "forest", "boosting"])
def test_a_column_stays_or_goes_with_all_its_features_and_conditions_stay(tmp_path, model):
    rng = np.random.default_rng(0)
    numbers, level = rng.normal(size=(300, 6)), rng.integers(0, 4, 300)
    values = np.hstack([numbers, np.eye(4)[level]])
    target = 2 * numbers[:, 0] + 3 * numbers[:, 5] + 2 * level + rng.normal(0, 0.1, 300)
    subject = subject_of(tmp_path, values, target, model, ["real", "a", "b", "c", "d", GIVEN, *["level"] * 4])
    smallest = pruning.promising(estimated(subject, pruning.ladder(6)))[0]
    assert set(pruning.survivors(subject, pruning.ladder(6), 0)[smallest]) == {"real", "level"}


@pytest.mark.parametrize(
    ("gains", "sizes"),
    [
        ({80: (0.2, 1), 60: (-0.6, 1), 45: (0.1, 1), 30: (-2, 1), 20: (-0.4, 1)}, [45, 60, 80]),
        ({80: (1, 0.8), 60: (2, 0.9), 45: (4, 1.5), 30: (5, 2), 20: (-4, 3)}, [60, 80]),
        ({8: (0, 0.8), 4: (9, 3), 2: (20, 5), 1: (-300, 20)}, [2, 8]),
        ({3: (-40, 5)}, []),
    ],
    ids=["one size does not decide", "few rows flatter small sets", "the last before a clear loss", "nothing can go"],
)
def test_the_sizes_to_try(gains, sizes):
    estimates = [SizeEstimate(size, Gain(gain / 100, error / 100)) for size, (gain, error) in gains.items()]
    assert pruning.promising(estimates) == sizes


def test_an_array_with_a_helper_is_pruned_and_untried_edits_survive(tmp_path):
    lab = ridge_workspace(tmp_path)
    lab.write("descriptors/helper.py", HELPER)
    lab.train("mine", ARRAY, "model=ridge")
    lab.idea("unfinished", "def featurize(")
    done = lab("prune")
    assert "status: keep" in done.stdout and "hillstep restore best" in done.stderr
    assert lab.read("descriptors/idea.py") == "def featurize("
    run = Run.open(lab.root, "gaps")
    files = run.history.read(run.trial().idea.commit)
    assert files.keys() == {"idea.py", "idea.md", "helper.py", "trial_1.py"}
    assert set(recipes.read(files, 2).kept) == {"column 30", "column 31"} and run.trial().verdict.size == 2
    assert all(idea.Notes.parse(files["idea.md"]).sections.values())
    again = lab.json("prune")
    assert again["status"] == "unchanged" and again["sizes"][0]["gain"] < -0.1 and len(lab.trials()) == 2


def test_a_table_is_pruned_by_column(tmp_path):
    lab = sales_workspace(tmp_path)
    lab.train("wide", WIDE_TABLE, "model.n_estimators=4", "cv.folds=2")
    after = lab.json("prune")
    assert (after["status"], after["parent"], after["author"]) == ("keep", 1, "prune")
    kept = tabular.read(idea.read(lab.root / "tabular"), 2).kept
    assert {"ratio", "day"} <= set(kept) and len(kept) <= 4 < after["size"]


def test_a_set_that_has_lost_is_not_offered_again_and_validation_has_no_say(tmp_path):
    lab = ridge_workspace(tmp_path / "one")
    other = lab.copy(tmp_path / "other")
    other.write("data/validation.csv", table([(formula, -y) for formula, y in materials()[260:330]]))
    for each in (lab, other):
        each.write("descriptors/helper.py", HELPER)
        each.train("mine", ARRAY, "model=ridge")
    run, twin = Run.open(lab.root, "gaps"), Run.open(other.root, "gaps")
    first = pruning.propose(run, print).files
    assert first["idea.py"] == pruning.propose(twin, print).files["idea.py"]
    number = iteration.submit(run, first, iteration.admit(run, first), PRUNER)
    run.append(Recorded(trial=number, verdict=Verdict("discard", "noise", "unlucky", against=1)))
    assert set(recipes.read(pruning.propose(run, print).files, 3).kept) > set(recipes.read(first, 2).kept)
    # After a simplification that lost a little, the earlier score is still the one to match.
    number = iteration.submit(twin, first, iteration.admit(twin, first), PRUNER)
    twin.append(Recorded(trial=number, verdict=Verdict("keep", "simpler", "", 1, twin.trial().score * 1.001)))
    assert "worse than trial 1" in pruning.propose(twin, print).reason


@pytest.mark.parametrize(
    ("read", "write"), [(recipes.read, recipes.code), (tabular.read, tabular.code)], ids=["descriptors", "tabular"]
)
def test_pruning_again_edits_the_list_and_adds_no_wrapper(read, write):
    def stored(pruned):
        return {**pruned.helpers, "idea.py": write(pruned)}

    once = stored(read({"idea.py": b"featurize = print"}, 1).only(["c", 'an "odd" näme\n', "a"]))
    twice = read(once, 2).only(["a", 'an "odd" näme\n'])
    assert stored(twice).keys() == once.keys() == {"idea.py", "trial_1.py"}
    assert read(stored(twice), 3) == twice
    assert twice.changed({}, ["a"]).kept == ('an "odd" näme\n',)
    assert twice.only([]).helpers == {}


def test_a_stopped_run_is_given_a_command_that_works_and_the_lock_holds(tmp_path):
    lab = ridge_workspace(tmp_path)
    assert "has not begun" in lab.refused("prune")
    blocks = (
        "from hillstep.chemistry import blocks\ndef featurize(compositions):\n    return blocks.magpie(compositions)"
    )
    lab.train("wide", blocks, "model=ridge", "autoresearch.patience=1", "autoresearch.max_iterations=2")
    lab.train("worse", "def featurize(c):\n    return {'lithium': c.fraction_of('Li')}")
    command = shlex.split(lab.refused("prune").splitlines()[-1])
    with workspace.lock(lab.root):
        assert "stopped" not in lab.refused(*command[1:])
    assert lab.json(*command[1:])["trial"] == 3
    run = Run.open(lab.root, "gaps")
    assert recipes.read(run.history.read(run.trial("3").idea.commit), 3).module is None


def test_a_task_without_features_is_refused(fresh):
    fresh("train")
    assert "supervised tasks" in fresh.refused("prune")
