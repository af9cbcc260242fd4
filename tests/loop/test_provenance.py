"""A change of any code that decides scores is noticed, and nothing that it made is used again."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.workspaces import gated, materials, materials_workspace, scoring, table, until

import hillstep
from hillstep import provenance

ESTIMATOR = """
from sklearn.neighbors import KNeighborsRegressor

class Mine(KNeighborsRegressor):
    def predict(self, features):
        import constants

        return super().predict(features) + constants.BIAS
"""


def test_editing_a_module_that_an_estimator_imports_means_a_refit(tmp_path, capsys):
    lab = materials_workspace(tmp_path)
    lab.write("data/train.csv", table(materials()[:60]))
    lab.write("run_info.yaml", lab.read("run_info.yaml").replace("n_estimators: 20", "_target_: mine.Mine"))
    lab.write("mine.py", ESTIMATOR)
    lab.write("constants.py", "BIAS = 0\n")
    before = lab.train("number", "def featurize(c):\n    return {'number': c.statistic('Number')}\n")["score"]

    def search_model_predicts():
        with hillstep.open(lab.root) as run:
            evaluator = run._scored(None).evaluator
            run.export(tmp_path / run.name)
            assert "Fitting the final model" in capsys.readouterr().err
        return evaluator.model.predict(evaluator.model.fit(np.zeros((9, 1)), np.ones(9), 0), np.zeros((1, 1)))[0]

    assert search_model_predicts() == 1
    lab.write("constants.py", "BIAS = 100\n")
    assert "constants.py changed" in lab.refused("train")
    lab("new", "--from", "gaps")
    assert lab.json("train")["score"] > 50 * before
    assert search_model_predicts() == 101
    kept = sorted(path.suffix for path in lab.root.glob("runs/.cache/final/*"))
    assert kept == [".pickle", ".pickle", ".reference", ".reference"]  # the reference uses the estimator too
    assert (tmp_path / "gaps-2/model/constants.py").read_text() == "BIAS = 100\n"


def test_an_estimator_outside_the_workspace_has_a_fingerprint(tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")
    marks = set()
    for text in ("A = 1", "A = 2"):
        (tmp_path / "elsewhere/outside.py").write_text(text)
        marks.add(provenance.fingerprints(["outside.Mine"], tmp_path / "workspace")["the package outside"])
    assert len(marks) == 2


def test_a_change_of_hillstep_during_a_trial_gives_no_verdict(fresh, tmp_path, monkeypatch):
    package = Path(shutil.copytree(hillstep.__path__[0], tmp_path / "checkout/src/hillstep"))
    shutil.copytree(Path(hillstep.__path__[0]).parents[1] / "conf", tmp_path / "checkout/conf")
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    fresh("train")
    fresh.idea("slow", gated(fresh, 5))
    with fresh.start("train") as process:
        until(lambda: (log := fresh.root / "runs/toy/logs/2.log").exists() and "started" in log.read_text())
        with (package / "loop/verdict.py").open("a") as file:
            file.write("TOLERANCE = 1\n")
        fresh.write("gates/open", "")
        assert "own code changed" in process.communicate()[1]
    assert len(fresh.trials()) == 1


@pytest.mark.parametrize("record", [True, False])
def test_the_library_that_is_imported_is_recorded_and_a_change_is_refused(toy, tmp_path, monkeypatch, record):
    (tmp_path / "first/sklearn").mkdir(parents=True)
    (tmp_path / "first/sklearn/__init__.py").write_text("__version__ = '0.9'\n")
    if record:
        (tmp_path / "first/scikit_learn-0.9.dist-info").mkdir()
    monkeypatch.setenv("PYTHONPATH", os.fspath(tmp_path / "first"))
    toy.idea("better", scoring(5))
    assert f"scikit-learn ({provenance.versions(['scikit-learn'])['scikit-learn']} → 0.9) changed" in toy.refused(
        "train"
    )
    assert toy.json("train", "--accept-upgrade")["status"] == "keep"
    events = map(json.loads, toy.read("runs/toy/journal.jsonl").splitlines())
    assert [e["harness"]["versions"]["scikit-learn"] for e in events if e["event"] == "upgraded"] == ["0.9"]
