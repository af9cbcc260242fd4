"""A final model with all that predicting needs, and its file. The workspace's cache keeps the last few."""

import hashlib
import os
import pickle
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hillstep import files
from hillstep.errors import UserError
from hillstep.tasks.supervised.data.groups import units
from hillstep.tasks.supervised.data.rows import Rows
from hillstep.tasks.supervised.evaluator import Evaluator
from hillstep.tasks.supervised.final import blend
from hillstep.tasks.supervised.final.blend import FEW_ROWS, FinalModel, Member, Spike
from hillstep.tasks.supervised.final.distance import Neighbourhood
from hillstep.tasks.supervised.final.gaussian_process import GaussianProcess
from hillstep.tasks.supervised.final.intervals import ConformalPredictor
from hillstep.tasks.supervised.final.members import Boosting, Forest, Kernel, SearchModel
from hillstep.tasks.supervised.scoring.features import Features
from hillstep.tasks.supervised.scoring.folds import forward_folds, stratified_folds
from hillstep.tasks.supervised.scoring.units import Scale, Unitless

ANCHORS = 16  # fitted rows that go with every block, to show that the idea still gives the features it gave
PERIODS = 30  # that count as independent for the intervals, where rows follow time
KEPT = 3  # models, of which one takes some hundred megabytes on a large table


@dataclass(frozen=True)
class Anchors:
    rows: np.ndarray  # indices of known rows
    features: Features

    @classmethod
    def among(cls, features: Features, known: int) -> "Anchors":
        rows = np.arange(0, known, known // ANCHORS + 1)
        return cls(rows, replace(features, values=features.values[rows]))


@dataclass(frozen=True)
class Fitted:
    """All that predicting needs besides the idea and the fitted rows."""

    key: str  # of all that it was made from
    anchors: Anchors
    final: FinalModel
    calibration: ConformalPredictor

    def save(self, path: Path) -> None:
        with files.staged(path) as draft, draft.open("wb") as file:
            _Pickler(file, protocol=5).dump(self)


# The file names hillstep's classes by these keys, and not by their modules. The keys are a stored format.
_STORED = {
    "Fitted": Fitted,
    "Anchors": Anchors,
    "Features": Features,
    "FinalModel": FinalModel,
    "Part": Member,
    "Spike": Spike,
    "Search": SearchModel,
    "Forest": Forest,
    "Boosting": Boosting,
    "Kernel": Kernel,
    "Process": GaussianProcess,
    "Unitless": Unitless,
    "Scale": Scale,
    "Calibration": ConformalPredictor,
    "Neighbourhood": Neighbourhood,
}
_KEYS = {kind: key for key, kind in _STORED.items()}


class _Pickler(pickle.Pickler):
    def persistent_id(self, value: Any) -> str | None:
        return _KEYS.get(value) if isinstance(value, type) else None


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, key: str) -> type:
        return _STORED[key]

    def find_class(self, module: str, name: str) -> Any:
        """hillstep 0.1 stored the modules too."""
        return _STORED[name] if module.startswith("hillstep.") else super().find_class(module, name)


def load(evaluator: Evaluator, path: Path) -> Fitted:
    evaluator.model  # noqa: B018 (a model of the user's own becomes importable)
    try:
        with path.open("rb") as file:
            fitted: Fitted = _Unpickler(file).load()
    except (OSError, pickle.UnpicklingError, EOFError, ValueError, LookupError, ImportError, AttributeError) as error:
        raise UserError(f"the model in {path} cannot be loaded ({error})") from error
    for member in fitted.final.parts.values():
        if isinstance(member.model, Forest) and not isinstance(member.model.forest, Unitless):  # as 0.1 stored it
            member.model.forest = Unitless(member.model.forest, Scale(single=True))
    return fitted


def fit(evaluator: Evaluator, rows: Rows, features: Features, key: str = "") -> Fitted:
    """The model to deliver for an idea that gives these rows these features."""
    inputs = evaluator.inputs(features, rows)
    if rows.time is None:
        count = min(10 if len(rows) < FEW_ROWS else 5, len(set(rows.group)))
        folds = stratified_folds(rows.group, rows.target, count, 0)
    else:
        folds = forward_folds(rows.time, evaluator.task.cv.folds)[::-1]  # the latest are the most like what is to come
        rows = replace(rows, group=units(rows.group, rows.time, PERIODS).astype(np.uint64))
    with warnings.catch_warnings(action="ignore"):
        final = blend.fit(inputs, rows.target, folds, evaluator.model, evaluator.metric)
    return Fitted(key, Anchors.among(features, len(rows)), final, ConformalPredictor(final, rows, inputs))


def fit_once(evaluator: Evaluator, rows: Rows, features: Features) -> Fitted:
    """As `fit`, but through the cache, which `test`, `predict` and `export` share."""
    content = hashlib.sha256()
    for array in (features.values, rows.identity, rows.target, rows.group):
        content.update(np.ascontiguousarray(array).data)
    key = files.digest([evaluator.task.cache.name, features.names, content.hexdigest()])[:16]
    if fitted := cached(evaluator, key):
        return fitted
    (fitted := fit(evaluator, rows, features, key)).save(path := _path(evaluator, key))
    with suppress(FileNotFoundError):  # another process is clearing up too
        others = sorted(set(path.parent.glob("[!.]*")) - {path}, key=os.path.getmtime, reverse=True)
        for unused in others[KEPT - 1 :]:
            unused.unlink()
    return fitted


def cached(evaluator: Evaluator, key: str) -> Fitted | None:
    with suppress(OSError):
        os.utime(_path(evaluator, key))  # so that those go first which have not been used for longest
    return files.intact(_path(evaluator, key), lambda path: load(evaluator, path))


def _path(evaluator: Evaluator, key: str) -> Path:
    return files.cache_folder(evaluator.task.root) / "final" / f"{key}.pickle"
