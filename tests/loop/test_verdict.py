"""The verdict's rules, on simulated scores whose truth is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hillstep.loop import verdict as rules
from hillstep.loop.judge import Contest, Rival, judge
from hillstep.settings import Autoresearch
from hillstep.tasks import Goal, Measurement

GOAL = Goal("loss", True, "test_loss")
quick = settings(derandomize=True, max_examples=50, deadline=None, database=None)
losses = st.lists(st.tuples(st.floats(0.1, 10), st.floats(0.1, 10)), min_size=3, max_size=30).map(np.transpose)


class Simulated:
    """An idea whose true loss is `level`, with noise from the seed: for each of `rows` rows, or on one number."""

    size = fingerprint = None

    def __init__(self, name, level, rows):
        self.name, self.level, self.rows, self.seeds = name, level, rows, []

    def glimpses(self, seed):
        return iter(())

    def measure(self, seed):
        self.seeds.append(seed)
        rng = np.random.default_rng([self.name, seed])
        if not self.rows:
            return Measurement(self.level + rng.normal(0, 0.002))
        losses = self.level * np.linspace(0.1, 1.9, self.rows) * rng.lognormal(0, 0.2, self.rows)
        return Measurement(float(losses.mean()), losses)

    def audit(self):
        return None


def rival(idea, size=100):
    return Rival(1, judge(Contest(1, idea, size, GOAL, Autoresearch())), lambda: idea)


def challenge(best, idea, size=100, holder=None):
    noise = rules.NO_NOISE.with_repeats([best.verdict.scores])
    return judge(Contest(2, idea, size, GOAL, Autoresearch(), best, holder or best, noise))


@pytest.mark.parametrize("rows", [0, 1000])
def test_noise_is_rarely_kept_and_a_real_gain_nearly_always(rows):
    def keeps(level):
        contests = ((rival(Simulated(2 * n, 1.0, rows)), Simulated(2 * n + 1, level, rows)) for n in range(400))
        return np.mean([challenge(*contest).status == "keep" for contest in contests])

    assert keeps(1.0) <= 0.02
    assert keeps(0.97) >= 0.9


def test_a_keep_is_confirmed_with_both_sides_on_seeds_that_neither_has_seen():
    best, idea = Simulated(0, 1.0, 1000), Simulated(1, 0.9, 1000)
    earlier = rival(best)
    seen = set(best.seeds)
    assert challenge(earlier, idea).status == "keep"
    assert set(idea.seeds) - seen == set(best.seeds) - seen != set()


def test_a_best_that_is_lucky_on_one_seed_does_not_block_a_real_gain():
    class Lucky(Simulated):
        def measure(self, seed):
            self.level = 0.97 if seed == 0 else 1.0
            return super().measure(seed)

    bests = [rival(Lucky(2 * n, 1.0, 1000)) for n in range(50)]
    contests = [(best.verdict, challenge(best, Simulated(2 * n + 1, 0.97, 1000))) for n, best in enumerate(bests)]
    kept = [(best, verdict) for best, verdict in contests if verdict.status == "keep"]
    assert len(kept) >= 40
    assert all(verdict.score < best.score for best, verdict in kept)


def test_a_clear_loser_costs_one_repeat():
    idea = Simulated(1, 1.1, 1000)
    assert challenge(rival(Simulated(0, 1.0, 1000)), idea).ground == "worse"
    assert len(set(idea.seeds)) == 1


@pytest.mark.parametrize("rows", [0, 20_000])
def test_simplifications_cannot_drift_downhill(rows):
    holder, slightly_worse = rival(Simulated(0, 1.0, rows)), rival(Simulated(1, 1.02, rows), size=80)
    assert challenge(slightly_worse, Simulated(2, 1.02, rows), size=50, holder=holder).status == "discard"
    assert challenge(slightly_worse, Simulated(2, 0.995, rows), size=50, holder=holder).status == "keep"


@quick
@given(losses, st.floats(1e-3, 1e3))
def test_the_evidence_does_not_depend_on_units_or_on_the_order_of_rows(pair, unit):
    gain, other = rules.paired_gain([pair]), rules.paired_gain([unit * pair[:, ::-1]])
    assert (other.mean, other.error) == pytest.approx((gain.mean, gain.error), abs=1e-8)


@quick
@given(losses)
def test_two_ideas_cannot_each_beat_the_other_and_none_beats_itself(pair):
    def through(ours, theirs):
        return rules.race([(ours, theirs)] * 9, rules.CONFIRMATION)[0]

    assert not (through(*pair) and through(*pair[::-1]))
    assert not through(pair[0], pair[0])


@pytest.mark.parametrize(
    ("cross_validation", "validation", "refuted"),
    [
        ((0.8, 0.02), (-0.3, 0.1), True),
        ((0.95, 0.02), (0.2, 0.05), True),
        ((0.7, 0.02), (0.3, 0.05), False),
        ((0.3, 0.02), (0.2, 0.03), False),
        ((0.1, 0.02), (-0.02, 0.1), False),
    ],
)
def test_only_a_large_gain_that_validation_denies_is_refuted(cross_validation, validation, refuted):
    assert rules.refuted(rules.Gain(*cross_validation), rules.Gain(*validation)) == refuted
