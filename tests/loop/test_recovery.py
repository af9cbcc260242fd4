"""Whatever ends a command, the next one carries on with nothing lost and nothing doubled."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from itertools import count

import psutil
import pytest
from support.workspaces import gated, notes, scoring, until

from hillstep.loop import worker

EVALUATE = "import pathlib, sys, hillstep.loop.worker as w; w.evaluate(pathlib.Path(sys.argv[1]))"
# Runs a command, and kills it just before the Nth thing that it does to the world.
KILLED_AT_STEP = """
import os, signal, sys
from hillstep.cli import main
left = int(sys.argv[1])
def hook(event, args):
    global left
    writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
    deletes = event == "shutil.rmtree" or event == "os.remove" and os.path.exists(args[0])
    if writes or deletes or event in ("os.rename", "subprocess.Popen"):
        if not any(word in str(args) for word in ("__pycache__", "cat-file", "ls-tree")):
            left -= 1
            if left < 0:
                os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(hook)
sys.exit(main(sys.argv[2:]))
"""


@pytest.mark.parametrize(
    ("score", "status"), [(7, "keep"), (5, "keep"), (20, "discard")], ids=["baseline", "keep", "discard"]
)
def test_a_kill_at_every_step(fresh, tmp_path, score, status):
    fresh.git("init")
    earlier = [] if score == 7 else [fresh.json("train")["title"]]
    fresh.write("idea/helper.py", "")
    fresh.idea("on trial", scoring(score))
    for step in count():
        each = fresh.copy(tmp_path / str(step))
        killed = subprocess.run(
            [sys.executable, "-c", KILLED_AT_STEP, str(step), "train"], cwd=each.root, capture_output=True
        )
        if killed.returncode == 0:
            break
        assert killed.returncode == -signal.SIGKILL, killed.stderr
        each("train")
        trials = each.trials()
        assert [trial["title"] for trial in trials] == [*earlier, "on trial"], step
        assert (trials[-1]["status"], trials[-1]["score"]) == (status, score)
        best = trials[-1] if status == "keep" else trials[0]
        assert (each.read("idea/idea.py"), each.read("idea/idea.md")) == (
            scoring(int(best["score"])),
            notes(best["title"]),
        )
        assert (each.root / "idea/helper.py").exists() == (status == "keep")
        assert each.git("rev-parse", "hillstep/toy").strip() == best["commit"]
        assert len(each.read("runs/toy/results.tsv").splitlines()) == len(trials) + 1
    assert step > 15


def under_way(toy, score=5):
    """Starts a trial that waits at its gate. Returns the command and the idea's process."""
    toy.idea("slow", gated(toy, score))
    command, log = toy.start("train"), toy.root / "runs/toy/logs/2.log"
    until(lambda: log.exists() and log.read_text().endswith("\n"))
    return command, psutil.Process(int(log.read_text().split()[1]))


def test_a_trial_outlives_its_caller_and_the_next_command_prints_its_verdict(toy):
    command, idea = under_way(toy)
    for process in psutil.Process(command.pid).children(recursive=True):
        process.kill()
    os.killpg(command.pid, signal.SIGKILL)
    command.communicate()
    assert "is running" in toy("status").stdout
    toy.write("gates/open", "")
    verdict = toy.json("train")
    assert (verdict["trial"], verdict["status"]) == (2, "keep")
    assert toy.read("runs/toy/logs/2.log").startswith(f"started {idea.pid}\n")
    assert toy.read("runs/toy/logs/2.log").count("started") == len(verdict["scores"])


def test_a_lost_worker_is_no_verdict(toy):
    command, idea = under_way(toy)
    idea.parent().parent().kill()
    until(lambda: not idea.is_running())
    toy.write("gates/open", "")
    assert "status: keep" in command.communicate()[0]


def test_ctrl_c_cancels_the_trial_and_keeps_the_idea(toy):
    command, idea = under_way(toy)
    os.killpg(command.pid, signal.SIGINT)
    assert "Traceback" not in command.communicate()[1]
    assert command.returncode == 130
    until(lambda: not idea.is_running())
    assert len(toy.trials()) == 1
    toy.write("gates/open", "")
    assert toy.json("train")["trial"] == 2


def test_a_cancelled_job_that_ends_all_the_same_does_not_judge_the_next_idea(toy, tmp_path):
    """As on a cluster that hears of the cancelling late, or never. The next idea gets the same number."""
    command, _ = under_way(toy)
    job = toy.root / "runs/toy/jobs/2"
    shutil.copytree(job, tmp_path / "job")
    os.killpg(command.pid, signal.SIGINT)
    command.communicate()
    shutil.copytree(tmp_path / "job", job)
    toy.write("gates/open", "")
    subprocess.run([sys.executable, "-c", EVALUATE, job], check=True)
    assert (job / worker.VERDICT).exists()
    trial = toy.train("worse", scoring(99))
    assert (trial["trial"], trial["status"], trial["score"]) == (2, "discard", 99)


def test_a_second_command_is_turned_away(toy):
    command, _ = under_way(toy)
    assert "Another hillstep command" in toy.refused("train")
    toy.write("gates/open", "")
    command.communicate()
    assert len(toy.trials()) == 2


def test_edits_made_during_a_trial_neither_count_nor_vanish(toy):
    command, _ = under_way(toy, score=20)
    toy.write("idea/idea.py", scoring(1))
    toy.write("gates/open", "")
    assert "loss: 20\n" in command.communicate()[0]
    assert (toy.read("idea/idea.py"), toy.read("idea/idea.md")) == (scoring(1), notes("slow"))


def test_data_that_changes_during_a_trial_gives_no_verdict(toy):
    command, _ = under_way(toy)
    toy.write("data.txt", "other data")
    toy.write("gates/open", "")
    assert "data.txt changed" in command.communicate()[1]
    assert len(toy.trials()) == 1


@pytest.mark.parametrize("room", [0, 100, 500])
def test_a_journal_that_cannot_grow_loses_nothing(toy, room):
    """A limit on file size fails a write part of the way through, as a full disk does."""
    limit = (toy.root / "runs/toy/journal.jsonl").stat().st_size + room
    toy.idea("better", scoring(5))
    failed = toy("train", status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert "No finished trial is lost" in failed.stderr
    assert toy.json("train")["status"] == "keep"
    assert len(toy.trials()) == 2
