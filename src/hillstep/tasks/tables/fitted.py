"""A final model with all that predicting needs. The workspace's cache keeps the last few, for `test` and `predict`."""

import hashlib
import os
import pickle
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hillstep import files
from hillstep.errors import UserError
from hillstep.tasks.tables.conformal import Calibration
from hillstep.tasks.tables.features import Features
from hillstep.tasks.tables.final import FEW_ROWS, FinalModel, Inputs
from hillstep.tasks.tables.folds import dealt_folds, forward_folds
from hillstep.tasks.tables.groups import units
from hillstep.tasks.tables.rows import R, Rows
from hillstep.tasks.tables.study import Study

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
    calibration: Calibration

    def save(self, path: Path) -> None:
        with files.staged(path) as draft, draft.open("wb") as file:
            pickle.dump(self, file, protocol=5)


def fit(study: Study[R], rows: R, features: Features) -> Fitted:
    """The model to deliver for an idea that gives these rows these features."""
    inputs, content = study.inputs(features, rows), hashlib.sha256()
    for array in (*inputs.tables, rows.target, rows.group):
        content.update(np.ascontiguousarray(array).data)
    key = files.digest([study.task.cache.name, features.names, content.hexdigest()])[:16]
    if fitted := cached(study, key):
        return fitted
    final = _final(study, rows, inputs)
    independent = (
        replace(rows, group=units(rows.group, rows.time, PERIODS).astype(np.uint64)) if rows.time is not None else rows
    )
    fitted = Fitted(key, Anchors.among(features, len(rows)), final, Calibration(final, independent, inputs))
    fitted.save(path := _path(study, key))
    with suppress(FileNotFoundError):  # another process is clearing up too
        others = sorted(set(path.parent.glob("[!.]*")) - {path}, key=os.path.getmtime, reverse=True)
        for unused in others[KEPT - 1 :]:
            unused.unlink()
    return fitted


def cached(study: Study, key: str) -> Fitted | None:
    with suppress(OSError):
        os.utime(_path(study, key))  # so that those go first which have not been used for longest
    return files.intact(_path(study, key), lambda path: load(study, path))


def load(study: Study, path: Path) -> Fitted:
    study.model  # noqa: B018 (a model of the user's own becomes importable)
    try:
        with path.open("rb") as file:
            fitted: Fitted = pickle.load(file)
    except (OSError, pickle.UnpicklingError, EOFError, ValueError, ImportError, AttributeError) as error:
        raise UserError(
            f"The model in {path} cannot be loaded ({error}). An export must be whole, and needs the versions in "
            "its README.md."
        ) from error
    return fitted


def _path(study: Study, key: str) -> Path:
    return files.cache_folder(study.task.root) / "final" / f"{key}.pickle"


def _final(study: Study, rows: Rows, inputs: Inputs) -> FinalModel:
    from hillstep.tasks.tables.final import fitting

    if rows.time is None:
        folds = dealt_folds(rows.group, rows.target, min(10 if len(rows) < FEW_ROWS else 5, len(set(rows.group))), 0)
    else:
        folds = forward_folds(rows.time, study.task.cv.folds)[::-1]  # the latest are the most like what is to come
    with warnings.catch_warnings(action="ignore"):
        return fitting.fit(inputs, rows.target, folds, study.model, study.metric)
