"""Where a kept idea errs on the training rows, from the predictions that scoring it left behind."""

from collections.abc import Collection

import numpy as np

from hillstep.loop import judge
from hillstep.loop.state import Trial
from hillstep.tasks.tables.candidate import TableCandidate


def measured_seeds(best: Trial, seed: int) -> list[int]:
    """The seeds that every keep was measured on: the run's first, and its own first unless it is the baseline."""
    owners = [0] if best.verdict.against is None else [0, best.number]
    return [judge.seeds(seed, owner)[0] for owner in owners]


def out_of_fold(best: TableCandidate, seeds: Collection[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that cross-validation scores, in order, their target and their residuals, averaged over `seeds`.

    The last two are (rows, outputs): the number, or an indicator for each class.
    """
    repeats = [best.out_of_fold(seed, best.folds) for seed in seeds]
    scored = np.sort(repeats[0][0])
    predicted = np.mean([predicted[np.argsort(rows)] for rows, predicted in repeats], axis=0)
    truth = best.train.target[scored]
    target = np.eye(best.model.classes)[truth] if best.model.classes else truth[:, None]
    return scored, target, target - predicted.reshape(len(scored), -1)


def clipped(residuals: np.ndarray) -> np.ndarray:
    """Centred, and with the largest cut down so that no outlier picks the columns."""
    limit = np.quantile(np.abs(residuals), 0.95) or np.inf
    errors = residuals.clip(-limit, limit)
    return np.asarray(errors - errors.mean(axis=0))
