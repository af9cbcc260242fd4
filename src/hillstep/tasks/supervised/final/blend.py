"""The model that a run delivers: a blend that cross-validation chooses for the run's metric. See docs/final.md."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hillstep.tasks.supervised.data.groups import evidence
from hillstep.tasks.supervised.final import gaussian_process
from hillstep.tasks.supervised.final.members import Boosting, Forest, Kernel, Logarithm, SearchModel
from hillstep.tasks.supervised.scoring import threads
from hillstep.tasks.supervised.scoring.columns import canonical
from hillstep.tasks.supervised.scoring.features import Inputs
from hillstep.tasks.supervised.scoring.folds import Fold
from hillstep.tasks.supervised.scoring.metrics import METRICS, Metric, class_weights
from hillstep.tasks.supervised.scoring.models import Model

FEW_ROWS = 1000  # below this, what a search chose is partly luck
SPIKE = 0.15  # the least share of the rows at the target's lowest or highest value that gets a classifier of its own
MIN_OTHERS = 50
BLOCK = 4096  # rows at once in prediction
SEARCH = "the search model"
ENOUGH_SCORED = 6000  # rows, after which further folds would not change the weights
BAGS = 24
STEPS = 12
LEAST = 0.07  # a member with less weight is not worth its time in prediction

Losses = Callable[[np.ndarray], np.ndarray]  # from predictions to a loss for each row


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
    priors: np.ndarray | None  # where the metric gives each class the same say
    reference: "FinalModel | None" = None  # the same with no research, where it has a say
    share: float = 1.0  # of the prediction that comes from the members above, and not from the reference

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
        return blend(members, self.weights, self.priors)


def blend(members: Mapping[str, np.ndarray], weights: Mapping[str, float], priors: np.ndarray | None) -> np.ndarray:
    first = members[next(iter(weights))]  # as differences from it, so that a value on which all agree stays exact
    return balanced(first + sum(weight * (members[name] - first) for name, weight in weights.items()), priors)


def balanced(predicted: np.ndarray, priors: np.ndarray | None) -> np.ndarray:
    """Probabilities as they would be if all classes were equally common."""
    if priors is None:
        return predicted
    odds = predicted / priors
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def beside_reference(
    own: FinalModel, reference: FinalModel, target: np.ndarray, groups: np.ndarray, metric: Metric
) -> FinalModel:
    """The idea's model gets half of the say, and then all of it, only if that gains a standard error out of fold."""
    truth, unit = target[own.scored], np.unique(groups[own.scored], return_inverse=True)[1]

    def mixed(share: float) -> np.ndarray:
        return np.asarray(reference.out_of_fold + share * (own.out_of_fold - reference.out_of_fold))

    def gains(share: float, over: float) -> bool:
        gain = evidence(_losses(truth, mixed(over), metric) - _losses(truth, mixed(share), metric), unit)
        return bool(gain.mean() > _standard_error(gain))

    share = 0.0
    for more in (0.5, 1.0):
        share = more if gains(more, share) else share
    if share == 1:
        return own
    text = f"the model with no research ({reference.description})"
    if not share:
        own, text = replace(own, weights={}, parts={}), f"{text}, which the idea does not improve"
    else:
        text = f"half the idea's model ({own.description}), and half {text}"
    return replace(own, description=text, out_of_fold=mixed(share), reference=reference, share=share)


def _standard_error(differences: np.ndarray) -> float:
    return float(differences.std() / len(differences) ** 0.5)


def _losses(truth: np.ndarray, predicted: np.ndarray, metric: Metric) -> np.ndarray:
    """To choose weights by. Ranks and thresholds are too rough for that."""
    say = class_weights(truth) if metric is METRICS["balanced_accuracy"] else 1
    return say * (METRICS["log_loss"] if metric.classify else metric).losses(truth, predicted)


def fit(
    inputs: Inputs,
    target: np.ndarray,
    folds: list[Fold],
    model: Model,
    metric: Metric,
    search: bool = True,
    others: bool = True,
) -> FinalModel:
    """Of the search model, of the other members, or of all."""
    table, classes, median = inputs.joined(), model.classes, metric is METRICS["mae"]
    spike = None if classes else Spike.find(target, median)
    if spike and any((target[inside] != spike.value).sum() < MIN_OTHERS / 2 for inside, _ in folds):
        spike = None
    spike = spike if others else None
    parts = _parts(inputs, target, model, median, spike)
    parts = {name: part for name, part in parts.items() if (search if name == SEARCH else others)}
    folds = folds[: 1 + int(np.searchsorted(np.cumsum([outside.sum() for _, outside in folds]), ENOUGH_SCORED))]
    scored = np.concatenate([np.flatnonzero(outside) for _, outside in folds])

    def fitted(part: Member, rows: np.ndarray) -> Any:
        off_spike = target != (spike and spike.value)
        rows = rows & off_spike if part.role == "rest" else rows
        learnt = off_spike.astype(int) if part.role == "gate" else target
        return copy(part.model).fit(table[np.ix_(rows, part.columns)], learnt[rows])

    def predicted(job: tuple[Member, Fold]) -> np.ndarray:
        part, (inside, outside) = job
        return fitted(part, inside).predict(table[np.ix_(outside, part.columns)])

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


