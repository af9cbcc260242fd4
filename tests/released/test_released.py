"""Runs, exports and copies of conf/ that earlier releases made. make.py says how."""

import json
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from support.workspaces import Workspace

import hillstep

ARCHIVES = {path.name.removesuffix(".tar.xz"): path for path in Path(__file__).parent.glob("*.tar.xz")}
SUPERVISED = sorted(name for name in ARCHIVES if name.endswith(("descriptors", "tabular")))


def unpacked(name, root):
    subprocess.run(["tar", "-xf", ARCHIVES[name], "-C", root], check=True)
    task = name.partition("-")[2]
    return Workspace(root, "." if task == "command" else task)


def expected(lab, name):
    return pd.read_csv(lab.root / "expected" / name)


@pytest.mark.parametrize("name", sorted(ARCHIVES))
def test_a_run_opens_whole_and_goes_on(name, tmp_path):
    if name.endswith("gpt"):
        pytest.importorskip("torch")
    lab = unpacked(name, tmp_path)
    then = json.loads(lab.read("expected/status.json"))["trials"]
    assert [{key: now[key] for key in old} for old, now in zip(then, lab.trials(), strict=True)] == then
    code = "src/solve.sh" if name.endswith("command") else f"{lab.folder}/idea.py"
    lab.write(code, "echo 7\n" if name.endswith("command") else f"{lab.read(code)}\nUNUSED = 1\n")
    assert "--accept-upgrade" in lab("train", "-m", "On", "autoresearch.max_iterations=9", status=2).stderr
    trial = lab.json("train", "-m", "On", "autoresearch.max_iterations=9", "--accept-upgrade")
    assert (trial["trial"], trial["status"] == "crash") == (len(then) + 1, False), trial["reason"]
    tested = lab.json("test", "--output", "test.csv")
    if name in SUPERVISED:
        assert pd.read_csv(lab.root / "test.csv").line.tolist() == expected(lab, "test.csv").line.tolist()
    assert tested["opening"] == 1


@pytest.mark.parametrize("name", SUPERVISED)
def test_an_export_and_its_run_predict(name, tmp_path):
    lab = unpacked(name, tmp_path)
    then, new = expected(lab, "predictions.csv"), lab.root / "data/new.csv"
    column = "predicted" if "predicted_low" in then else "probability of dear"
    with hillstep.load(lab.root / "export") as exported:
        assert exported.predict(new)[column].to_numpy() == pytest.approx(then[column].to_numpy())
        assert len(exported.transformer().fit_transform(pd.read_csv(new))) == len(then)
    with hillstep.open(lab.root) as run:  # its model is fitted again
        assert run.predict(new)[column].corr(then[column]) > 0.8


def test_rows_that_are_added_move_no_row_of_an_earlier_run(tmp_path):
    lab = unpacked("0.1-descriptors", tmp_path)
    lab.write("data/all.csv", lab.read("data/all.csv") + "LiFeO2,3.5,300\nMgTiO3,3.7,400\nSrWO4,4.6,300\n")
    lab("new", "--from", "all", "cv.group_related=false")
    lab("train")
    assert lab.json("test", "--output", "test.csv")["details"]["test_rows_searched_before"] == 0
    assert set(expected(lab, "test.csv").line) <= set(pd.read_csv(lab.root / "test.csv").line)
