"""Changes to the model that a search may try: the target's scale, and the size of the trees."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hillstep.tasks.supervised.final.members import Logarithm
from hillstep.tasks.supervised.scoring import threads
from hillstep.tasks.supervised.scoring.boosting import leaves_for
from hillstep.tasks.supervised.scoring.candidate import SupervisedCandidate
from hillstep.tasks.supervised.scoring.idea_model import FUNCTION
from hillstep.tasks.supervised.scoring.models import predictions

LEAST_GAIN, ERRORS = 0.03, 2.0  # on the exploration rows, for a change to be worth a trial
HEAD = '"""The model. idea.md says why; change the two together."""\n'
LOGARITHM = f"""{HEAD}
import numpy as np
from sklearn.compose import TransformedTargetRegressor


def make_model(learner):
    return TransformedTargetRegressor(learner, func=np.log, inverse_func=np.exp, check_inverse=False)
"""
SETTINGS = HEAD + "\n\ndef make_model(learner):\n    return learner.set_params({})\n"


@dataclass(frozen=True)
class Change:
    title: str
    reason: str
    code: str  # of model.py


def changes(best: SupervisedCandidate) -> Iterator[Change]:
    model, target = best.model, best.rows.target[best.rows.train]
    if model.metric.aim == "log1p":  # its learner is wrapped already
        return
    if not model.classes and Logarithm.suits(target):
        reason = "The target is positive and skewed, so causes may multiply and errors grow with its size."
        yield Change("the logarithm of the target", reason, LOGARITHM)
    if model.is_boosting:
        reason = "Small trees add up simple effects, and fit less noise than large ones."
        yield Change("with smaller trees", reason, SETTINGS.format("max_leaf_nodes=4, max_iter=2 * learner.max_iter"))
        reason, leaves = "Large trees can follow interactions of many columns.", 3 * leaves_for(len(target))
        yield Change("with larger trees", reason, SETTINGS.format(f"max_leaf_nodes={leaves}, min_samples_leaf=3"))


def promising(best: SupervisedCandidate, features: np.ndarray, seed: int) -> tuple[Change, float] | None:
    """The change that gains most, and that gain. `best` is as it explores, and `features` are of those rows."""
    if best.model.fixed or best.model.by_name:
        return None
    shown = best.rows.train
    target, folds = best.rows.target[shown], [(fitted[shown], scored[shown]) for fitted, scored in best.plan(seed)]
    rows = np.concatenate([np.flatnonzero(shown)[scored] for _, scored in folds])

    def losses(change: Change | None) -> np.ndarray:
        scope: dict[str, Any] = {FUNCTION: lambda learner: learner}
        exec(change.code if change else "", scope)  # our own code, as model.py will hold it

        def predict(fold: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
            estimator = scope[FUNCTION](best.model.estimator()).fit(features[fold[0]], target[fold[0]])
            return predictions(estimator, features[fold[1]], best.model.classes)

        predicted = np.concatenate(threads.each(predict, [fold for fold in folds if fold[1].any()]))
        return np.asarray(best.measurement(rows, predicted).losses)

    present, found = losses(None), []
    for change in changes(best) if present.mean() > 0 else ():
        gains = (present - losses(change)) / present.mean()
        if gains.mean() > max(LEAST_GAIN, ERRORS * gains.std() / len(gains) ** 0.5):
            found.append((change, float(gains.mean())))
    return max(found, key=lambda each: each[1], default=None)
