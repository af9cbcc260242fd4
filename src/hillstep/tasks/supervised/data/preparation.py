"""Checks the settings and the data once, and caches the splits with a summary for people."""

import copy
import json
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from hillstep import files
from hillstep.errors import UserError, suggest
from hillstep.tasks import SPLITS
from hillstep.tasks.supervised.data import records
from hillstep.tasks.supervised.data.dataset import Dataset, read_dataset
from hillstep.tasks.supervised.data.splits import Part
from hillstep.tasks.supervised.problem import EXPLORATION, SUMMARY, Problem
from hillstep.tasks.supervised.scoring.metrics import METRICS
from hillstep.tasks.supervised.scoring.models import Model


def prepare(task: Problem) -> None:
    named = task.config["autoresearch"]["metric"]
    metric = named and named.lower().removeprefix("cv_").replace("²", "2")
    if metric and metric not in METRICS:
        raise UserError(f"autoresearch.metric cannot be '{named}'. {suggest(metric, METRICS)}")
    dataset = read_dataset(task.reader, task.cv.folds, METRICS.get(metric), partial(records.split, task))
    metric = metric or ("log_loss" if dataset.schema.classes else "mae")
    model = Model(task.config["model"], len(dataset.schema.classes), task.root, openmp=False)
    model.check(dataset["train"].target)
    summary = {
        "metric": metric,
        "minimize": METRICS[metric].minimize,
        "schema": {name: value for name, value in vars(dataset.schema).items() if not callable(value)},
        "facts": _facts(task, dataset, model),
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


def _facts(task: Problem, dataset: Dataset, model: Model) -> dict[str, str]:
    schema, train, source = dataset.schema, dataset["train"], task.source
    sizes = f"{len(train):,} training and {len(dataset['validation']):,} validation rows"
    if source.own_splits:
        splits = f"{sizes}, as given. The test split is {source.files['test']}."
    else:
        how = f"with each {task.reader.unit} on one side" if train.time is None else "in time order"
        splits = f"{sizes} and {len(dataset['test']):,} test rows, {how}."
    shown = int((dataset.parts == Part.exploration).sum())
    if schema.classes:
        counts = np.bincount(train.target, minlength=len(schema.classes))
        target = ", ".join(f"{name} ({size:,})" for name, size in zip(schema.classes, counts, strict=True))
    else:
        low, middle, high = np.percentile(train.target, [0, 50, 100])
        target = f"from {low:.4g} to {high:.4g}, with median {middle:.4g} and deviation {train.target.std():.4g}"
    own = task.reader.facts(schema, train)
    data, folds = own.pop("Data"), own.pop("Score")
    facts = {
        "Data": data,
        "Splits": splits,
        "Target": f"{schema.target}; in training {target}.",
        **own,
        "Model": f"{model}, fixed for the run, on at most {task.data.max_features} features.",
        "Score": f"{task.cv.folds}-fold cross-validation, {folds}. Diagnostics show {shown:,} training rows, and ideas "
        "are judged on the others and the validation rows.",
    }
    return {label: fact for label, fact in facts.items() if fact}
