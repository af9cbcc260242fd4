from types import SimpleNamespace

import numpy as np
import pytest

from hillstep.tasks.supervised.data.rows import Rows
from hillstep.tasks.supervised.final import distance
from hillstep.tasks.supervised.final.intervals import ConformalPredictor
from hillstep.tasks.supervised.scoring.features import Inputs


def calibrated(x, truth, predicted, groups=None):
    index = np.arange(len(truth))
    rows = Rows((index if groups is None else groups).astype(np.uint64), truth, index)
    return ConformalPredictor(SimpleNamespace(scored=index, out_of_fold=predicted), rows, Inputs(x))


def noisy(rng, count):
    """The noise is ten times larger where the first input is positive."""
    x = rng.normal(size=(count, 4))
    return x, x[:, 1] + rng.normal(size=count) * np.where(x[:, 0] > 0, 1, 0.1), x[:, 1]


def test_intervals_cover_and_follow_the_noise():
    rng = np.random.default_rng(0)
    calibration, (x, truth, predicted) = calibrated(*noisy(rng, 2000)), noisy(rng, 4000)
    assessed, hard = calibration.assess(Inputs(x), predicted), x[:, 0] > 0
    assert calibration.coverage(Inputs(x), predicted, truth)["coverage"] == pytest.approx(0.9, abs=0.025)
    assert assessed.covers(truth)[hard].mean() > 0.83
    assert assessed.widths[hard].mean() > 3 * assessed.widths[~hard].mean()
    assert 0.002 < assessed.far.mean() < 0.025


@pytest.mark.parametrize("repeats", [1, 20])
def test_few_groups_still_cover_a_new_one(repeats):
    """Repeats of a row are no further evidence, and must not let the trees learn its error."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(25):
        groups = np.repeat(np.arange(12), repeats)
        calibration = calibrated(*(each[groups] for each in noisy(rng, 12)), groups)
        x, truth, predicted = noisy(rng, 200)
        covered.append(calibration.assess(Inputs(x), predicted).covers(truth).mean())
    assert np.mean(covered) > 0.88


def test_eight_groups_promise_nothing():
    x, truth, predicted = noisy(np.random.default_rng(0), 80)
    calibration = calibrated(x, truth, predicted, np.arange(80) % 8)
    assert np.isinf(calibration.assess(Inputs(x), predicted).spans).all()
    assert calibration.coverage(Inputs(x), predicted, truth) == {"coverage": 1.0}


def test_a_target_that_is_never_negative_gets_no_negative_end():
    x, truth, predicted = noisy(np.random.default_rng(0), 500)
    truth, predicted = np.maximum(truth, 0), np.maximum(predicted, 0)
    low, high = calibrated(x, truth, predicted).assess(Inputs(x), predicted).spans.T
    assert low.min() == 0 and (low <= predicted).all() and (predicted < high).all()


def test_sets_of_classes_cover_and_are_never_empty():
    rng = np.random.default_rng(0)
    chances = rng.dirichlet([0.4] * 4, 4000)
    truth = (rng.random(4000)[:, None] > chances.cumsum(axis=1)).sum(axis=1)
    assessed = calibrated(chances[:2000], truth[:2000], chances[:2000]).assess(Inputs(chances[2000:]), chances[2000:])
    assert assessed.covers(truth[2000:]).mean() == pytest.approx(0.9, abs=0.025)
    assert assessed.widths.min() == 1 and assessed.widths.max() > 2


def test_no_fitted_row_is_far_even_where_landmarks_are_few(monkeypatch):
    monkeypatch.setattr(distance, "LANDMARKS", 20)
    x = np.random.default_rng(0).lognormal(size=(3000, 40))
    x[:, 0] = 0.1
    near = distance.Neighbourhood(x, np.arange(3000))
    assert near.distances(x).max() <= near.limit
    assert (near.distances(x[:39] + np.diag([1e4, 1e30] * 20)[1:]) > near.limit).all()
