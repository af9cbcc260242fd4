"""Which run a command acts on, and what may change while it lasts."""

import os
import shutil
from pathlib import Path

from support.workspaces import TOY_RUN_INFO, scoring

import hillstep.workspace


def test_a_run_keeps_its_overrides(fresh):
    fresh("train", "toy.flavour=sweet", "autoresearch.max_iterations=2")
    assert fresh.train("better", scoring(5))["decision"] == "STOP"


def test_a_later_edit_of_the_file_beats_an_earlier_override(fresh):
    assert fresh.json("train", "autoresearch.max_iterations=1")["decision"] == "STOP"
    fresh.write("run_info.yaml", TOY_RUN_INFO.replace("noise: 0", "noise: 0, max_iterations: 5"))
    assert fresh("status", "--quiet").stdout == "CONTINUE\n"


def test_a_frozen_setting_is_refused_with_the_command_to_type(toy):
    toy.idea("better", scoring(5))
    message = toy.refused("train", "toy.flavour=sweet")
    assert "toy.flavour (plain → sweet)" in message
    assert message.endswith("hillstep new toy.flavour=sweet\n")
    assert toy.json("new", "toy.flavour=sweet")["run"] == "toy-2"
    assert toy.json("train")["score"] == 5


def test_another_task_name_starts_a_run_from_the_shipped_idea(toy):
    toy.train("better", scoring(5))
    toy.write("run_info.yaml", TOY_RUN_INFO + "task: {name: My Task}")
    assert toy.trials() == []
    baseline = toy.json("train")
    assert (baseline["run"], baseline["trial"], baseline["score"]) == ("My_Task", 1, 10)
    assert [trial["score"] for trial in toy.trials("run.name=toy")] == [10, 5]
    assert toy.json("status")["run"] == "My_Task"


def test_an_edited_idea_is_the_new_runs_baseline(toy):
    assert toy.train("mine", scoring(7), "task.name=other")["ground"] == "baseline"
    assert toy.json("status")["run"] == "other"


def test_an_earlier_run_can_be_taken_up_again(toy):
    toy("train", "task.name=other")
    assert toy.train("back", scoring(5), "run.name=toy")["trial"] == 2
    assert toy.json("status")["run"] == "toy"
    assert toy.json("status", "task.name=other")["run"] == "other"


def test_new_can_begin_from_another_runs_best(toy):
    toy.train("better", scoring(5))
    toy("new", "plain")
    assert toy.read("idea/idea.py") == scoring(10)
    toy("new", "onward", "--from", "toy")
    assert toy.json("train")["score"] == 5
    assert "already a run" in toy.refused("new", "onward")
    assert "Did you mean 'toy'" in toy.refused("new", "--from", "tyo")
    assert "cannot name a run" in toy.refused("new", "../outside")


def test_new_follows_the_file_and_not_the_run_that_was_last_visited(toy):
    toy.write("run_info.yaml", TOY_RUN_INFO + "task: {name: mine}")
    toy("train")
    toy.train("back", scoring(5), "run.name=toy")
    assert toy.json("new")["run"] == "mine-2"
    assert toy.json("new", "--from", "toy")["run"] == "toy-2"


def test_new_keeps_the_problems_overrides_but_not_the_limits(fresh):
    fresh("train", "toy.flavour=sweet", "autoresearch.max_iterations=1")
    assert fresh.json("new")["overrides"] == "toy.flavour=sweet"


def test_the_brief_of_an_earlier_run_says_to_bring_its_best_back(toy):
    toy.train("better", scoring(5))
    toy("new")
    assert "restore best run.name=toy`" in toy("brief", "run.name=toy").stdout
    toy("restore", "best", "run.name=toy")
    assert "restore best" not in toy("brief").stdout


def test_a_run_name_in_the_wrong_case_starts_nothing(toy):
    assert "Did you mean 'toy'" in toy.refused("train", "run.name=Toy")


def test_changed_data_is_refused_by_name(toy):
    toy.idea("better", scoring(5))
    toy.write("data.txt", "dat")
    assert "data.txt changed" in toy.refused("train")
    toy.write("data.txt", "data")
    assert toy.json("train")["status"] == "keep"


def test_a_changed_plug_in_is_refused_by_name(toy):
    toy.idea("better", scoring(5))
    toy.write("toy.py", toy.read("toy.py") + "# an edit\n")
    assert "toy.py changed" in toy.refused("train")


def test_a_changed_harness_is_refused_until_it_is_accepted(toy, tmp_path):
    package = tmp_path / "upgrade" / "hillstep"
    shutil.copytree(Path(hillstep.__file__).parent, package)
    shutil.copytree(hillstep.workspace.template() / "conf", package / "template" / "conf", dirs_exist_ok=True)
    with (package / "loop" / "verdict.py").open("a") as file:
        file.write("# an edit\n")
    env = os.environ | {"PYTHONPATH": str(package.parent)}
    toy.idea("better", scoring(5))
    assert "verdict.py" in toy("train", env=env, status=2).stderr
    toy("train", "--accept-upgrade", env=env)
    toy.idea("better still", scoring(4))
    toy("train", env=env)
    assert '"event": "upgraded"' in toy.read("runs/toy/journal.jsonl")


def test_a_run_moves_with_its_folder(toy, tmp_path):
    toy.train("better", scoring(5))
    moved = toy.copy(tmp_path / "elsewhere")
    shutil.rmtree(toy.root)
    assert moved.train("better still", scoring(4))["parent"] == 2
