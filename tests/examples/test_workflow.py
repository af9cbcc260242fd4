"""The example workflow's own scripts, run as its jobs would run them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from support.workspaces import GIT_ENV, Workspace

WORKFLOW = Path(__file__).parents[2] / "examples/github-actions/hillstep.yml"
JOBS = YAML(typ="safe").load(WORKFLOW)["jobs"]
SCRIPTS = [(step["name"], step["run"]) for job in JOBS.values() for step in job["steps"] if "run" in step]
RUN_INFO = """
defaults: [{task: command}, _self_]
task: {name: nightly}
autoresearch: {baseline_repeats: 1, noise: 0, publish_threshold: 100}
command: {editable: [number.txt], run: "sed 's/^/score: /' number.txt"}
"""
COUNTER = """
# @package _global_
agent:
  _target_: hillstep.agents.tool.Tool
  command: [sh, -c, 'n=$(cat number.txt); echo $((n + 1)) > number.txt; echo "# $n $(cat idea.md)" > idea.md']
"""


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_actionlint_accepts_it():
    subprocess.run(["actionlint", WORKFLOW], check=True)


def test_no_script_holds_an_expression():
    assert SCRIPTS and not [name for name, script in SCRIPTS if "${{" in script]


@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")
def test_each_night_goes_on_from_the_last_and_publishes(tmp_path):
    project = Workspace(tmp_path / "project")
    project.write("run_info.yaml", RUN_INFO)
    project.write("conf/agent/counter.yaml", COUNTER.lstrip())
    project.write("number.txt", "1\n")
    project.git("init", "-q", "-b", "main")
    project.git("add", ".")
    project.git("commit", "-qm", "Mine")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | GIT_ENV | {"PATH": path, "AGENT": "counter", "ITERATIONS": "2"}

    for night, step in enumerate(("Try ideas", "Try ideas", "Publish")):
        checkout, last = tmp_path / str(night), tmp_path / str(night - 1)
        project.git("clone", "-q", ".", checkout)
        if last.exists():
            shutil.copytree(last / "runs", checkout / "runs", symlinks=True)
            last.rename(tmp_path / f"gone-{night}")
        subprocess.run(["bash", "-eo", "pipefail", "-c", dict(SCRIPTS)[step]], cwd=checkout, env=env, check=True)

    assert project.git("rev-list", "--count", "main..hillstep-kept/nightly") == "3\n"
    assert project.git("show", "hillstep-kept/nightly:number.txt") == "4\n"
    assert project.git("diff", "--name-only", "main", "hillstep-kept/nightly") == "number.txt\n"
