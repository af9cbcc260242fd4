"""Cross-validates each kind of model, chooses the blend, and fits it on all rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from hillstep.tasks.tables import threads
from hillstep.tasks.tables.columns import canonical
from hillstep.tasks.tables.final import (
    FEW_ROWS,
    MIN_OTHERS,
    FinalModel,
    Inputs,
    Part,
    Spike,
    balanced,
    blend,
    blending,
    learners,
    process,
)
from hillstep.tasks.tables.folds import Fold
from hillstep.tasks.tables.metrics import METRICS, Metric, class_weights
from hillstep.tasks.tables.models import Model

SEARCH = "the search model"
ENOUGH_SCORED = 6000  # rows, after which further folds would not change the weights

Learner = Callable[[np.ndarray], np.ndarray]


def fit(inputs: Inputs, target: np.ndarray, folds: list[Fold], model: Model, metric: Metric) -> FinalModel:
    table, classes, median = inputs.joined(), model.classes, metric is METRICS["mae"]
    spike = None if classes else Spike.find(target, median)
    if spike and any((target[inside] != spike.value).sum() < MIN_OTHERS / 2 for inside, _ in folds):
        spike = None
    parts = _parts(inputs, model, median, spike)
    folds = folds[: 1 + int(np.searchsorted(np.cumsum([outside.sum() for _, outside in folds]), ENOUGH_SCORED))]
    scored = np.concatenate([np.flatnonzero(outside) for _, outside in folds])

    def fitted(part: Part, rows: np.ndarray) -> Learner:
        off_spike = target != (spike and spike.value)
        rows = rows & off_spike if part.role == "rest" else rows
        learnt = off_spike.astype(int) if part.role == "gate" else target
        return part.model(table[np.ix_(rows, part.columns)], learnt[rows])

    def predicted(job: tuple[Part, Fold]) -> np.ndarray:
        part, (inside, outside) = job
        return fitted(part, inside)(table[np.ix_(outside, part.columns)])

    by_fold = iter(threads.each(predicted, [(part, fold) for part in parts.values() for fold in folds]))
    members = {name: np.concatenate([next(by_fold) for _ in folds]) for name in parts}
    if spike:
        passing = spike.passing([members.pop(name) for name, part in parts.items() if part.role == "gate"])
        members |= {name: spike.mixed(passing, members[name]) for name in members if parts[name].role == "rest"}

    priors = np.bincount(target, minlength=classes) + 1.0 if metric is METRICS["balanced_accuracy"] else None
    weights, priors = _chosen(members, target[scored], metric, priors)
    gated = any(parts[name].role == "rest" for name in weights)
    parts = {name: part for name, part in parts.items() if name in weights or (gated and part.role == "gate")}
    done = threads.each(lambda part: replace(part, model=fitted(part, np.full(len(target), True))), [*parts.values()])
    return FinalModel(
        _describe(weights, spike if gated else None, priors),
        scored,
        blend(members, weights, priors),
        weights,
        dict(zip(parts, done, strict=True)),
        spike,
        priors,
    )


def _parts(inputs: Inputs, model: Model, median: bool, spike: Spike | None) -> dict[str, Part]:
    classes, width = model.classes, inputs.features.shape[1]
    everything = np.array(canonical(inputs.joined(), by_rank=False).columns)
    forest, trees = partial(learners.Forest, classes=classes, median=median), "extra trees" + "' median" * median
    smooth: dict[str, partial] = {"boosted trees": partial(learners.Boosting, classes=classes)}
    if len(inputs.features) <= process.MAX_ROWS:
        smooth["Gaussian process"] = partial(learners.Kernel, classes=classes)
    own = np.array(canonical(inputs.features, by_rank=model.is_trees).columns)
    parts = {
        SEARCH: Part(own, "whole", partial(learners.Search, classes=classes, model=model)),
        trees: Part(everything, "whole", forest),
    }
    if inputs.plain is not None and (plain := canonical(inputs.plain, by_rank=True).columns):
        parts[f"{trees} on the plain inputs"] = Part(width + np.array(plain), "whole", forest)
    if spike is None:
        return parts | {name: Part(everything, "whole", make) for name, make in smooth.items()}
    gates = {"forest gate": partial(learners.Forest, classes=2), "boosted gate": partial(learners.Boosting, classes=2)}
    parts |= {name: Part(everything, "gate", make) for name, make in gates.items()}
    return parts | {
        f"gated {name}": Part(everything, "rest", make) for name, make in ({trees: forest} | smooth).items()
    }


def _chosen(
    members: Mapping[str, np.ndarray], truth: np.ndarray, metric: Metric, priors: np.ndarray | None
) -> tuple[dict[str, float], np.ndarray | None]:
    """The blend, unless the search model does better alone.

    The features were chosen for that model's score on these very rows, which flatters it. So it must win by a
    standard error, and on few rows it gets no share of the blend.
    """
    loss = (METRICS["log_loss"] if metric.classify else metric).losses  # ranks and thresholds are too rough for this
    say = 1 if priors is None else class_weights(truth)

    def losses(predicted: np.ndarray) -> np.ndarray:
        return say * loss(truth, balanced(predicted, priors))

    if len(truth) < FEW_ROWS:
        weights = blending.evenly({name: each for name, each in members.items() if name != SEARCH}, losses)
    else:
        weights = blending.greedily(members, losses)
    gain = metric.losses(truth, members[SEARCH]) - metric.losses(truth, blend(members, weights, priors))
    return ({SEARCH: 1.0}, None) if gain.mean() < -gain.std() / len(gain) ** 0.5 else (weights, priors)


def _describe(weights: Mapping[str, float], spike: Spike | None, priors: np.ndarray | None) -> str:
    text = " + ".join(f"{weight:.0%} {name}" for name, weight in weights.items()).removeprefix("100% ")
    if spike:
        text += f"; the gate is a classifier of whether the target is {spike.value:g}"
    return text + ("" if priors is None else "; with the classes taken as equally common")
