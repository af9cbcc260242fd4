"""The built-in researcher on real runs."""

import numpy as np
import pytest
from support.workspaces import materials, materials_workspace, table

from hillstep.agents.builtin import Builtin
from hillstep.loop import idea, iteration
from hillstep.loop.run import Run

POOR = (
    "def featurize(compositions):\n    return {'sites': compositions.present.sum(axis=1) + compositions.amounts[:, 0]}"
)
# Each returns the same two columns. The names clash with the catalog's, and with those in the researcher's code.
HELPER = """
def columns(compositions):
    import idea
    return [compositions.fraction_of(idea.blocks), [c.num_atoms for c in compositions]]
"""
OWN_CODE = """
import numpy, pandas
from helper import columns as only
blocks = "Li"
def featurize(compositions):
    features = numpy.transpose(only(compositions))
    return {returned}
"""
RETURNED = {
    "mapping": "dict(zip(['fraction_O', 7], features.T))",
    "frame": "pandas.DataFrame(features, columns=['band_gap', 'band_gap'])",
    "array": "features",
}


@pytest.fixture
def lab(tmp_path):
    return materials_workspace(tmp_path)


def opened(lab):
    return Run.open(lab.root, "gaps")


def tried(run, files):
    return iteration.finish(run, iteration.submit(run, files, iteration.admit(run, files), Builtin.name))


def next_trial(run):
    return tried(run, Builtin(run).propose())


def features(run, trial):
    with run.bench(trial) as bench, np.load(run.task.load(bench).memory / "features.npz") as saved:
        return saved["names"].tolist(), saved["values"]


def test_a_resumed_search_goes_on_as_if_it_had_never_stopped(lab):
    lab("train")
    run = opened(lab)
    agent = Builtin(run)
    for _ in range(3):
        files = agent.propose()
        assert Builtin(opened(lab)).propose() == files
        trial = tried(run, files)
        assert trial.verdict.status != "crash"
        assert files.keys() == {"idea.py", "idea.md"}
        assert all(idea.Notes.parse(files["idea.md"]).sections.values())


def test_the_held_out_labels_have_no_say(lab, tmp_path_factory):
    other = lab.copy(tmp_path_factory.mktemp("other") / "lab")
    other.write("data/validation.csv", table([(formula, -y) for formula, y in materials()[260:330]]))
    for each in (lab, other):
        each("train")
    assert opened(lab).trial().verdict.validation != opened(other).trial().verdict.validation
    assert Builtin(opened(lab)).propose()["idea.py"] == Builtin(opened(other)).propose()["idea.py"]


@pytest.mark.parametrize("returned", RETURNED)
def test_it_builds_on_code_of_any_form(lab, returned):
    lab.write("descriptors/helper.py", HELPER)
    lab.train("mine", OWN_CODE.format(returned=RETURNED[returned]))
    run = opened(lab)
    _, before = features(run, run.trial())
    trial = next_trial(run)
    assert trial.verdict.ground == "better"
    names, after = features(run, trial)
    np.testing.assert_array_equal(after[:, :2], before)
    assert len(set(names)) == len(names)
    assert Builtin(run).propose().keys() == {"idea.py", "idea.md", "helper.py", "trial_1.py"}


def test_at_the_cap_it_displaces_the_columns_of_other_code(lab):
    lab.write("descriptors/helper.py", HELPER)
    lab.train("mine", OWN_CODE.format(returned=RETURNED["frame"]), "data.max_features=2")
    run = opened(lab)
    trial = next_trial(run)
    names, _ = features(run, trial)
    assert trial.verdict.ground == "better" and len(names) == 2


@pytest.mark.parametrize("model", ["ridge", "gradient_boosting"])
def test_it_improves_a_classifier_that_has_a_condition(lab, model):
    rows = [(f, n % 2, ["low", "middle", "high"][np.digitize(y, [2.5, 3.2])]) for n, (f, y) in enumerate(materials())]
    lab.write("all.csv", table(rows, "composition,T,y"))
    lab.write("run_info.yaml", "task: {name: gaps}\ndata: {file: all.csv, target_column: y, condition_columns: [T]}")
    lab.train("poor", POOR, f"model={model}", *(["model.max_iter=15"] if model != "ridge" else []))
    trial = next_trial(opened(lab))
    assert trial.verdict.ground == "better"


def test_it_fits_terms_for_pairs_of_elements_and_keeps_their_columns(lab):
    rng, metals = np.random.default_rng(0), ["Li", "Mg", "Al", "Ti", "Fe", "Cu", "Sr", "W"]
    pairs, shares = np.triu(rng.normal(size=(8, 8))), np.zeros((600, 8))
    np.put_along_axis(shares, rng.random((600, 8)).argsort()[:, :4], rng.dirichlet(np.ones(4), 600).round(3) + 0.01, 1)
    formulas = ["".join(f"{m}{x:.3f}" for m, x in zip(metals, row, strict=True) if x) for row in shares]
    lab.write("all.csv", table(zip(formulas, ((shares @ pairs) * shares).sum(axis=1), strict=True)))
    lab.write("run_info.yaml", "task: {name: gaps}\ndata: {file: all.csv, target_column: y}\nmodel: {n_estimators: 20}")
    lab("train")
    run = opened(lab)
    files = next(each for each in Builtin(run).search.ideas() if "model.py" in each)
    trial = tried(run, files)
    assert trial.idea.title == "Learn a term for each element and each pair"
    assert trial.verdict.ground == "better" and trial.score < run.state.keeps[0].score / 3
    assert not any(
        name.startswith("fraction_") for name in Builtin(run).search.evidence(2).library.screening.dispensable
    )


def test_another_task_is_sent_to_the_manual(fresh):
    assert "program.md" in fresh.refused("run")
