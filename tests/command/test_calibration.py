import json
import random

import pytest

from hillstep.loop import calibration
from hillstep.loop.events import Calibrated

DAY = 86_400


@pytest.mark.parametrize("drift", [0, 2])
def test_drift_is_what_seeds_do_not_explain(drift):
    rng = random.Random(0)
    days = [(day * DAY + DAY / 2, rng.gauss(0, drift)) for day in range(1, 400)]
    made = [Calibrated(time=time, trial=1, scores=[rng.gauss(mean, 1) for _ in range(3)]) for time, mean in days]
    assert calibration.drift(made) == pytest.approx(drift, abs=0.25)


def test_one_day_or_two_trials_show_no_drift():
    first = Calibrated(time=DAY, trial=1, scores=[1, 2])
    assert calibration.drift([first, Calibrated(time=DAY, trial=1, scores=[5, 6])]) is None
    assert calibration.drift([first, Calibrated(time=9 * DAY, trial=2, scores=[5, 6])]) is None


def test_a_gain_within_the_drift_is_no_longer_kept(repo, monkeypatch):
    repo.write("score.sh", 'echo "cost: $(($(sh src/solve.sh) + LOAD))"')
    repo.configure(autoresearch={}, env="LOAD")
    monkeypatch.setenv("LOAD", "0")
    assert "from 2" in repo.refused("calibrate", "--repeats", 1)
    repo("train")
    assert repo.json("calibrate", "--repeats", 2)["drift"] is None
    *lines, last = repo.read("runs/command/journal.jsonl").splitlines()
    yesterday = json.loads(last) | {"time": json.loads(last)["time"] - 2 * DAY}
    repo.write("runs/command/journal.jsonl", "\n".join([*lines, json.dumps(yesterday), ""]))
    monkeypatch.setenv("LOAD", "2")
    found = repo.json("calibrate", "--repeats", 2)
    assert (found["noise"], found["drift"]) == (0, pytest.approx(2**0.5))
    monkeypatch.setenv("LOAD", "0")
    trial = repo.train("a little", "echo 9")
    assert (trial["trial"], trial["ground"]) == (2, "noise")
    repo("report")
    assert "drift between days is 1.41421" in repo.read("runs/command/report.md")


def test_a_score_that_calibration_refutes_is_quoted_nowhere(repo, monkeypatch):
    repo.configure(env="LUCK")
    repo("train")
    monkeypatch.setenv("LUCK", "2679")
    assert repo.train("lucky", "echo $((10 - LUCK))")["score"] == -2669
    monkeypatch.setenv("LUCK", "0")
    assert repo.json("calibrate", "--repeats", 2)["score"] == 10
    repo("report")
    said = [repo(command).stdout for command in ("status", "brief")]
    said += [repo.read(f"runs/command/{name}") for name in ("report.md", "results.tsv")]
    assert not any("2669" in text or "2,669" in text or "26790" in text for text in said)
    assert "after calibration" in said[1]
