import numpy as np

from hillstep.tasks.tables.folds import deal

rng = np.random.default_rng(0)
GROUPS, TARGET = rng.integers(0, 2**63, 600).astype(np.uint64), rng.exponential(size=600)


def test_every_fold_gets_its_share_of_every_part_of_the_range():
    folds = deal(GROUPS, TARGET, 3, seed=1)[np.argsort(TARGET)]
    assert all(np.bincount(tenth).tolist() == [20, 20, 20] for tenth in folds.reshape(10, -1))


def test_the_seed_changes_the_deal_and_the_order_of_rows_does_not():
    folds = deal(GROUPS, TARGET, 3, seed=1)
    assert (deal(GROUPS[::-1], TARGET[::-1], 3, seed=1) == folds[::-1]).all()
    assert 0.25 < (deal(GROUPS, TARGET, 3, seed=2) == folds).mean() < 0.42
