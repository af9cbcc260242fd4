import json

from support.workspaces import scoring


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
