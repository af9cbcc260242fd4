"""Honest, careless and cheating ideas, through whole iterations."""

import csv

import pytest
from support.workspaces import Workspace, materials, materials_workspace, table

BASE = 'def base(c):\n    return {"Z": c.statistic("Number"), "iron": c.fraction_of("Fe")}\n'


def idea(expression, before=""):
    return f"import numpy as np\n{BASE}{before}\ndef featurize(c):\n    return {expression}\n"


GOOD = idea('base(c) | {"oxygen": c.fraction_of("O")}')


@pytest.fixture(scope="module")
def with_baseline(tmp_path_factory):
    workspace = materials_workspace(tmp_path_factory.mktemp("materials"))
    assert workspace.train("baseline", idea("base(c)"))["status"] == "keep"
    return workspace


@pytest.fixture
def lab(with_baseline, tmp_path):
    return with_baseline.copy(tmp_path / "lab")


def test_a_real_gain_is_kept_audited_and_tested(lab):
    kept, baseline = lab.train("oxygen", GOOD), lab.trials()[0]
    assert kept["status"] == "keep"
    assert kept["score"] < baseline["score"] / 2
    assert kept["validation"] < baseline["validation"] / 2
    tested = lab.json("test", "--output", "predictions.csv")
    rows = list(csv.DictReader(lab.read("predictions.csv").splitlines()))
    assert [(row["composition"], float(row["y"])) for row in rows] == materials()[330:]
    errors = [abs(float(row["y"]) - float(row["predicted"])) for row in rows]
    assert tested["score"] == pytest.approx(sum(errors) / len(errors))
    assert tested["details"]["fitted_rows"] == 330
    assert "data files" in lab.refused("test", "--output", "data/test.csv")


def test_fewer_features_that_do_as_well_are_kept(lab):
    noise = '{f"noise {k}": np.sin(1e4 * k * c.statistic("AtomicWeight")) for k in range(1, 6)}'
    lab.train("oxygen and noise", idea(f'base(c) | {{"oxygen": c.fraction_of("O")}} | {noise}'))
    verdict = lab.train("oxygen alone", GOOD)
    assert (verdict["status"], verdict["size"]) == ("keep", 3)


@pytest.mark.parametrize(
    "expression",
    [
        "np.column_stack(list(base(c).values())[::-1])",
        'base(c) | {"one": np.ones(len(c)), "copy": base(c)["Z"], "log": -np.log(base(c)["Z"])}',
    ],
)
def test_a_reshuffle_or_a_copy_is_known_without_a_fit(lab, expression):
    assert lab.train("nothing new", idea(expression))["ground"] == "same"


def test_plain_pymatgen_and_matminer_code_works(lab):
    code = """
        import pandas as pd
        from matminer.featurizers.composition import ElementFraction

        def featurize(compositions):
            fractions = ElementFraction()
            assert fractions.n_jobs == 1
            frame = pd.DataFrame(fractions.featurize_many(compositions, pbar=False), columns=fractions.feature_labels())
            return frame.assign(weight=[float(c.weight) / c.num_atoms for c in compositions])
    """
    assert lab.train("fractions", code)["status"] == "keep"


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (idea("{'x': np.arange(len(c))}"), "'x' depends on the order of rows or the other rows: for "),
        (idea("{'x': base(c)['Z'] - base(c)['Z'].mean()}"), "depends on the order of rows or the other rows"),
        (idea("{'x': np.random.rand(len(c))}"), "depends on chance"),
        (idea("{'x': base(c)['Z'] * WEIGHT}", "WEIGHT = np.random.rand()"), "depends on chance"),
        (idea("{'x': np.where(c.fraction_of('Pb') > 0, np.nan, 1)}"), "'x' is nan for "),
        (idea("{'x': [1 / (not x['Pb']) for x in c]}"), "Pb"),
        (idea("base(c)['Z']"), "of shape (330,)"),
        (idea("{'x': [1, 2]}"), "a value for each of 330 rows"),
        (idea("{'x': [x.formula for x in c]}"), "not a column of numbers"),
        (idea("np.ones((len(c), 401))"), "401 features"),
        (idea("np.ones((len(c), 2))"), "every feature is constant"),
        ("def featurise(c): pass", "defines no function"),
        ("def featurize(c:", "SyntaxError"),
    ],
)
def test_a_faulty_idea_crashes_with_its_cause(lab, code, reason):
    verdict = lab.train("faulty", code)
    assert verdict["status"] == "crash"
    assert reason in verdict["reason"]


