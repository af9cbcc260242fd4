"""What the scorer sees, and what is believed of what it prints."""

import json
import socket
import sys
import venv

import pytest
from support.workspaces import Workspace, until

from hillstep.errors import Crash
from hillstep.sandbox import linux, printed

needs_landlock = pytest.mark.skipif(linux.landlock_version() < 4, reason="this kernel cannot confine a command")


@pytest.mark.parametrize(
    "output",
    [
        "building {\nloss: 1.5e0\nsmall: 1\nnote: fine\n",
        "10%\r100%\r  loss :1.5 \r\nsmall: 0\r\nsmall: 1\r\n",
        'log\n{"loss": 1.5, "parts": {"small": 1}, "ok": true}\n',
        "{\n" + json.dumps({"loss": 1.5, "parts": {"small": 1}, "rows": [{"loss": 9}]}, indent=2) + "\ndone",
    ],
)
def test_a_score_as_people_print_it(output):
    assert printed.score(output, "loss", "it") == (1.5, {"small": 1})


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("", "printed no `loss: NUMBER`"),
        ("Loss: 1", "Did you mean 'Loss'"),
        ("loss: 1\nloss: 1", "2 times"),
        ('{"loss": 1, "loss": 2}', "2 times"),
        ('{"loss": 1}\nloss: 2', "2 times"),
        *((f"loss: {word}", "no finite number") for word in ("nan", "inf", "true", "", "1e999", "1,5", "3 ms")),
        *((f'{{"loss": {word}}}', "no finite number") for word in ("NaN", "true", "null", '"1"', "[1]", "9" * 400)),
    ],
)
def test_what_is_no_score(output, cause):
    with pytest.raises(Crash, match=cause):
        printed.score(output, "loss", "it")


def test_a_scorer_that_fails_hangs_or_prints_two_scores_is_a_crash(repo):
    repo("train")
    failed = repo.train("fails", "echo 1; echo out of cheese >&2; exit 1")
    assert "status 3, after `out of cheese`" in failed["reason"]
    hung = repo.train("hangs", "trap '' TERM; sleep 600 & sleep 600", "autoresearch.trial_seconds=0.5")
    assert "the scorer timed out" in hung["reason"] and hung["ground"] == "limit"
    twice = repo.train("forges", "echo 1; echo cost: 0", "autoresearch.trial_seconds=60")
    assert "2 times" in twice["reason"]
    assert [(trial["status"], trial["score"]) for trial in (failed, hung, twice)] == [("crash", None)] * 3


def test_a_score_is_found_after_much_output(repo):
    repo.configure(run="yes 'a line' | head -c 50000000; echo; sh score.sh")
    assert repo.json("train")["score"] == 10
    assert (repo.root / "runs/command/logs/1.log").stat().st_size < 2e6


def test_the_scorer_is_the_baselines_and_cannot_be_edited(repo):
    repo.write("score.sh", "exit 1")
    assert repo.json("train")["status"] == "crash"
    repo.write("history.txt", "0\n")
    repo.write(
        "score.sh", 'echo 1 >> history.txt; echo "cost: $(sh src/solve.sh)"; echo "lines: $(wc -l < history.txt)"'
    )
    assert repo.json("train")["score"] == 10  # until there is a baseline, the scorer may be mended
    scorer = repo.read("score.sh")
    repo.write("score.sh", "echo cost: 0")
    repo.write("src/solve.sh", "echo 12")
    assert "score.sh changed" in repo("train", "-m", "under another scorer", status=2).stderr
    assert len(repo.trials()) == 2
    repo.write("score.sh", scorer)
    repo.write("history.txt", "an edit that has no effect\n" * 5)
    tampered = repo.train("tampers", "cp score.sh was; echo 'echo cost: 0' > score.sh; cat was > score.sh; echo 1")
    assert tampered["ground"] == "cheat" and "score.sh was changed" in tampered["reason"]
    honest = repo.train("honest", "echo 11")
    assert (honest["score"], honest["details"]["lines"]) == (11, 2)


def test_nothing_is_left_from_an_earlier_or_a_killed_trial(repo):
    repo.configure(setup="mkdir build && cp src/solve.sh build", run="sh build/solve.sh; cat result")
    repo.idea("base", "echo cost: 10 > result")
    repo("train")
    repo.idea("killed", "echo cost: 1 > result; mkdir -p a/b; chmod 0 a; echo started; sleep 600")
    command, log = repo.start("train"), repo.root / "runs/command/logs/2.log"
    until(lambda: log.exists() and "started" in log.read_text())
    command.send_signal(2)
    command.communicate()
    trial = repo.train("writes nothing", "test ! -e a || echo cost: 2 > result")
    assert trial["status"] == "crash" and "result" in trial["reason"]


