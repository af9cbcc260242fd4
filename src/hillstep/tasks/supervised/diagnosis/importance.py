"""What any model leans on: how much its error on unseen training rows rises when columns are shuffled."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.stats import rankdata

from hillstep.tasks.findings import Importance, Twin
from hillstep.tasks.supervised.scoring.candidate import SupervisedCandidate
from hillstep.tasks.supervised.scoring.metrics import Metric
from hillstep.tasks.supervised.scoring.models import Model

FITTED_ROWS = 10_000
SCORED_ROWS = (200, 1000)  # folds are fitted until the first is reached; the second is the most
SCREENED = 20_000  # predictions for the first look, shared among all the features
NAMED = 15
UNUSED = 0.01  # the most that shuffling all the unused features together may cost
TWINS = 0.98
CELLS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Effect:
    rise: float
    uncertainty: float
    movement: float  # of the predictions. It needs no labels, so it is far less noisy than the rise

    @property
    def clear(self) -> bool:
        return self.rise > 2 * self.uncertainty


@dataclass(frozen=True)
class Reliance:
    features: list[Importance]
    blocks: list[Importance]
    unused: list[str]
    movements: np.ndarray  # for each feature


class PermutationImportance:
    """The model is fitted on each fold in turn, until `enough` rows are scored. A fold is two arrays of row indices."""

    def __init__(
        self,
        model: Model,
        loss: Metric,
        rows: tuple[np.ndarray, np.ndarray, np.ndarray],  # features, target and groups
        folds: Iterable[tuple[np.ndarray, np.ndarray]],
        enough: int,
        seed: int,
        trees: int | None,
    ) -> None:
        self.model, self.loss, self.chance = model, loss, np.random.default_rng(seed)
        (features, target, groups), self.estimators, scored = rows, [], list[np.ndarray]()
        for inside, outside in folds:
            if len(outside) and sum(map(len, scored)) < enough:
                self.estimators.append(model.fit(features[inside], target[inside], seed, trees))
                scored.append(outside)
        chosen, self.fold = np.concatenate(scored), np.repeat(range(len(scored)), list(map(len, scored)))
        self.values, self.truth, self.units = features[chosen], target[chosen], groups[chosen]
        self.shuffled = features[np.concatenate([self.chance.permutation(each) for each in scored])]
        self.predicted = self._predict(self.values, self.fold)
        self.losses = loss.losses(self.truth, self.predicted)

    def effects(self, sets: Sequence[Sequence[int]], rows: int = SCORED_ROWS[1]) -> list[Effect]:
        """Of shuffling each set of columns as one, judged on at most `rows` rows."""
        tables, effects = map(self._shuffled, sets, [rows] * len(sets)), []
        at_once = max(1, CELLS_AT_ONCE // self.values[:rows].size)  # a call to predict costs more than a few rows do
        while batch := list(islice(tables, at_once)):
            chosen = np.concatenate([sample for sample, _, _ in batch])
            predicted = self._predict(np.vstack([table for _, table, _ in batch]), self.fold[chosen])
            parts = np.split(predicted, np.cumsum([len(sample) for sample, _, _ in batch])[:-1])
            effects += [self._effect(at, part, share) for (at, _, share), part in zip(batch, parts, strict=True)]
        return effects

    def _shuffled(self, columns: Sequence[int], rows: int) -> tuple[np.ndarray, np.ndarray, float]:
        """Only rows that the shuffle changes are predicted, so a rare feature is judged where it is present."""
        shuffled = self.shuffled[:, columns]
        changed = np.flatnonzero((shuffled != self.values[:, columns]).any(axis=1))
        sample = self.chance.permutation(changed)[:rows]
        table = self.values[sample]
        table[:, columns] = shuffled[sample]
        return sample, table, len(changed) / len(self.values)

    def _effect(self, rows: np.ndarray, predicted: np.ndarray, share: float) -> Effect:
        if not len(rows):
            return Effect(0.0, 0.0, 0.0)
        scale = share / len(rows) / (self.losses.mean() or 1.0)
        everyone = self.predicted.copy()  # under a ranking metric, a row's loss depends on the others
        everyone[rows] = predicted
        rises = self.loss.losses(self.truth, everyone) - self.losses
        # The number of changed rows is a matter of chance too, hence the share in the mean.
        by_unit = np.bincount(
            np.unique(self.units[rows], return_inverse=True)[1], rises[rows] - share * rises[rows].mean()
        )
        sums = rises.sum(), np.linalg.norm(by_unit), np.abs(predicted - self.predicted[rows]).sum()
        return Effect(*(float(each * scale) for each in sums))

    def _predict(self, values: np.ndarray, folds: np.ndarray) -> np.ndarray:
        predicted = np.empty((len(values), self.model.classes) if self.model.classes else len(values))
        for fold in np.unique(folds):
            predicted[folds == fold] = self.model.predict(self.estimators[fold], values[folds == fold])
        return predicted


def reliance(idea: SupervisedCandidate, loss: Metric, blocks: Sequence[str]) -> Reliance:
    """`blocks` names each feature's block."""
    rows, count, chance = idea.rows, len(idea.names), np.random.default_rng(0)

    def some(mask: np.ndarray, most: int) -> np.ndarray:
        return chance.permutation(np.flatnonzero(mask))[:most]

    plan = reversed(idea.plan(0))  # in time, the last fold is fitted on the most rows
    folds = ((some(fitted, FITTED_ROWS), some(scored & rows.exploration, SCORED_ROWS[1])) for fitted, scored in plan)
    table, trees = (rows.features, rows.target, rows.groups), min(idea.model.race_trees[-1:], default=None)
    shuffler = PermutationImportance(idea.model, loss, table, folds, SCORED_ROWS[0], 0, trees)
    effects = shuffler.effects([[column] for column in range(count)], max(SCREENED // count, 20))
    movements = np.array([effect.movement for effect in effects])
    order = np.argsort(-movements, kind="stable").tolist()
    if SCREENED // count < len(shuffler.values):  # the leaders get a second look, on all the rows
        for column, effect in zip(order, shuffler.effects([[column] for column in order[:NAMED]]), strict=False):
            effects[column] = effect

    members = defaultdict(list)
    for column in order:
        members[blocks[column]].append(column)
    grouped = sorted(members, key=lambda block: -movements[members[block]].sum())[:NAMED]
    if len(members) in (1, count):  # the blocks would say nothing new
        grouped = []
    block_effects = shuffler.effects([members[block] for block in grouped])

    # Twins cover for each other, so that each looks idle alone. Unused features must be idle all together.
    idle = [column for column in reversed(order[1:]) if not effects[column].clear]
    unused = bisect_left(range(1, len(idle) + 1), True, key=lambda n: shuffler.effects([idle[:n]])[0].rise > UNUSED)
    return Reliance(
        features=_clear([(idea.names[column], effects[column], 1) for column in order[:NAMED]]),
        blocks=_clear([(b, effect, len(members[b])) for b, effect in zip(grouped, block_effects, strict=True)]),
        unused=[idea.names[column] for column in idle[:unused]],
        movements=movements,
    )


def _clear(effects: list[tuple[str, Effect, int]]) -> list[Importance]:
    found = [Importance(name, effect.rise, effect.uncertainty, size) for name, effect, size in effects if effect.clear]
    return sorted(found, key=lambda each: -each.rise)


def twins(idea: SupervisedCandidate, movements: np.ndarray) -> Iterator[Twin]:
    """Features that follow a more useful one closely: in rank for trees, and otherwise in value."""
    values = idea.rows.features[:: 1 + len(idea.rows.features) // 4000]
    varied = (values != np.median(values, axis=0)).sum(axis=0) >= 10  # rarer ones can coincide by chance
    order = [column for column in np.argsort(-movements, kind="stable") if varied[column]]
    if len(order) < 2:
        return
    values = values[:, order]
    alike = np.corrcoef(rankdata(values, axis=0) if idea.model.is_trees else values, rowvar=False)
    originals = [0]
    for place in range(1, len(order)):
        nearest = originals[np.abs(alike[place, originals]).argmax()]
        if abs(correlation := float(alike[place, nearest])) >= TWINS:
            yield Twin(idea.names[order[place]], idea.names[order[nearest]], correlation)
        else:
            originals.append(place)