def _parts(inputs: Inputs, target: np.ndarray, model: Model, median: bool, spike: Spike | None) -> dict[str, Member]:
    classes, width = model.classes, inputs.features.shape[1]
    everything = np.array(canonical(inputs.joined(), by_rank=False).columns)
    forest, trees = Forest(classes, median), "extra trees" + "' median" * median
    smooth: dict[str, Any] = {}
    if len(inputs.features) <= gaussian_process.MAX_ROWS:
        smooth["Gaussian process"] = Kernel(classes)
    if median:
        smooth["boosted trees' median"] = Boosting(classes, median)
    if median and not spike and Logarithm.suits(target):
        smooth = {f"{name} of the logarithm": Logarithm(each) for name, each in smooth.items()}
    smooth = {"boosted trees": Boosting(classes)} | smooth
    own = np.array(canonical(inputs.features, by_rank=model.is_trees).columns)
    parts = {
        SEARCH: Member(own, "whole", SearchModel(model)),
        trees: Member(everything, "whole", forest),
    }
    if inputs.plain is not None and (plain := canonical(inputs.plain, by_rank=True).columns):
        parts[f"{trees} on the plain inputs"] = Member(width + np.array(plain), "whole", forest)
    if spike is None:
        return parts | {name: Member(everything, "whole", make) for name, make in smooth.items()}
    gates = {"forest gate": Forest(2), "boosted gate": Boosting(2)}
    parts |= {name: Member(everything, "gate", make) for name, make in gates.items()}
    return parts | {
        f"gated {name}": Member(everything, "rest", make) for name, make in ({trees: forest} | smooth).items()
    }


def _chosen(
    members: Mapping[str, np.ndarray], truth: np.ndarray, metric: Metric, priors: np.ndarray | None
) -> tuple[dict[str, float], np.ndarray | None]:
    """The blend, unless the search model does better alone.

    The features were chosen for that model's score on these very rows, which flatters it. So it must win by a
    standard error, and on few rows it gets no share of the blend.
    """
    if [*members] == [SEARCH]:
        return {SEARCH: 1.0}, priors

    def losses(predicted: np.ndarray) -> np.ndarray:
        return _losses(truth, balanced(predicted, priors), metric)

    if len(truth) < FEW_ROWS:
        weights = evenly({name: each for name, each in members.items() if name != SEARCH}, losses)
    else:
        weights = greedily(members, losses)
    if SEARCH not in members:
        return weights, priors
    gain = metric.losses(truth, members[SEARCH]) - metric.losses(truth, blend(members, weights, priors))
    return ({SEARCH: 1.0}, None) if gain.mean() < -_standard_error(gain) else (weights, priors)


def _describe(weights: Mapping[str, float], spike: Spike | None, priors: np.ndarray | None) -> str:
    text = " + ".join(f"{weight:.0%} {name}" for name, weight in weights.items()).removeprefix("100% ")
    if spike:
        text += f"; the gate is a classifier of whether the target is {spike.value:g}"
    return text + ("" if priors is None else "; with the classes taken as equally common")


def evenly(predictions: Mapping[str, np.ndarray], losses: Losses) -> dict[str, float]:
    """Equal weights for all that are not clearly worse than the best. Weights fitted to few rows are mostly noise."""
    own = {name: losses(member) for name, member in predictions.items()}
    best = min(own.values(), key=np.mean)
    names = [name for name, each in own.items() if (each - best).mean() <= 2 * _standard_error(each - best)]
    return dict.fromkeys(names, 1 / len(names))


def greedily(predictions: Mapping[str, np.ndarray], losses: Losses) -> dict[str, float]:
    """Greedy selection with replacement (Caruana et al. 2004), averaged over random weightings of the rows.

    The averaging keeps it from staking all on the member that happened to do best.
    """
    members = list(predictions.values())
    rng, counts = np.random.default_rng(0), np.zeros(len(members))
    for _ in range(BAGS):
        bag, total = rng.exponential(size=len(members[0])), np.zeros_like(members[0])
        for step in range(1, STEPS + 1):
            pick = int(np.argmin([bag @ losses((total + member) / step) for member in members]))
            total += members[pick]
            counts[pick] += 1
    counts[counts < LEAST * counts.sum()] = 0
    names = list(predictions)
    return {names[i]: float(counts[i] / counts.sum()) for i in np.argsort(-counts, kind="stable") if counts[i]}
