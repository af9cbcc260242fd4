"""Standard methods on the run's own splits, for a reader to hold the best idea against."""

import json
import tempfile
from pathlib import Path

import numpy as np

from hillstep import files
from hillstep.chemistry import blocks
from hillstep.chemistry.compositions import Compositions
from hillstep.tasks.descriptors.featurizer import Features
from hillstep.tasks.descriptors.study import Study
from hillstep.tasks.tables.metrics import METRICS
from hillstep.tasks.tables.models import Model

MAX_FOREST_ROWS = 20_000  # beyond this the forest would hold up the report for many minutes
FOREST = {
    "_target_": "sklearn.ensemble.RandomForestRegressor",
    "classifier": "sklearn.ensemble.RandomForestClassifier",
    "n_estimators": 400,
    "max_features": 1.0,
}


def references(study: Study) -> dict[str, float]:
    path = study.task.cache / "references.json"
    if not path.exists():
        scores = {"Mean predictor": _mean_predictor(study)}
        if len(study.train) <= MAX_FOREST_ROWS:
            scores["Magpie + element fractions, 400-tree random forest"] = _magpie_forest(study)
        files.write(path, json.dumps(scores))
    return dict(json.loads(path.read_bytes()))


def _mean_predictor(study: Study) -> float:
    """The training mean, or the training share of each class, for every material."""
    target, truth, classes = study.train.target, study.validation.target, len(study.schema.classes)
    guess = (np.bincount(target, minlength=classes) + 1) / (len(target) + classes) if classes else target.mean()
    return METRICS[study.task.summary["metric"]].score(truth, np.array([guess] * len(truth)))


def _magpie_forest(study: Study) -> float:
    rows = study.train + study.validation
    compositions = Compositions(rows.numbers, rows.amounts)
    columns = blocks.magpie(compositions) | blocks.element_fractions(compositions)
    features = Features(list(columns), np.column_stack(list(columns.values())), {})
    forest = Model(FOREST, len(study.schema.classes), study.task.root)
    with tempfile.TemporaryDirectory(prefix="hillstep-") as memory:
        return study.on_features(features, study.train, study.validation, forest, Path(memory)).audit().score
