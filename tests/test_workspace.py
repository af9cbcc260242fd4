import tomllib
from pathlib import Path

from support.workspaces import Workspace

from hillstep import workspace
from hillstep.tasks.descriptors import Descriptors


def test_init_makes_a_workspace_with_the_shipped_ideas(tmp_path):
    Workspace(tmp_path)("init", "lab")
    lab = Workspace(tmp_path / "lab")
    assert lab.read("descriptors/idea.py") == (Descriptors.starter / "idea.py").read_text()
    assert "def build(" in lab.read("gpt/idea.py")
    for folder in ("skills", ".claude/skills", ".agents/skills"):
        assert "name: end-of-run-report" in lab.read(f"{folder}/end-of-run-report/SKILL.md")


def test_init_overwrites_nothing(tmp_path):
    lab = Workspace(tmp_path)
    for name in ("train.py", "descriptors/idea.py"):
        lab.write(name, "mine")
    assert sorted(lab.json("init")["present"]) == ["descriptors/idea.py", "train.py"]
    assert lab.read("train.py") == lab.read("descriptors/idea.py") == "mine"


def test_outside_a_workspace_the_fix_is_named(tmp_path):
    assert "hillstep init" in Workspace(tmp_path).refused("status")


def test_the_wheel_lists_every_file_that_init_copies():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
    listed = project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    assert listed == {name: f"hillstep/template/{name}" for name in workspace.shipped_files()}


def test_init_writes_the_settings_that_it_is_given(tmp_path):
    lab = Workspace(tmp_path)
    assert "budget_seconds" in lab.refused("init", "task=gpt", "gpt.budget_secs=12")
    lab("init", "task=tabular", "model=ridge", "data.dataset=wine")
    prepared = lab.json("prepare")
    assert prepared["run"] == "wine"
    assert "logistic" in prepared["facts"]["Model"]
    assert "no setting was written" in lab("init", "model=extra_trees").stdout