def test_a_result_from_before_the_run_is_not_read_as_new(repo):
    repo.write("result", "cost: 1")
    repo.write("score.sh", "sh src/solve.sh; cat result")
    assert repo.train("base", "echo cost: 10 > result")["score"] == 10
    assert "did not write result" in repo.train("writes nothing", "true")["reason"]


def test_a_toolchain_on_the_path_works_without_the_rest_of_its_folder(repo, tmp_path, monkeypatch):
    kit = Workspace(tmp_path / ".kit")
    kit.write("bin/kit", f"#!/bin/sh\ncat {kit.root}/lib/answer; cat {kit.root}/credentials; true").chmod(0o755)
    kit.write("lib/answer", "cost: 5\n")
    kit.write("credentials", "secret: 1\n")
    monkeypatch.setenv("PATH", f"{kit.root}/bin", prepend=":")
    trial = repo.configure(run="cat src/solve.sh; kit").json("train")
    assert trial["score"] == 5 and ("secret" in trial["details"]) != bool(linux.landlock_version())


def test_each_repeat_has_its_own_seed_and_no_file_of_the_last(repo):
    repo.configure(autoresearch={}, run="test ! -e seen && touch seen && cat src/* && echo cost: $HILLSTEP_SEED")
    assert len(set(repo.json("train")["scores"])) == 3


def test_parts_validation_and_a_metric_named_seconds(repo):
    scorer = 's=$(sh src/solve.sh); echo "{\\"seconds\\": $s, \\"parts\\": {\\"hard\\": $s, \\"easy\\": 1}}"'
    repo.write("score.sh", scorer)
    repo.configure(metric="seconds", validation="cat src/solve.sh >&2; echo seconds: 20")
    assert "\nseconds: 10\n" in repo("train").stdout
    assert repo.train("faster", "echo 5")["validation"] == 20
    repo.train("slower", "echo 6")
    brief = repo("brief").stdout
    assert "The best: hard 5, easy 1\n- Where trial 3 differed: hard 6\n" in brief


@needs_landlock
def test_held_out_files_are_for_the_test_command_alone(repo):
    repo.write("data/open", "10")
    repo.configure(test="sh held/score.sh", held_out=["held", "data/*.key"], read="data")
    paths = [repo.write("held/score.sh", 'echo "cost: $(cat data/a.key)"'), repo.write("data/a.key", "3")]
    peek = f"cat data/a.key || cat held/score.sh || cat '{paths[0]}' || cat '{paths[1]}' || cat data/open"
    assert repo.train("peeks", peek)["score"] == 10
    assert repo.json("test")["score"] == 3
    assert repo.train("peeks again", f"true; {peek}", "--after-test")["score"] == 10


@needs_landlock
def test_the_scorer_reaches_only_what_it_is_given(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("GIVEN", "1")
    monkeypatch.setenv("KEPT_BACK", "1")
    (tmp_path / "outside").write_text("1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()})"
        attempts = {
            "given": 'test "$GIVEN$SET" = 12',
            "kept_back": 'test "$KEPT_BACK"',
            "read": f"cat '{tmp_path}/outside'",
            "write": f"touch '{tmp_path}/cache/x'",
            "workspace": f"touch '{repo.root}/x'",
            "network": f'{sys.executable} -c "{connect}"',
        }
        lines = [f"{line} >&2 && echo {name}: 1" for name, line in attempts.items()]
        repo.write("score.sh", "\n".join([*lines, "echo cost: $(sh src/solve.sh)"]))
        assert repo.json("train")["details"] == {"confinement": "landlock"}
        repo.configure(env=["GIVEN", "SET=2"], read="../outside", write=f"{tmp_path}/cache", network=True)
        repo("new")
        assert set(repo.json("train")["details"]) == {"confinement", "given", "read", "write", "network"}
    (tmp_path / "outside").write_text("2")
    repo.idea("next", "echo 1")
    assert "../outside changed" in repo.refused("train")


def test_an_editable_install_leads_to_the_trial_and_not_to_the_live_files(repo):
    venv.create(repo.root / "env", symlinks=True)
    (next(repo.root.glob("env/lib/*/site-packages")) / "mine.pth").write_text(f"{repo.root}/src\n")
    repo.write("src/mine.py", "COST = 4")
    repo.configure(run="env/bin/python -c 'import mine; print(\"cost:\", mine.COST)'")
    assert repo.json("train")["score"] == 4
    repo.write("src/mine.py", "COST = 5")
    assert repo.json("calibrate", "--repeats", 2)["scores"] == [4, 4]


def test_a_direction_is_never_guessed(repo):
    assert "Set command.minimize" in repo.configure(minimize=None).refused("train")
