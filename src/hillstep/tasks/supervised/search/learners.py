"""Changes to the model that a search may try: the target's scale, and the size of the trees."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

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
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)  # that it needs, on the exploration rows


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


def reason(change: Change, gain: float) -> str:
    return f"{change.reason} Out of fold on the exploration rows, that gains {gain:.1%}."


def promising(
    best: SupervisedCandidate, features: Mapping[str, np.ndarray], seed: int, more: Sequence[Change] = ()
) -> tuple[Change, float] | None:
    """The change that gains most, and that gain. `best` is as it explores, and `features` are of those rows."""
    if best.model.fixed or best.model.by_name:
        return None
    shown = best.rows.train
    target, folds = best.rows.target[shown], [(fitted[shown], scored[shown]) for fitted, scored in best.plan(seed)]
    rows = np.concatenate([np.flatnonzero(shown)[scored] for _, scored in folds])

    def losses(change: Change | None) -> np.ndarray:
        scope: dict[str, Any] = {FUNCTION: lambda learner: learner}
        exec(change.code if change else "", scope)  # our own code, as model.py will hold it
        table = pd.DataFrame({**features, **(change.columns if change else {})})

        def predict(fold: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
            estimator = scope[FUNCTION](best.model.estimator()).fit(table[fold[0]], target[fold[0]])
            return predictions(estimator, table[fold[1]], best.model.classes)

        predicted = np.concatenate(threads.each(predict, [fold for fold in folds if fold[1].any()]))
        return np.asarray(best.measurement(rows, predicted).losses)

    present, found = losses(None), []
    for change in [*changes(best), *more] if present.mean() > 0 else ():
        gains = (present - losses(change)) / present.mean()
        if gains.mean() > max(LEAST_GAIN, ERRORS * gains.std() / len(gains) ** 0.5):
            found.append((change, float(gains.mean())))
    return max(found, key=lambda each: each[1], default=None)
