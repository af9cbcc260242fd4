import numpy as np

from hillstep.tasks.supervised.scoring.columns import canonical

TABLE = np.random.default_rng(0).integers(1, 40, (300, 5)) / 7


def test_order_constants_and_copies_make_no_difference():
    padded = np.column_stack([np.ones(300), TABLE[:, ::-1], TABLE[:, 2], TABLE[:, 0] / TABLE[:, 0] * 0.3])
    for by_rank in (True, False):
        one, other = canonical(TABLE, by_rank), canonical(padded, by_rank)
        assert one.fingerprint == other.fingerprint
        assert (TABLE[:, one.columns] == padded[:, other.columns]).all()


def test_a_monotone_copy_is_a_copy_only_to_trees():
    wider = np.column_stack([TABLE, np.log(TABLE[:, 0]), -(TABLE[:, 1] ** 3)])
    assert canonical(wider, by_rank=True).fingerprint == canonical(TABLE, by_rank=True).fingerprint
    assert len(canonical(wider, by_rank=False).columns) == 7


def test_a_copy_in_which_rounding_has_merged_values_is_a_copy_but_a_threshold_is_not():
    column = np.r_[0, 1e-7, 2e-7, np.linspace(0.1, 2, 97)]
    assert canonical(np.column_stack([-(column**3), column]), by_rank=True).columns == [1]
    assert len(canonical(np.column_stack([column, column > 1]), by_rank=True).columns) == 2


def test_a_column_that_differs_in_one_row_or_is_tiny_is_its_own():
    changed = TABLE[:, 0].copy()
    changed[0] = 100
    assert len(canonical(np.column_stack([TABLE, changed, 1e-20 * TABLE.prod(axis=1)]), by_rank=True).columns) == 7
