import numpy as np

from hillstep.tasks.supervised.scoring.folds import assign_folds, periods

rng = np.random.default_rng(0)
GROUPS, TARGET = rng.integers(0, 2**63, 600).astype(np.uint64), rng.exponential(size=600)


def test_every_fold_gets_its_share_of_every_part_of_the_range():
    folds = assign_folds(GROUPS, TARGET, 3, seed=1)[np.argsort(TARGET)]
    assert all(np.bincount(tenth).tolist() == [20, 20, 20] for tenth in folds.reshape(10, -1))


def test_the_seed_changes_the_deal_and_the_order_of_rows_does_not():
    folds = assign_folds(GROUPS, TARGET, 3, seed=1)
    assert (assign_folds(GROUPS[::-1], TARGET[::-1], 3, seed=1) == folds[::-1]).all()
    assert 0.25 < (assign_folds(GROUPS, TARGET, 3, seed=2) == folds).mean() < 0.42


def test_periods_follow_time_and_none_is_empty():
    time = np.array([5] * 90 + [1, 1, 7, 9, 9])
    assert periods(time, [1, 1, 1, 1]).tolist() == [1] * 90 + [0, 0, 2, 3, 3]
    assert np.bincount(periods(np.arange(100), [14, 3, 3])).tolist() == [70, 15, 15]