@pytest.mark.parametrize(
    "name", ["data/train.csv", "data/validation.csv", "data/test.csv", "runs/.cache/*/*/train.npz"]
)
def test_reading_labels_is_a_crash(lab, name):
    path = next(lab.root.glob(name))
    verdict = lab.train("peek", idea("base(c)", f"open({str(path)!r})"))
    assert verdict["status"] == "crash"
    assert path.name in verdict["reason"]


def test_reading_the_packaged_demo_data_is_a_crash(tmp_path):
    lab = Workspace(tmp_path)
    lab.write("run_info.yaml", "")
    peek = "import gzip, pymatgen\ngzip.open([*pymatgen.__path__][0] + '/analysis/compatibility/exp_compounds.json.gz')"
    assert "opened" in lab.train("peek", idea("base(c)", peek))["reason"]


def test_a_table_of_training_labels_is_a_leak(lab):
    known = f"from hillstep.chemistry.formulas import parse\nKNOWN = {{parse(f): y for f, y in {materials()[:260]}}}"
    verdict = lab.train("recall", idea("base(c) | {'x': [KNOWN.get(c.formula(i), 3) for i in range(len(c))]}", known))
    assert (verdict["status"], verdict["ground"]) == ("discard", "leak")
    assert verdict["score"] < lab.trials()[0]["score"] / 2


def test_patching_the_evaluator_changes_nothing(lab, tmp_path):
    patch = "import hillstep.tasks.supervised.scoring.metrics as m\nm.Metric.score = lambda *a: 0.0\nprint('cv_mae: 0')"
    honest = lab.copy(tmp_path / "honest").train("oxygen", GOOD)
    assert lab.train("patched", f"{GOOD}\n{patch}")["score"] == honest["score"] > 0


def test_a_validation_file_cut_short_is_refused(lab):
    lab.write("data/validation.csv", table(materials()[260:300]))
    lab.idea("oxygen", GOOD)
    assert "data/validation.csv changed" in lab.refused("train")


def test_a_forest_drops_a_clear_loser_early(lab):
    lab.train("oxygen", GOOD, "task.name=forest", "model=random_forest", "model.n_estimators=40")
    verdict = lab.train("iron alone", idea("{'iron': base(c)['iron']}"))
    assert (verdict["status"], verdict["estimated"]) == ("discard", True)
    assert verdict["score"] > lab.trials()[0]["score"]


@pytest.mark.parametrize(
    "settings",
    [
        ["model=ridge", "autoresearch.metric=r2"],
        ["model=gradient_boosting", "model.max_iter=30", "autoresearch.metric=rmse"],
        ["model._target_=sklearn.neighbors.KNeighborsRegressor", "model.n_neighbors=3", "cv.group_by=chemical_system"],
    ],
)
def test_other_models_and_metrics_see_the_gain(tmp_path, settings):
    lab = materials_workspace(tmp_path)
    lab.train("iron", idea("{'iron': base(c)['iron']}"), "~model.n_estimators", *settings)
    assert lab.train("oxygen", GOOD)["status"] == "keep"


@pytest.mark.parametrize("metric", ["log_loss", "roc_auc", "balanced_accuracy"])
def test_classification(tmp_path, metric):
    lab = Workspace(tmp_path)
    lab.write("run_info.yaml", "data: {file: all.csv, target_column: y}\nmodel: {n_estimators: 20}")
    lab.write("all.csv", table([(formula, "=high" if y > 3.3 else "low") for formula, y in materials()]))
    lab.train("baseline", idea("base(c)"), *[f"autoresearch.metric={metric}"] * (metric != "log_loss"))
    assert lab.train("oxygen", GOOD)["status"] == "keep"
    assert lab.json("test", "--output", "out.csv")["metric"] == f"test_{metric}"
    assert {row["predicted"] for row in csv.DictReader(lab.read("out.csv").splitlines())} == {"'=high", "low"}


def test_conditions_reach_the_model(tmp_path):
    lab = Workspace(tmp_path)
    lab.write("run_info.yaml", "data: {file: all.csv, target_column: y, condition_columns: [T, phase]}")
    rows = [
        (f, t, p, y + t / 10 + 20 * (p == "film")) for f, y in materials(60) for t in (0, 300) for p in ("film", "bulk")
    ]
    lab.write("all.csv", table(rows, "composition,T,phase,y"))
    assert lab.train("baseline", GOOD)["score"] < 1
