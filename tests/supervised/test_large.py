"""The verdict on a table of so many rows that one fold shows a clear loser."""

from pathlib import Path

import numpy as np
import pytest

from hillstep.loop.judge import Contest, Rival, judge
from hillstep.settings import Autoresearch
from hillstep.tasks import Goal
from hillstep.tasks.supervised.data.rows import hashes
from hillstep.tasks.supervised.scoring.candidate import LARGE, Sample, SupervisedCandidate
from hillstep.tasks.supervised.scoring.metrics import METRICS
from hillstep.tasks.supervised.scoring.models import Model

GOAL = Goal("cv_mae", True, "test_mae", "val_mae", "features")
X = np.random.default_rng(0).normal(size=(LARGE + 500, 6))
Y = X[:, :3].sum(axis=1) + X[:, 5]


@pytest.mark.parametrize(
    ("columns", "status", "folds"), [([0, 3], "discard", 1), ([0, 1, 3], "discard", 3), ([0, 1, 2], "keep", 3)]
)
def test_only_a_clear_loser_leaves_after_one_fold(tmp_path, columns, status, folds):
    def candidate(name, columns):
        row = np.arange(len(X))
        rows = Sample(X[:, columns], Y, hashes(range(len(X))), None, row < LARGE, row >= LARGE, row < LARGE / 3)
        model = Model({"_target_": "sklearn.linear_model.Ridge"}, 0, Path())
        names = list(map(str, columns))
        return SupervisedCandidate(
            rows, names, model=model, metric=METRICS["mae"], folds=3, memory=tmp_path / name, details={}
        )

    best, idea = candidate("best", [0, 1]), candidate("idea", columns)
    rival = Rival(1, judge(Contest(1, best, 2, GOAL, Autoresearch())), lambda: best)
    verdict = judge(Contest(2, idea, len(columns), GOAL, Autoresearch(), rival, rival))
    assert (verdict.status, verdict.estimated) == (status, folds == 1)
    assert len({fit.fold for fit in idea.fits}) == folds
