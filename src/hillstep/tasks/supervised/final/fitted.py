"""A final model with all that predicting needs, and its file. The workspace's cache keeps the last few."""

import hashlib
import os
import pickle
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from hillstep import files
from hillstep.errors import Crash, UserError
from hillstep.tasks import Bench
from hillstep.tasks.supervised.data.groups import units
from hillstep.tasks.supervised.data.rows import Rows
from hillstep.tasks.supervised.evaluator import Evaluator
from hillstep.tasks.supervised.final import blend
from hillstep.tasks.supervised.final.blend import FinalModel, Member, Spike
from hillstep.tasks.supervised.final.distance import Neighbourhood
from hillstep.tasks.supervised.final.gaussian_process import GaussianProcess
from hillstep.tasks.supervised.final.intervals import ConformalPredictor
from hillstep.tasks.supervised.final.members import (
    Additive,
    Boosting,
    Committee,
    Forest,
    Kernel,
    Logarithm,
    SearchModel,
)
from hillstep.tasks.supervised.final.network import Network, Parts
from hillstep.tasks.supervised.final.weights import Pooling
from hillstep.tasks.supervised.scoring import idea_model
from hillstep.tasks.supervised.scoring.boosting import BoostedClassifier, BoostedRegressor
from hillstep.tasks.supervised.scoring.columns import canonical
from hillstep.tasks.supervised.scoring.features import Features, Inputs
from hillstep.tasks.supervised.scoring.featurizer import FoldByFold
from hillstep.tasks.supervised.scoring.folds import Fold, forward_folds, stratified_folds
from hillstep.tasks.supervised.scoring.idea_model import ModelProcess, Trained
from hillstep.tasks.supervised.scoring.models import Model
from hillstep.tasks.supervised.scoring.units import Scale, Unitless

ANCHORS = 16  # fitted rows that go with every block, to show that the idea still gives the features it gave
FEW_ROWS = 500  # below which there are twice as many folds
PERIODS = 30  # that count as independent for the intervals, where rows follow time
WIDE = 250  # standard columns
T = TypeVar("T", "Fitted", FinalModel)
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

    def close(self) -> None:
        """Ends the process of the idea's own model, which a later prediction would start again."""
        for member in self.final.parts.values():
            if isinstance(member.model, SearchModel) and isinstance(member.model.estimator, Trained):
                member.model.estimator.process.connection.close()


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
    "Additive": Additive,
    "BoostedRegressor": BoostedRegressor,
    "BoostedClassifier": BoostedClassifier,
    "Trained": Trained,
    "Pooling": Pooling,
    "Committee": Committee,
    "Network": Network,
    "Parts": Parts,
    "Logarithm": Logarithm,
    "Process": GaussianProcess,
    "Unitless": Unitless,
    "Scale": Scale,
    "Calibration": ConformalPredictor,
    "Neighbourhood": Neighbourhood,
}
_PROCESS = "ModelProcess"  # stands for the process that runs the idea's own model
_KEYS = {kind: key for key, kind in _STORED.items()}


class _Pickler(pickle.Pickler):
    def persistent_id(self, value: Any) -> str | None:
        if isinstance(value, ModelProcess):
            return _PROCESS
        return _KEYS.get(value) if isinstance(value, type) else None


class _Unpickler(pickle.Unpickler):
    process: ModelProcess | None

    def persistent_load(self, key: str) -> Any:
        return self.process if key == _PROCESS else _STORED[key]

    def find_class(self, module: str, name: str) -> Any:
        """hillstep 0.1 stored the modules too."""
        return _STORED[name] if module.startswith("hillstep.") else super().find_class(module, name)


def save(model: Fitted | FinalModel, path: Path) -> None:
    with files.staged(path) as draft, draft.open("wb") as file:
        _Pickler(file, protocol=5).dump(model)


def load(evaluator: Evaluator, bench: Bench | None, path: Path) -> Any:
    evaluator.model  # noqa: B018 (a model of the user's own becomes importable)
    try:
        with path.open("rb") as file:
            unpickler = _Unpickler(file)
            unpickler.process = evaluator.model_process(bench) if bench else None
            fitted = unpickler.load()
    except (OSError, pickle.UnpicklingError, EOFError, ValueError, LookupError, ImportError, AttributeError) as error:
        raise UserError(f"the model in {path} cannot be loaded ({error})") from error
    for member in fitted.final.parts.values() if isinstance(fitted, Fitted) else ():
        if isinstance(member.model, Forest) and not isinstance(member.model.forest, Unitless):  # as 0.1 stored it
            member.model.forest = Unitless(member.model.forest, Scale(single=True))
    return fitted


