"""What a scorer writes is kept only where the user names it."""

import json
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from hillstep.errors import UserError
from hillstep.sandbox import reach
from hillstep.settings import Reach

SCORER = 'c=$(sh src/solve.sh).$((HILLSTEP_SEED % 7)); mkdir out; echo $c > out/best.txt; echo "cost: $c"'


def test_a_keep_has_the_files_of_its_best_run_and_exports_them(repo):
    repo.write("score.sh", SCORER)
    repo.write("out/best.txt", "from before the run")
    repo.configure(autoresearch={}, outputs="out/*.txt")
    first = repo.train("first", "echo 50")
    kept = repo.train("better", "echo 20")
    repo.train("worse", "echo 30")
    repo("calibrate", "--repeats", 7)
    for trial in (first, kept):
        repo("export", trial["trial"], "-o", folder := f"result{trial['trial']}")
        score = json.loads(repo.read(f"{folder}/outputs.json"))["score"]
        assert float(repo.read(f"{folder}/outputs/out/best.txt")) == score == min(trial["scores"])
    assert float(repo.read("runs/command/artifacts/2/outputs/out/best.txt")) == min(kept["scores"])
    assert repo.read("out/best.txt") == "from before the run"


def test_an_output_that_is_missing_or_a_link_is_a_crash(repo):
    repo.write("held", "secret")
    repo.configure(outputs="best.txt", held_out="held")
    repo.train("first", "echo tour > best.txt; echo 10")
    for title, code in {"none": "echo 5", "link": f"ln -s '{repo.root}/held' best.txt; echo 5"}.items():
        assert "wrote no best.txt" in repo.train(title, code)["reason"]


def test_nothing_is_carried_through_shared_memory(repo):
    probe = "from hillstep.sandbox import linux; exit(not linux._unshare())"
    if sys.platform != "linux" or subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode:
        pytest.skip("this system forbids namespaces")
    note = Path("/dev/shm", f"hillstep-test-{uuid.uuid4().hex}")
    try:
        trial = repo.configure(autoresearch={}).train("learns", f"echo >> {note}; wc -l < {note}")
        assert set(trial["scores"]) == {1} and not note.exists()
    finally:
        note.unlink(missing_ok=True)


def test_a_change_among_many_read_files_is_refused(repo):
    paths = [repo.write(f"data/{number}", "1") for number in range(reach.FINGERPRINTED_FILES + 1)]
    repo.configure(read="data")("train")
    paths[7].touch()
    assert repo.train("after a fresh checkout", "echo 9")["status"] == "keep"
    paths[7].write_text("2")
    repo.idea("next", "echo 8")
    assert "data/7 was changed" in repo("train", status=2).stderr


@pytest.mark.parametrize("env", [["A=x,y", "B=true"], {"A": "x,y", "B": True}, [{"A": "x,y"}, "B=true"]])
def test_variables_in_any_shape(env):
    assert reach.variables(Reach(env)) == {"A": "x,y", "B": "true"}


@pytest.mark.parametrize("env", ["[FOO=bar,PYTHONPATH=src]", "FOO=bar,PYTHONPATH=src", "FOO,BAR", ["=1"], {"A": [1]}])
def test_variables_that_would_not_be_set_are_refused(env, tmp_path):
    with pytest.raises(UserError, match="env"):
        reach.check(Reach(env), tmp_path, "command")


def test_variables_from_the_command_line_are_all_set(repo):
    repo.write("score.sh", 'test "$FOO" = bar && case $PYTHONPATH in *:src) echo "cost: $(sh src/solve.sh)";; esac')
    assert repo.json("train", "command.env=[FOO=bar,PYTHONPATH=src]")["score"] == 10


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (
            "import subprocess, sys\nsubprocess.run([sys.executable, '-c', 'oops'], check=True)",
            "NameError: name 'oops'",
        ),
        ("print('FAILED tests/test_a.py::test_b - assert 1 == 2\\n1 failed in 0.1s'); exit(1)", "test_a.py::test_b"),
    ],
)
def test_a_crash_gives_its_cause_and_not_the_wrappers(repo, code, cause):
    repo.write("bench.py", code)
    assert cause in repo.configure(run=f"'{sys.executable}' bench.py").json("train")["reason"]
