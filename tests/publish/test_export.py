import itertools
import json
import shutil
import subprocess
import sys

import pytest
from support.workspaces import scoring

from hillstep.cli import main


def test_the_log_has_every_trial_and_no_key(loose):
    loose.train("broken", "raise ValueError", "+agent.env.TOKEN=hunter2")
    loose.write("test.txt", "held out")
    loose("test")
    before = loose.snapshot()
    log = loose.json("export")
    assert loose.snapshot() == before
    assert [trial["status"] for trial in log["trials"]] == ["keep", "keep", "discard", "keep", "crash"]
    assert log["best"] == 4 and log["goal"]["score"] == "loss"
    discard = log["trials"][2]
    assert discard["notes"]["Scientific Insight"] == "Scientific Insight of nine."
    assert "+open('score.json', 'w').write(json.dumps(9))" in discard["diff"]
    assert [event["score"] for event in log["events"] if event["event"] == "tested"] == [6.5]
    assert log["config"]["agent"]["env"] == ["TOKEN"] and "hunter2" not in json.dumps(log)


def test_a_trial_goes_to_a_folder_and_overwrites_nothing(loose):
    loose("export")
    assert loose.read("runs/toy/exports/4/idea/idea.py") == scoring(6)
    loose("export", "eight", "-o", "away")
    assert loose.read("away/idea/helper.py") == "HELP = 1\n"
    assert json.loads(loose.read("away/experiments.json"))["exported"] == 2
    assert "overwrites nothing" in loose.refused("export", "-o", "away")


KILLED = """
import os, sys
from hillstep import cli

steps = int(sys.argv[1])

def die(event, arguments):
    global steps
    if event in ("os.rename", "os.rmdir") and "away" in str(arguments[0]) and (steps := steps - 1) < 0:
        os._exit(9)

sys.addaudithook(die)
cli.main(["export", "-o", "away"])
"""


@pytest.mark.parametrize("exists", [False, True])
def test_a_killed_export_is_whole_or_absent_and_a_retry_works(loose, exists):
    away = loose.root / "away"
    for steps in itertools.count():
        shutil.rmtree(away, ignore_errors=True)
        if exists:
            away.mkdir()
        if not subprocess.run([sys.executable, "-c", KILLED, str(steps)], cwd=loose.root).returncode:
            break
        assert away.exists() == exists
        assert (away / "idea/idea.py").exists() or not (away / "experiments.json").exists()
        assert main(["export", "-o", str(away)], loose.root) == 0
        assert sorted(path.name for path in away.iterdir()) == ["experiments.json", "idea"]
        assert not list(loose.root.glob(".draft-*"))
    assert steps >= 2