def fit(
    evaluator: Evaluator, bench: Bench, rows: Rows, features: Features, reference: FinalModel | None = None
) -> Fitted:
    """The model to deliver for an idea that gives these rows these features."""
    inputs = evaluator.inputs(features, rows)
    reference = reference or fit_reference(evaluator, rows, inputs)
    joined, standard = (canonical(each.joined(), by_rank=False) for each in (inputs, inputs.without_research()))
    with closing(evaluator.model_of(bench)) as model, closing(evaluator.featurizer(bench)) as featurizer:
        by_fold = evaluator.by_fold(FoldByFold(featurizer, rows, False), features, inputs)
        # Where the idea adds no column, the reference has every member but the search model on the idea's own.
        others: Any = joined.fingerprint != standard.fingerprint or model.by_name
        # Nor does it change, among very many columns, which kinds of member are worth their time.
        if others and len(standard.columns) > WIDE:
            others = set(reference.parts)
        own = _blend(
            evaluator,
            rows,
            inputs,
            evaluator.named(model, features),
            others=others,
            by_fold=by_fold,
            network=reference.network,
        )
    if rows.time is not None:
        rows = replace(rows, group=units(rows.group, rows.time, PERIODS).astype(np.uint64))
    # With `confirm`, the verdict has already compared the final models without the exploration rows.
    shown = None if evaluator.model.confirm else np.isin(rows.identity, evaluator.train.identity[evaluator.exploration])
    final = blend.beside_reference(own, reference, rows.target, rows.group, evaluator.metric, shown)
    return Fitted("", Anchors.among(features, len(rows)), final, ConformalPredictor(final, rows, inputs))


def fit_reference(evaluator: Evaluator, rows: Rows, inputs: Inputs) -> FinalModel:
    """The final model with no research."""
    standard = partial(
        _blend, evaluator, rows, inputs.without_research(), evaluator.model, network=evaluator.task.mixture_parts()
    )
    try:
        return standard()
    except Crash:  # the user's own model may not take the standard inputs
        return standard(search=False)


def _blend(evaluator: Evaluator, rows: Rows, inputs: Inputs, model: Model, **options: Any) -> FinalModel:
    folds: list[Fold]
    if rows.time is None:
        count = min(10 if len(rows) < FEW_ROWS else 5, len(set(rows.group)))
        folds = stratified_folds(rows.group, rows.target, count, 0)
    else:
        folds = forward_folds(rows.time, evaluator.task.cv.folds)[::-1]  # the latest are the most like what is to come
    return blend.fit(inputs, rows.target, folds, model, evaluator.metric, **options)


def fit_once(evaluator: Evaluator, bench: Bench, rows: Rows, features: Features) -> Fitted:
    """As `fit`, but through the cache, which `test`, `predict` and `export` share."""
    code = sorted(path for path in bench.idea.rglob("*") if path.is_file()) if idea_model.home(bench.idea) else []
    key = _key(evaluator, rows, [*features.names, *map(files.file_digest, code)], features.values)

    def make() -> Fitted:
        return replace(fit(evaluator, bench, rows, features, reference_once(evaluator, rows, features)), key=key)

    return _once(evaluator, bench, _path(evaluator, key), make)


def reference_once(evaluator: Evaluator, rows: Rows, features: Features) -> FinalModel:
    """It is the same for any idea's features."""
    path = _path(evaluator, _key(evaluator, rows, [])).with_suffix(".reference")
    return _once(evaluator, None, path, lambda: fit_reference(evaluator, rows, evaluator.inputs(features, rows)))


def cached(evaluator: Evaluator, bench: Bench, key: str) -> Fitted | None:
    found: Fitted | None = _cached(evaluator, bench, _path(evaluator, key))
    return found


def _cached(evaluator: Evaluator, bench: Bench | None, path: Path) -> Any:
    with suppress(OSError):
        os.utime(path)  # so that those go first which have not been used for longest
    return files.intact(path, lambda path: load(evaluator, bench, path))


def _once(evaluator: Evaluator, bench: Bench | None, path: Path, make: Callable[[], T]) -> T:
    model: T | None = _cached(evaluator, bench, path)
    if model is None:
        save(model := make(), path)
        with suppress(FileNotFoundError):  # another process is clearing up too
            others = sorted(set(path.parent.glob(f"[!.]*{path.suffix}")) - {path}, key=os.path.getmtime, reverse=True)
            for unused in others[KEPT - 1 :]:
                unused.unlink()
    return model


def _key(evaluator: Evaluator, rows: Rows, names: list[str], *arrays: np.ndarray) -> str:
    content = hashlib.sha256()
    for array in (*arrays, rows.identity, rows.target, rows.group):
        content.update(np.ascontiguousarray(array).data)
    return files.digest([evaluator.task.cache.name, names, content.hexdigest()])[:16]


def _path(evaluator: Evaluator, key: str) -> Path:
    return files.cache_folder(evaluator.task.root) / "final" / f"{key}.pickle"
