"""The verdict on scalar scores, on simulated scorers whose truth is known."""

import random
from itertools import chain, repeat
from statistics import fmean

import pytest

from hillstep.loop.judge import Contest, Rival, judge
from hillstep.loop.verdict import NO_NOISE
from hillstep.settings import Autoresearch
from hillstep.tasks import Goal, Measurement

NOISES = {
    "gaussian": lambda rng: rng.gauss(),
    "whole numbers": lambda rng: round(rng.gauss(0, 0.7)),
    "a coin": lambda rng: rng.choice((-1, 1)),
    "a coin with jitter": lambda rng: rng.choice((-10, 10)) + rng.gauss(),
}


class Scorer:
    def __init__(self, draw):
        self.draw, self.runs = draw, 0

    def measure(self, seed):
        self.runs += 1
        return Measurement(self.draw())

    def audit(self):
        return None


class Search:
    def __init__(self, baseline, **settings):
        self.settings, self.best, self.noise = Autoresearch(**settings), None, NO_NOISE
        self.baseline = self.offer(baseline)

    def offer(self, draw, size=100):
        self.idea = idea = Scorer(draw)
        goal = Goal("loss", True, "test_loss")
        verdict = judge(Contest(2, idea, size, goal, self.settings, self.best, self.best, self.noise))
        self.noise = self.noise.after(verdict.scores, verdict.status == "keep")
        if verdict.status == "keep":
            self.best = Rival(1, verdict, lambda: idea)
        return verdict


def script(*scores):
    """The last score is given from then on."""
    return chain(scores, repeat(scores[-1])).__next__


@pytest.mark.parametrize("size", [100, 50])
@pytest.mark.parametrize("noise", NOISES.values(), ids=NOISES)
def test_ideas_that_only_add_noise_to_a_deterministic_baseline_are_not_kept(noise, size):
    rng, first, later = random.Random(0), [], []
    for place in range(600):
        search = Search(script(20))
        verdicts = [search.offer(lambda: 20 + noise(rng), size) for _ in range(1 if place > 40 else 20)]
        first.append(verdicts[0].status == "keep")
        later += [verdict.status == "keep" for verdict in verdicts[1:]]
    assert fmean(first) <= 0.02
    assert fmean(later) <= 0.02


def test_an_idea_that_is_noisier_than_the_best_is_judged_by_its_own_noise():
    rng = random.Random(0)
    searches = [Search(lambda: rng.gauss(100, 0.1)) for _ in range(500)]
    assert fmean(each.offer(lambda: rng.gauss(100, 1)).status == "keep" for each in searches) <= 0.02
    assert fmean(each.offer(lambda: rng.gauss(99.4, 0.1)).status == "keep" for each in searches) >= 0.95


def test_a_real_gain_is_kept_and_its_score_is_not_flattered():
    rng = random.Random(0)
    verdicts = [Search(lambda: rng.gauss(100, 1)).offer(lambda: rng.gauss(98, 1)) for _ in range(800)]
    kept = [verdict for verdict in verdicts if verdict.status == "keep"]
    assert len(kept) > 300
    assert fmean(verdict.scores[0] for verdict in kept) < 97.85
    assert fmean(verdict.score for verdict in kept) == pytest.approx(98, abs=0.08)


def test_runs_that_agree_by_chance_keep_nothing():
    assert Search(script(10)).offer(script(9, 9, 9, 9, 9, 9, 11)).status == "discard"
    assert Search(script(11, 11, 11, 9)).baseline.score == 10.5


def test_an_exact_gain_is_kept_however_small_and_an_exact_tie_is_not():
    search = Search(script(0.1))
    assert (search.offer(script(0.1)).status, search.idea.runs) == ("discard", 1)
    verdict = search.offer(script(0.0999))
    assert (verdict.ground, verdict.score, search.idea.runs) == ("better", 0.0999, 7)
    assert search.offer(script(0.0999), size=50).ground == "simpler"


def test_a_noise_that_was_given_saves_runs_only_while_it_holds():
    search = Search(script(10), noise=0, baseline_repeats=1)
    assert search.offer(script(9, 8, 12, 11)).status == "discard"
    assert (search.offer(script(9)).status, search.idea.runs) == ("keep", 2)


def test_a_machine_that_has_become_quicker_is_no_gain():
    rng, level = random.Random(0), [100]

    def timing():
        return rng.gauss(level[0], 1)

    searches = [Search(timing) for _ in range(200)]
    level[0] = 80
    assert fmean(search.offer(timing).status == "keep" for search in searches) <= 0.02
    assert fmean(search.offer(lambda: timing() - 6).status == "keep" for search in searches) >= 0.95
