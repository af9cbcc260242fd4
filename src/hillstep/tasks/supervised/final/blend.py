"""The model that a run delivers: a blend that cross-validation chooses for the run's metric. See docs/final.md."""

from collections.abc import Callable, Collection, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hillstep.tasks.supervised.final import gaussian_process
from hillstep.tasks.supervised.final.members import (
    Additive,
    Boosting,
    Committee,
    Forest,
    Kernel,
    Logarithm,
    SearchModel,
    boosting_in,
)
from hillstep.tasks.supervised.final.network import Network, Parts
from hillstep.tasks.supervised.final.weights import Pooling, blended, chosen
from hillstep.tasks.supervised.scoring import threads
from hillstep.tasks.supervised.scoring.columns import canonical
from hillstep.tasks.supervised.scoring.features import Inputs
from hillstep.tasks.supervised.scoring.folds import Fold
from hillstep.tasks.supervised.scoring.metrics import Metric, priors_of, tilted
from hillstep.tasks.supervised.scoring.models import Model

SPIKE = 0.15  # the least share of the rows at the target's lowest or highest value that gets a classifier of its own
MIN_OTHERS = 50
BLOCK = 4096  # rows at once in prediction
SEARCH, NETWORK = "the search model", "neural network"
ENOUGH_SCORED = 6000  # rows, after which further folds would not change the weights
MANY_CELLS = 500_000  # of the table, from which boosting takes larger steps
MORE_ROUNDS = 1.15  # of boosting on all rows, over those on a fold's


