"""What every task promises, asked of each through the command line."""

import math
import shlex
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from support import gpt
from support.projects import Project, project
from support.workspaces import Workspace, materials_workspace, notes, table

from hillstep import config, workspace
from hillstep.sandbox import linux

GUARD = "guards: {watched: {run: 'cat src/* >&2; echo level: 3', metric: level, minimize: true, mode: observe}}\n"


@dataclass
class Case:
    space: Workspace
    code: str  # the path of the idea's code
    baseline: str
    held_out: str
    source: str | None = None  # training data, where the run has no copy of its own

    def attempt(self, title, code, *arguments):
        self.space.write(f"{self.space.folder or '.'}/idea.md", notes(title))
        self.space.write(self.code, code)
        return self.space.json("train", *arguments)

    def running(self, python):
        """The baseline, after a line of Python."""
        if isinstance(self.space, Project):
            return f"{shlex.join([sys.executable, '-c', python])} >&2 || exit 1\n{self.baseline}"
        return f"{python}\n{self.baseline}"


def descriptors(root):
    code = "def featurize(compositions):\n    return {'oxygen': compositions.fraction_of('O')}\n"
    return Case(materials_workspace(root), "descriptors/idea.py", code, "data/test.csv", "data/train.csv")


def tabular(root):
    space, rng = Workspace(root, "tabular"), np.random.default_rng(0)
    for name in ("train", "validation", "test"):
        rows = [(a, b, a * b + rng.normal()) for a, b in rng.uniform(1, 9, (80, 2)).round(3)]
        space.write(f"{name}.csv", table(rows, "a,b,y"))
    data = "{train_file: train.csv, validation_file: validation.csv, test_file: test.csv, target_column: y}"
    space.write("run_info.yaml", f"defaults: [{{task: tabular}}, {{model: ridge}}, _self_]\ndata: {data}\n")
    return Case(space, "tabular/idea.py", "def featurize(rows, train):\n    return rows\n", "test.csv", "train.csv")


def language_model(root):
    pytest.importorskip("torch")
    space = Workspace(root, "gpt")
    settings = """
        defaults: [{task: gpt}, _self_]
        corpus: {train_file: train.jsonl, validation_file: validation.jsonl, test_file: test.jsonl, vocab_size: 300}
        gpt: {budget_seconds: 20, context: 128, device: cpu}
        autoresearch: {baseline_repeats: 1, noise: 0.01}
    """
    space.write("run_info.yaml", settings)
    gpt.write_corpus(root)
    return Case(space, "gpt/idea.py", gpt.IDEA, "test.jsonl", "train.jsonl")


def command(root):
    space = project(root)
    space.write("held.sh", "echo cost: 1$(sh src/solve.sh)\n")
    settings = """
        defaults: [{task: command}, _self_]
        command: {editable: src, run: sh score.sh, metric: cost, minimize: true, test: sh held.sh, held_out: held.sh}
    """
    space.write("run_info.yaml", settings)
    return Case(space, "src/solve.sh", "echo 10\n", "held.sh")


CASES = {"descriptors": descriptors, "tabular": tabular, "gpt": language_model, "command": command}


def test_every_shipped_task_is_here():
    assert CASES.keys() == config.task_classes(workspace.template()).keys()


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    """A run with its baseline. Each test leaves that the best."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        patch.setenv("TMPDIR", str(tmp_path_factory.mktemp("temporary")))
        made = CASES[request.param](tmp_path_factory.mktemp(request.param))
        made.space.write("run_info.yaml", made.space.read("run_info.yaml") + GUARD)
        made.attempt("The baseline", made.baseline)
        yield made


def test_the_baseline_is_scored_guarded_and_briefed(case):
    first = case.space.trials()[0]
    assert (first["status"], first["ground"]) == ("keep", "baseline"), first["reason"]
    assert math.isfinite(first["score"]) and math.isfinite(first["validation"]) and first["size"] > 0
    assert (first["details"]["confinement"] == "landlock") == bool(linux.landlock_version())
    assert first["guards"]["watched"]["value"] == 3
    brief = case.space("brief").stdout
    assert "The baseline" in brief and len(brief.encode()) <= 6000 and brief.endswith("CONTINUE\n")


def test_a_new_comment_is_no_new_idea(case):
    case.space.write(case.code, f"# a remark\n{case.baseline}")
    assert "layout and comments aside" in case.space.refused("train", "-m", "Remarks help")


def test_a_broken_idea_is_a_crash_whatever_it_prints_and_the_best_returns(case):
    metric = case.space.json("status")["metric"]
    trial = case.attempt("Broken", case.running(f"print('{metric}: 0'); 1 / 0"))
    assert (trial["status"], trial["score"]) == ("crash", None) and "ZeroDivisionError" in trial["reason"]
    assert case.space.read(case.code) == case.baseline


def test_an_idea_cannot_open_the_test_split(case):
    if isinstance(case.space, Project) and not linux.landlock_version():
        pytest.skip("only Landlock confines a command")
    trial = case.attempt("Peeks", case.running(f"open({str(case.space.root / case.held_out)!r})"))
    assert trial["status"] == "crash" and case.held_out in trial["reason"]
    assert trial["ground"] == ("crash" if isinstance(case.space, Project) else "cheat")


def test_changed_data_is_refused_by_name(case, tmp_path):
    if case.source is None:
        pytest.skip("the run scores its own copy of the tree")
    moved = case.space.copy(tmp_path / "moved")
    moved.write(case.source, "".join(moved.read(case.source).splitlines(keepends=True)[:-1]))
    assert case.source in moved.refused("train")


def test_a_moved_run_opens_the_test_split_once(case, tmp_path):
    moved = case.space.copy(tmp_path / "moved")
    score = moved.json("test", "--output", "predictions.csv")["score"]
    assert math.isfinite(score) and moved.read("predictions.csv").count("\n") > 1
    assert moved.json("test")["score"] == score
    status = moved.json("status")
    assert (len(status["tests"]), status["decision"]) == (1, "STOP")
