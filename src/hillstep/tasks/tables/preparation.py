"""Checks the settings and the data once, and caches the splits with a summary for people."""

import dataclasses
import json

import numpy as np

from hillstep import files
from hillstep.errors import UserError, suggest
from hillstep.tasks.tables.dataset import Dataset, read_dataset
from hillstep.tasks.tables.metrics import METRICS
from hillstep.tasks.tables.models import Model
from hillstep.tasks.tables.task import TableTask


def prepare(task: TableTask) -> None:
    named = task.config["autoresearch"]["metric"]
    metric = named and named.lower().removeprefix("cv_").replace("²", "2")
    if metric and metric not in METRICS:
        raise UserError(f"autoresearch.metric cannot be '{named}'. {suggest(metric, METRICS)}")
    dataset = read_dataset(task.reading, task.cv.folds, METRICS[metric].classify if metric else None)
    metric = metric or ("log_loss" if dataset.schema.classes else "mae")
    model = Model(task.config["model"], len(dataset.schema.classes), task.root, openmp=False)
    model.check(dataset.train.target)
    summary = {
        "metric": metric,
        "minimize": METRICS[metric].minimize,
        "schema": dataclasses.asdict(dataset.schema),
        "facts": _facts(task, dataset, model),
        "warnings": dataset.warnings,
    }
    for name in ("train", "validation", "test"):
        if (rows := getattr(dataset, name)) is not None:
            with files.staged(task.cache / f"{name}.npz", sync=False) as draft:
                rows.save(draft)
    files.write(task.cache / "summary.json", json.dumps(summary))


def _facts(task: TableTask, dataset: Dataset, model: Model) -> dict[str, str]:
    schema, train, source = dataset.schema, dataset.train, task.source
    sizes = f"{len(train):,} training and {len(dataset.validation):,} validation rows"
    if dataset.test is None:
        splits = f"{sizes}, as given. The test split is {source.files['test']}."
    else:
        stratified = f"stratified by the target, with each {task.reading.unit} on one side"
        splits = (
            f"{sizes} and {len(dataset.test):,} test rows, {stratified if train.time is None else 'in time order'}."
        )
    if schema.classes:
        counts = np.bincount(train.target, minlength=len(schema.classes))
        target = ", ".join(f"{name} ({size:,})" for name, size in zip(schema.classes, counts, strict=True))
    else:
        low, middle, high = np.percentile(train.target, [0, 50, 100])
        target = f"from {low:.4g} to {high:.4g}, with median {middle:.4g} and deviation {train.target.std():.4g}"
    own = task.reading.facts(schema, train)
    data, folds = own.pop("Data"), own.pop("Score")
    facts = {
        "Data": data,
        "Splits": splits,
        "Target": f"{schema.target}; in training {target}.",
        **own,
        "Model": f"{model}, fixed for the run, on at most {task.data.max_features} features.",
        "Score": f"{task.cv.folds}-fold cross-validation on the training rows, {folds}.",
    }
    return {label: fact for label, fact in facts.items() if fact}
