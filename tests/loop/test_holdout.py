import pytest
from support.workspaces import scoring


@pytest.fixture
def ready(toy):
    toy.write("test.txt", "held out")
    toy.train("better", scoring(5))
    return toy


def test_a_repeat_prints_the_stored_result(ready):
    first, second = ready.json("test"), ready.json("test", "--output", "out.csv")
    assert (first["score"], first["trial"], first["stored"]) == (5.5, 2, False)
    assert (second["score"], second["opening"], second["stored"]) == (5.5, 1, True)
    assert ready.read("out.csv") == "predicted\n5.5\n"


def test_another_trial_takes_a_flag_and_is_counted(ready):
    ready("test")
    assert "--reopen" in ready.refused("test", "shipped")
    again = ready.json("test", ready.trials()[0]["commit"][:7], "--reopen")
    assert (again["trial"], again["score"], again["opening"]) == (1, 10.5, 2)


def test_going_on_takes_a_flag(ready):
    ready("test")
    assert ready("status", "--quiet").stdout == "STOP\n"
    ready.idea("one more", scoring(4))
    assert "--after-test" in ready.refused("train")
    assert ready.json("train", "--after-test")["decision"] == "CONTINUE"
    assert "--reopen" in ready.refused("test")


def test_the_split_is_counted_across_runs(ready):
    ready("test")
    ready("train", "task.name=other")
    assert "of run toy" in ready.refused("test")
    ready.write("test.txt", "a new split")
    assert ready.json("test")["opening"] == 1


def test_swapping_the_test_file_is_no_way_round(ready):
    ready("test")
    ready.write("test.txt", "an easier split")
    assert "--reopen" in ready.refused("test")


def test_a_missing_test_file_opens_nothing(toy):
    assert "no test split yet" in toy.refused("test")
    assert toy("status", "--quiet").stdout == "CONTINUE\n"
