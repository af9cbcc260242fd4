"""The model that a run delivers: a blend that cross-validation chooses for the run's metric."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hillstep.tasks.tables.folds import Fold
from hillstep.tasks.tables.metrics import Metric
from hillstep.tasks.tables.models import Model


@dataclass(frozen=True)
class Inputs:
    features: np.ndarray  # (rows, columns): the idea's, and any that hillstep adds to every idea
    plain: np.ndarray | None = None  # (rows, columns): the rows as they are, where that is a table of numbers

    def __getitem__(self, rows: Any) -> "Inputs":
        return Inputs(self.features[rows], None if self.plain is None else self.plain[rows])


@dataclass(frozen=True)
class FinalModel:
    description: str
    scored: np.ndarray  # the fitted rows that cross-validation scored
    out_of_fold: np.ndarray  # its predictions for them
    model: Model
    estimator: Any

    def predict(self, inputs: Inputs) -> np.ndarray:
        """Numbers, or (rows, classes) probabilities. The predicted class is the likeliest."""
        return self.model.predict(self.estimator, inputs.features)


def fit(inputs: Inputs, target: np.ndarray, folds: list[Fold], model: Model, metric: Metric) -> FinalModel:
    x = inputs.features
    scored = np.concatenate([np.flatnonzero(outside) for _, outside in folds])
    predicted = [model.predict(model.fit(x[inside], target[inside], 0), x[outside]) for inside, outside in folds]
    return FinalModel(str(model), scored, np.concatenate(predicted), model, model.fit(x, target, 0))
