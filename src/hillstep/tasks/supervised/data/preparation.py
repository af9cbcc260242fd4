"""Checks the settings and the data once, and caches the splits with a summary for people."""

import copy
import json
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hillstep import files
from hillstep.errors import UserError
from hillstep.tasks import SPLITS
from hillstep.tasks.supervised.data import records
from hillstep.tasks.supervised.data.dataset import Dataset, read_dataset
from hillstep.tasks.supervised.data.splits import Part
from hillstep.tasks.supervised.problem import EXPLORATION, SUMMARY, Problem
from hillstep.tasks.supervised.scoring import metrics
from hillstep.tasks.supervised.scoring.folds import assign_folds
from hillstep.tasks.supervised.scoring.models import Model


def prepare(task: Problem) -> None:
    name = (named := task.config["autoresearch"]["metric"]) and metrics.name_of(named)
    dataset = read_dataset(task.reader, task.cv.folds, metrics.METRICS.get(name), partial(records.split, task))
    schema, train = dataset.schema, dataset["train"]
    name = name or ("log_loss" if schema.classes else "mae")
    metric = metrics.for_run(name, schema.classes, train.target, task.root)
    if metric.aim == "log1p" and dataset.rows.target.min() < 0:
        raise UserError(f"{name} needs a target that is never negative, and '{schema.target}' is. Use rmse or mae.")
    make_model = partial(Model, classes=len(schema.classes), root=task.root, openmp=False, metric=metric)
    (model := make_model(task.config["model"])).check(train.target)
    if suited := _suited(task, dataset, model):
        model = make_model(suited | task.config["model"])
    summary = {
        "metric": name,
        "minimize": metric.minimize,
        "model": suited,
        "schema": {name: value for name, value in vars(dataset.schema).items() if not callable(value)},
        "facts": _facts(task, dataset, model, name),
        "warnings": dataset.warnings,
        "earlier": task.stored_splits(),
    }
    for name in ("train", "validation", "test"):
        with files.staged(task.cache / f"{name}.npz", sync=False) as draft:
            dataset[name].save(draft)
    with files.staged(task.cache / EXPLORATION, sync=False) as draft:
        np.save(draft, dataset.parts[dataset.parts <= Part.confirmation] == Part.exploration)
    records.Record.of(task, dataset.rows, dataset.schema, dataset.parts).save(task.cache / SPLITS)
    files.write(task.cache / SUMMARY, json.dumps(summary))


def _suited(task: Problem, dataset: Dataset, model: Model) -> dict[str, Any]:
    """What hillstep's own boosting takes from the metric and the training rows, once for all the run's ideas."""
    if not model.is_boosting:
        return {}
    from hillstep.tasks.supervised.scoring import boosting

    train, then = dataset["train"], copy.copy(task)
    then.schema = dataset.schema
    features = then.featurization.standard_features(train, len(train)).values
    held = assign_folds(train.group, train.target, 3, 0) == 0
    target = np.log1p(train.target) if model.metric.aim == "log1p" else train.target
    return boosting.suited(features, target, held, bool(model.classes), model.metric.aim == "median")


def store(task: Problem, folder: Path, inputs: Mapping[str, str]) -> None:
    """A run of hillstep 0.1 stored no split. If its data has changed since, only its cache can still tell."""
    with suppress(UserError):
        if task.inputs().items() <= inputs.items():
            task.prepared(SPLITS, records.Record.load).save(folder / SPLITS)
            return
    data = {name: inputs[name] for name in map(str, task.source.files.values()) if name in inputs}
    then = copy.copy(task)  # it has loaded nothing, since its data has changed
    for memory in folder.glob("artifacts/*/*"):  # each is named after the cache that its trial used
        then.cache = files.cache_folder(task.root) / task.editable / memory.name
        if (then.cache / SUMMARY).exists():
            splits = [then.split(name) for name in ("train", "validation", "test")]
            parts = np.repeat([Part.exploration, Part.validation, Part.test], list(map(len, splits)))
            records.Record.of(then, sum(splits[1:], splits[0]), then.schema, parts, data).save(folder / SPLITS)
            return


def _facts(task: Problem, dataset: Dataset, model: Model, name: str) -> dict[str, str]:
    schema, train, source = dataset.schema, dataset["train"], task.source
    sizes = f"{len(train):,} training and {len(dataset['validation']):,} validation rows"
    if source.own_splits:
        how = "as given" if "validation" in source.files else f"both from {source.files['train']}"
        splits = f"{sizes}, {how}. The test split is {source.files['test']}."
    else:
        how = f"with each {task.reader.unit} on one side" if train.time is None else "in time order"
        splits = f"{sizes} and {len(dataset['test']):,} test rows, {how}."
    shown = int((dataset.parts == Part.exploration).sum())
    if schema.classes:
        counts = np.bincount(train.target, minlength=len(schema.classes))
        target = ", ".join(f"{label} ({size:,})" for label, size in zip(schema.classes, counts, strict=True))
        if name in ("f1", "average_precision") and len(counts) == 2:
            target += f". The positive class is {schema.classes[metrics.positive_class(schema.classes, train.target)]}"
    else:
        low, middle, high = np.percentile(train.target, [0, 50, 100])
        target = f"from {low:.4g} to {high:.4g}, with median {middle:.4g} and deviation {train.target.std():.4g}"
    own = task.reader.facts(schema, train)
    data, folds = own.pop("Data"), own.pop("Score")
    whose = "fixed for the run" if model.fixed else "unless the idea defines make_model(learner), which gets this one"
    facts = {
        "Data": data,
        "Splits": splits,
        "Target": f"{schema.target}; in training {target}.",
        **own,
        "Model": f"{model}, {whose}, on at most {task.data.max_features} features.",
        "Score": f"{task.cv.folds}-fold cross-validation, {folds}. Diagnostics show {shown:,} training rows, and ideas "
        "are judged on the others and the validation rows.",
    }
    return {label: fact for label, fact in facts.items() if fact}
