"""The pure parts: which verdicts outlast a change of the best, and files in transit."""

import os
import random
from dataclasses import replace

import pytest
from support.states import state_of, trial_events

from hillstep.agents.roster import Roster
from hillstep.agents.settings import Supervision
from hillstep.launchers import transfer
from hillstep.loop import jobs
from hillstep.loop.events import Turn, Verdict
from hillstep.loop.verdict import Noise


@pytest.mark.parametrize(
    ("status", "ground", "after_a_gain", "after_a_loss"),
    [
        ("keep", "better", False, False),
        ("keep", "simpler", False, False),
        ("discard", "noise", True, False),
        ("discard", "worse", True, True),
        ("crash", "crash", True, True),
    ],
)
def test_which_verdicts_hold_against_an_older_best(status, ground, after_a_gain, after_a_loss):
    verdict, simplified = Verdict(status, ground, "", against=1), state_of("keep")
    assert jobs.holds(simplified, verdict)
    submitted, recorded = trial_events(2, "keep")
    simplified.apply(submitted)
    simplified.apply(replace(recorded, verdict=replace(recorded.verdict, ground="simpler", score=99.1)))
    assert (jobs.holds(state_of("keep keep"), verdict), jobs.holds(simplified, verdict)) == (after_a_gain, after_a_loss)


def test_a_close_call_that_outscores_the_present_best_is_judged_again():
    assert not jobs.holds(state_of("keep keep"), Verdict("discard", "noise", "", against=1, score=97.5))


@pytest.mark.parametrize(
    ("ground", "score", "offered"), [("worse", 98.5, True), ("worse", 98.95, False), ("leak", 90.0, False)]
)
def test_an_idea_that_was_never_raced_against_its_parent_is_offered_on_a_clear_gain(ground, score, offered):
    state = state_of("keep keep")
    state.apply(trial_events(3, "discard")[0])
    verdict = Verdict("discard", ground, "", against=2, score=score, uncertainty=0.001)
    assert (jobs.completed(state, 3, verdict, None).over_parent is not None) == offered


def test_noise_that_is_pooled_trial_by_trial_is_the_noise_of_all_repeats():
    state, rng = state_of(""), random.Random(0)
    for number in range(1, 40):
        submitted, recorded = trial_events(number, "discard" if state.trials else "keep")
        scores = [number + rng.uniform(0.09, 0.11) * (-1) ** repeat for repeat in range(rng.randint(2, 5))]
        state.apply(submitted)
        state.apply(replace(recorded, verdict=replace(recorded.verdict, scores=scores)))
    assert vars(state.noise) == pytest.approx(vars(Noise.pooled(trial.verdict.scores for trial in state.trials)))


def test_turns_that_meet_one_outage_together_cause_one_rest():
    roster = Roster(["a"], Supervision(backoff_seconds=10))
    for _ in range(8):
        roster.note(Turn(agent="a", outcome="outage", time=100, seconds=2))
    assert roster.available(1) == {"a": 110}


def test_files_arrive_whole_in_bounded_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(transfer, "BATCH_BYTES", 100)
    here, there = tmp_path / "here", tmp_path / "there"
    (here / "a b").mkdir(parents=True)
    contents = {f"a b/{size}": os.urandom(size) for size in (0, 1, 99, 100, 101, 1000)}
    for name, content in contents.items():
        (here / name).write_bytes(content)
    (here / "a b/1").chmod(0o755)
    for name in ("link", "followed"):
        (here / "a b" / name).symlink_to("99")
    for batch in transfer.batches(here, transfer.listing(here, ["a b", "absent"]), {"a b/followed"}):
        assert sum(len(piece.content) for piece in batch) <= 100
        transfer.receive(there, batch)
        assert all((there / n).read_bytes() == content for n, content in contents.items() if (there / n).exists())
    assert sorted(transfer.listing(there, ["."])) == sorted([*contents, "a b/link", "a b/followed"])
    assert os.access(there / "a b/1", os.X_OK)
    assert ((there / "a b/link").is_symlink(), (there / "a b/followed").is_symlink()) == (True, False)