@dataclass(frozen=True)
class Spike:
    """A value that many rows share at one end of the target's range, as metals share a band gap of 0."""

    value: float
    lowest: bool
    median: bool

    @classmethod
    def find(cls, target: np.ndarray, median: bool) -> "Spike | None":
        value = max(target.min(), target.max(), key=lambda end: (target == end).sum())
        others = target[target != value]
        if len(others) > (1 - SPIKE) * len(target) or len(others) < MIN_OTHERS or len(np.unique(others)) < 10:
            return None
        return cls(float(value), bool(value == target.min()), median)

    def passing(self, gates: list[np.ndarray]) -> np.ndarray:
        """How much of each row's prediction comes from the models of the other rows: a median takes all or none."""
        chance = np.mean(gates, axis=0)[:, 1]
        return (chance > 0.5).astype(float) if self.median else chance

    def mixed(self, passing: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return self.value + passing * (np.maximum if self.lowest else np.minimum)(predicted - self.value, 0)


@dataclass(frozen=True)
class Member:
    """One model of the blend, before it is fitted or after."""

    columns: np.ndarray  # of `Inputs.joined`
    role: str  # "whole" learns the target; "gate", whether a row is off the spike; "rest", the target of those rows
    model: Any  # a learner


@dataclass(frozen=True)
class FinalModel:
    description: str
    scored: np.ndarray  # the fitted rows that cross-validation scored
    out_of_fold: np.ndarray  # its predictions for them
    weights: dict[str, float]
    parts: dict[str, Member]
    spike: Spike | None
    priors: np.ndarray | None  # where the metric gives rare classes more say
    reference: "FinalModel | None" = None  # the same with no research, where it has a say
    share: float = 1.0  # of the prediction that comes from the members above, and not from the reference
    pooling: Pooling | None = None
    network: Committee | None = None  # whatever its weight. It is the same for any idea, so it is fitted once

    def predict(self, inputs: Inputs) -> np.ndarray:
        """Numbers, or (rows, classes) probabilities. The predicted class is the likeliest."""
        starts = range(0, len(inputs.features), BLOCK)
        return np.concatenate(threads.each(lambda start: self._with_reference(inputs[start : start + BLOCK]), starts))

    def _with_reference(self, inputs: Inputs) -> np.ndarray:
        if self.reference is None:
            return self._predict(inputs.joined())
        standard = self.reference._predict(inputs.without_research().joined())
        return standard + self.share * (self._predict(inputs.joined()) - standard) if self.share else standard

    def _predict(self, table: np.ndarray) -> np.ndarray:
        def ask(part: Member, rows: Any = slice(None)) -> np.ndarray:
            return np.asarray(part.model.predict(table[rows][:, part.columns]))

        members = {name: ask(part) for name, part in self.parts.items() if part.role == "whole"}
        if self.spike and (gates := [ask(part) for part in self.parts.values() if part.role == "gate"]):
            passing = self.spike.passing(gates)
            for name, part in self.parts.items():
                if part.role == "rest":
                    predicted = np.zeros(len(table))
                    if passing.any():
                        predicted[passing > 0] = ask(part, passing > 0)
                    members[name] = self.spike.mixed(passing, predicted)
        return tilted(blended(members, self.weights, self.pooling), self.priors)


def beside_reference(
    own: FinalModel,
    reference: FinalModel,
    target: np.ndarray,
    groups: np.ndarray,
    metric: Metric,
    shown: np.ndarray | None = None,
) -> FinalModel:
    """The idea's model gets half of the say if that gains a standard error out of fold, and all if that gains more.

    Rows that were `shown` to a researcher would flatter the idea, and are left out of that comparison.
    """
    judging = np.full(len(own.scored), True) if shown is None else ~shown[own.scored]
    truth, unit = target[own.scored][judging], np.unique(groups[own.scored][judging], return_inverse=True)[1]

    def mixed(share: float) -> np.ndarray:
        return np.asarray(reference.out_of_fold + share * (own.out_of_fold - reference.out_of_fold))

    none, half, whole = (metric.smooth.evidence(truth, mixed(share)[judging], unit) for share in (0, 0.5, 1))
    share = 0.0 if not _gains(none - half) else 1.0 if whole.mean() < half.mean() else 0.5
    if share == 1:
        return own
    text = f"the model with no research ({reference.description})"
    if not share:
        own, text = replace(own, weights={}, parts={}), f"{text}, which the idea does not improve"
    else:
        text = f"half the idea's model ({own.description}), and half {text}"
    return replace(own, description=text, out_of_fold=mixed(share), reference=reference, share=share)


def _gains(differences: np.ndarray) -> bool:
    """By a standard error."""
    return bool(differences.mean() > differences.std() / len(differences) ** 0.5)


def fit(
    inputs: Inputs,
    target: np.ndarray,
    folds: list[Fold],
    model: Model,
    metric: Metric,
    search: bool = True,
    others: bool | Collection[str] = True,
    by_fold: Callable[[Fold], Inputs] | None = None,
    network: Parts | Committee | None = None,
) -> FinalModel:
    """Of the search model and the other members, or those that are named.

    `by_fold` gives the inputs, if they learn from labels.
    `network` is what one would start from, or that of another blend on these rows and folds.
    """
    crossed = cross_validate(inputs, target, folds, model, metric, search, others, by_fold, network)
    table, everyone = inputs.joined(), np.full(len(target), True)
    done = threads.each(lambda part: _fitted(part, table, target, crossed.spike, everyone), [*crossed.parts.values()])
    return replace(crossed, parts=dict(zip(crossed.parts, done, strict=True)))


def cross_validate(
    inputs: Inputs,
    target: np.ndarray,
    folds: list[Fold],
    model: Model,
    metric: Metric,
    search: bool = True,
    others: bool | Collection[str] = True,
    by_fold: Callable[[Fold], Inputs] | None = None,
    network: Parts | Committee | None = None,
) -> FinalModel:
    """The blend with its weights and out-of-fold predictions, and with members that are yet to be fitted."""
    spike = None if model.classes or not others else Spike.find(target, metric.aim == "median")
    if spike and any((target[inside] != spike.value).sum() < MIN_OTHERS / 2 for inside, _ in folds):
        spike = None
    parts = _network(inputs, target, model.classes, metric, spike, network) | _parts(
        inputs, target, model, metric, spike
    )
    wanted = set(parts if others is True else others or ()) - {SEARCH} | ({SEARCH} if search else set())
    parts = {name: part for name, part in parts.items() if name in wanted}
    folds = folds[: 1 + int(np.searchsorted(np.cumsum([outside.sum() for _, outside in folds]), ENOUGH_SCORED))]
    scored = np.concatenate([np.flatnonzero(outside) for _, outside in folds])
    tables = [by_fold(fold).joined() for fold in folds] if by_fold else [inputs.joined()] * len(folds)

    def attempt(job: tuple[Member, np.ndarray, Fold]) -> Any:
        """A booster is returned as it is, to predict once all its folds are known. So is a committee's member."""
        part, table, (inside, outside) = job
        learner = _fitted(part, table, target, spike, inside, outside).model
        later = boosting_in(learner) or isinstance(part.model, Committee)
        return learner if later else learner.predict(table[np.ix_(outside, part.columns)])

    def scoring(part: Member, learners: list[Any]) -> np.ndarray:
        rests = (table[np.ix_(rows, part.columns)] for table, (_, rows) in zip(tables, folds, strict=True))
        return np.concatenate(threads.each(lambda job: job[0].predict(job[1]), [*zip(learners, rests, strict=True)]))

    jobs = [(part, *each) for part in parts.values() for each in zip(tables, folds, strict=True)]
    results, members, committee = iter(threads.each(attempt, jobs)), {}, None
    for name, part in parts.items():
        found = [next(results) for _ in folds]
        if unfitted := boosting_in(part.model):
            # One number of rounds for all folds, or each would stop just where its own scored rows suit it best.
            boosters = [each.booster.estimator for each in map(boosting_in, found) if each]
            rounds = int(np.median([each.rounds_ for each in boosters]))
            for each in boosters:
                each.rounds_ = rounds
            unfitted.rounds = round(MORE_ROUNDS * rounds)
            found = [scoring(part, found)]
        elif isinstance(part.model, Committee):
            committee = part.model
            if not committee.fits:
                committee.fits, committee.out_of_fold = found, scoring(part, found)
            found = [committee.out_of_fold]
        members[name] = np.concatenate(found)
    if spike and any(part.role == "gate" for part in parts.values()):
        passing = spike.passing([members.pop(name) for name, part in parts.items() if part.role == "gate"])
        members |= {name: spike.mixed(passing, members[name]) for name in members if parts[name].role == "rest"}

    weights, pooling = _weights(members, target[scored], metric)
    predicted = blended(members, weights, pooling)
    options = [priors_of(target, model.classes, tilt) for tilt in metric.tilts]
    priors = min(options, key=lambda each: metric.loss(target[scored], tilted(predicted, each)))
    gated = any(parts[name].role == "rest" for name in weights)
    parts = {name: part for name, part in parts.items() if name in weights or (gated and part.role == "gate")}
    text = _describe(weights, spike if gated else None, priors)
    text = text.replace(SEARCH, "the idea's own model") if model.by_name else text
    return FinalModel(
        text, scored, tilted(predicted, priors), weights, parts, spike, priors, pooling=pooling, network=committee
    )


def _fitted(part: Member, table: np.ndarray, target: np.ndarray, spike: Spike | None, *fold: np.ndarray) -> Member:
    """On the rows of the first mask. A booster watches those of the second."""
    off_spike = target != (spike and spike.value)
    learnt = off_spike.astype(int) if part.role == "gate" else target
    masks = [rows & off_spike if part.role == "rest" else rows for rows in fold]
    own, *watched = ((table[np.ix_(rows, part.columns)], learnt[rows]) for rows in masks if rows.any())
    return replace(part, model=copy(part.model).fit(*own, *(watched if boosting_in(part.model) else ())))


def _skewed(target: np.ndarray, metric: Metric, spiked: bool) -> bool:
    """Whether the smooth members are to learn the logarithm."""
    return metric.aim == "median" and not spiked and Logarithm.suits(target)


def _learners(target: np.ndarray, columns: int, classes: int, metric: Metric, spiked: bool) -> dict[str, Any]:
    """The slowest first, so that no core waits for the last."""
    median, boosting = (
        metric.aim == "median",
        partial(Boosting, classes, haste=1 + (len(target) * columns > MANY_CELLS)),
    )
    usual = "robust" if median else "plain"
    smooth: dict[str, Any] = {"Gaussian process": Kernel(classes)} if len(target) <= gaussian_process.MAX_ROWS else {}
    smooth |= {"boosted trees' median": boosting("median")} if median else {}
    smooth |= {"additive model": Additive(classes)}
    smooth |= {} if classes else {"a line and boosted trees": boosting(usual, line=Additive(0, curves=False))}
    if _skewed(target, metric, spiked):
        smooth = {f"{name} of the logarithm": Logarithm(each) for name, each in smooth.items()}
    learners = smooth | {
        "boosted trees": boosting(usual),
        "deep boosted trees": boosting("deep"),
        "extra trees" + "' median" * median: Forest(classes, median),
    }
    return {name: Logarithm(each, 1.0) for name, each in learners.items()} if metric.aim == "log1p" else learners


def _network(
    inputs: Inputs,
    target: np.ndarray,
    classes: int,
    metric: Metric,
    spike: Spike | None,
    start: Parts | Committee | None,
) -> dict[str, Member]:
    if start is None or inputs.plain is None:
        return {}
    if isinstance(start, Parts):
        learner: Any = Network(start, classes, median=metric.aim == "median")
        if metric.aim == "log1p" or _skewed(target, metric, bool(spike)):
            learner = Logarithm(learner, float(metric.aim == "log1p"))
        start = Committee(learner)
    columns = inputs.features.shape[1] + np.arange(inputs.plain.shape[1])
    return {"gated " * bool(spike) + NETWORK: Member(columns, "rest" if spike else "whole", start)}


def _parts(inputs: Inputs, target: np.ndarray, model: Model, metric: Metric, spike: Spike | None) -> dict[str, Member]:
    width, usable = inputs.features.shape[1], inputs.usable()
    everything = usable[canonical(inputs.joined()[:, usable], by_rank=False).columns]
    own = np.arange(width) if model.by_name else np.array(canonical(inputs.features, by_rank=model.is_trees).columns)
    learners = _learners(target, len(everything), model.classes, metric, bool(spike))
    (*_, (trees, forest)) = learners.items()
    if spike:
        parts = {f"gated {name}": Member(everything, "rest", each) for name, each in learners.items()}
        gates = {"forest gate": Forest(2), "boosted gate": Boosting(2)}
        parts |= {name: Member(everything, "gate", each) for name, each in gates.items()}
        parts[trees] = Member(everything, "whole", forest)
    else:
        parts = {name: Member(everything, "whole", each) for name, each in learners.items()}
    if inputs.plain is not None and (plain := canonical(inputs.plain, by_rank=True).columns):
        parts[f"{trees} on the plain inputs"] = Member(width + np.array(plain), "whole", forest)
    return parts | {SEARCH: Member(own, "whole", SearchModel(model))}


def _weights(
    members: Mapping[str, np.ndarray], truth: np.ndarray, metric: Metric
) -> tuple[dict[str, float], Pooling | None]:
    """Those of the blend, unless the search model beats it alone by a standard error."""
    weights, pooling = chosen(members, truth, metric)
    if SEARCH in members:
        losses = partial(metric.smooth.evidence, truth, unit=np.arange(len(truth)))
        if _gains(losses(blended(members, weights, pooling)) - losses(members[SEARCH])):
            return {SEARCH: 1.0}, None
    return weights, pooling


def _describe(weights: Mapping[str, float], spike: Spike | None, priors: np.ndarray | None) -> str:
    text = " + ".join(f"{weight:.0%} {name}" for name, weight in weights.items()).removeprefix("100% ")
    if spike:
        text += f"; the gate is a classifier of whether the target is {spike.value:g}"
    return text + ("" if priors is None else "; with rare classes taken as more common")
