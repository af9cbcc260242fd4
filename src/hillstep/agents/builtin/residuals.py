"""Where a kept idea errs on the exploration rows, whose labels are all that a search may see."""

from collections.abc import Collection

import numpy as np

from hillstep.loop import judge
from hillstep.loop.state import Trial
from hillstep.tasks import Bench
from hillstep.tasks.tables.candidate import TableCandidate
from hillstep.tasks.tables.features import Features
from hillstep.tasks.tables.study import Study


def measured_seeds(best: Trial, seed: int) -> list[int]:
    """Two, which differ from one best to the next."""
    return list(judge.seeds(seed, best.number)[:2])


def out_of_fold(best: TableCandidate, seeds: Collection[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The scored rows, by their place among the exploration rows; their target; and their mean residuals.

    The last two are (rows, outputs): the number, or an indicator for each class.
    """
    best = best.exploring()
    repeats = [best.out_of_fold(seed, best.folds) for seed in seeds]
    scored = np.sort(repeats[0][0])
    predicted = np.mean([predicted[np.argsort(rows)] for rows, predicted in repeats], axis=0)
    target = as_outputs(best.rows.target[scored], best.model.classes)
    return np.cumsum(best.rows.exploration)[scored] - 1, target, target - predicted.reshape(len(scored), -1)


def as_outputs(target: np.ndarray, classes: int) -> np.ndarray:
    return np.eye(classes)[target] if classes else target[:, None]


def features_of(study: Study, bench: Bench) -> Features:
    """Of the training rows and then the validation rows, as scoring the idea left them."""
    return study.remembered(bench, lambda: study.featurize(bench, study.train, study.validation))


def clipped(residuals: np.ndarray) -> np.ndarray:
    """Centred, and with the largest cut down so that no outlier picks the columns."""
    limit = np.quantile(np.abs(residuals), 0.95) or np.inf
    errors = residuals.clip(-limit, limit)
    return np.asarray(errors - errors.mean(axis=0))
