"""`hillstep prune`: a smaller set of the best idea's columns that should be no worse, written as an idea.

Columns are eliminated inside each fold, so that no scored row helps to choose.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np

from hillstep.agents.builtin.search import knowledge, pruning_title, written
from hillstep.errors import UserError
from hillstep.loop import iteration, judge
from hillstep.loop import verdict as rules
from hillstep.loop.idea import Files
from hillstep.loop.run import Run
from hillstep.loop.verdict import Gain, Pair
from hillstep.tasks.supervised.scoring import idea_model
from hillstep.tasks.supervised.scoring.candidate import SupervisedCandidate
from hillstep.tasks.supervised.scoring.columns import canonical
from hillstep.tasks.supervised.scoring.features import GIVEN, Features
from hillstep.tasks.supervised.scoring.models import Model
from hillstep.tasks.supervised.search import ranking
from hillstep.tasks.supervised.search.recipe import Recipe
from hillstep.tasks.supervised.search.space import SearchSpace, as_outputs
from hillstep.tasks.supervised.task import SupervisedTask
from hillstep.text import as_code, count

STEP = 0.75  # the share of the columns that each step keeps
LOST = 0.02  # a clear loss of this much ends the descent
# A set's standard error shows how much it changes the predictions. Little is this factor of the least, or this share.
STEADY, SMALL_CHANGE = 1.25, 0.01
RANKED_ROWS = 5000


@dataclass(frozen=True)
class Subject:
    """The idea to prune. A column is what it returns; each becomes one or more of the model's features."""

    candidate: SupervisedCandidate  # as it explores
    whole: Features  # of the training rows
    needed: Collection[str] = ()  # columns that the idea's own model names, and which therefore stay

    def features(self, fitted: np.ndarray, scored: np.ndarray) -> Features:
        """Of a fold's rows to fit on, then of those to score."""
        rows, folding = np.r_[np.flatnonzero(fitted), np.flatnonzero(scored)], self.candidate.folding
        return folding(fitted, scored) if folding else replace(self.whole, values=self.whole.values[rows])

    @property
    def columns(self) -> list[str]:
        return [name for name in dict.fromkeys(self.whole.origins) if name != GIVEN and name not in self.needed]

    def useful(self, columns: Sequence[str]) -> list[str]:
        """The origin of each feature that a verdict would count, if the idea returned just these columns."""
        origins = np.array(self.whole.origins, object)
        chosen = _among(origins, [*columns, *self.needed])
        form = canonical(self.whole.values[:, chosen], by_rank=self.candidate.model.is_trees)
        return list(origins[chosen][form.columns])


@dataclass(frozen=True)
class SizeEstimate:
    size: int  # in columns
    gain: Gain  # over the record holder


def promising(estimates: Sequence[SizeEstimate]) -> list[int]:
    """The sizes to try, smallest first, from estimates that run from the largest set down.

    On the few exploration rows a small set looks better than it is on all. So losing nothing there is not enough: the
    set must also leave the predictions much as they were, or be the last before a clear loss.
    """
    from sklearn.isotonic import isotonic_regression

    gains = [each.gain for each in estimates]
    fitted = isotonic_regression([gain.mean for gain in gains], increasing=False)  # so that no lucky size counts alone
    if fitted[0] < rules.CLEAR_LOSS * gains[0].error:
        return []
    steady, sizes = max(STEADY * min(gain.error for gain in gains), SMALL_CHANGE), []
    for place, each in enumerate(estimates):
        last = any(map(_has_lost, gains[place + 1 : place + 2])) or each.size == 1
        if fitted[place] >= min(fitted[0], 0) - rules.TOLERANCE and (last or each.gain.error <= steady):
            sizes.append(each.size)
    return sizes[::-1]


def _has_lost(gain: Gain) -> bool:
    return gain.t <= rules.CLEAR_LOSS and gain.mean < -LOST


def ladder(columns: int) -> list[int]:
    """All of them, the most that is clearly simpler, and on down to one."""
    sizes = [columns]
    while sizes[-1] > 1:
        sizes.append(min(sizes[-1] - 1, ceil(sizes[-1] * STEP)) if sizes[1:] else int(columns * rules.SIMPLER))
    return sizes


def estimate(
    subject: Subject,
    holder: SupervisedCandidate | None,
    sizes: list[int],
    seeds: Sequence[int],
    say: Callable[[str], None],
) -> list[SizeEstimate]:
    """Each smaller size, until one has clearly lost. `holder` has the best score ever seen, if the subject has not."""
    pairs: dict[int, list[Pair]] = {size: [] for size in sizes[1:]}
    for repeat, seed in enumerate(seeds, start=1):
        say(f"Cross-validating smaller sets: repeat {repeat} of {len(seeds)}.")
        curve = _losses(subject, [sizes[0], *pairs], seed)
        theirs = next(curve)
        if holder:
            theirs = _by_group(holder, *holder.out_of_fold(seed, holder.folds))
        for size, ours in zip(pairs, curve, strict=True):
            pairs[size].append((ours, theirs))
            if _has_lost(rules.paired_gain(pairs[size])):
                break
        pairs = {size: found for size, found in pairs.items() if len(found) == repeat}
    return [SizeEstimate(size, rules.paired_gain(found)) for size, found in pairs.items()]


def survivors(subject: Subject, sizes: list[int], seed: int) -> dict[int, list[str]]:
    """The same elimination on all the exploration rows: the columns that are left at each size, strongest first."""
    shown = subject.candidate.rows.exploration
    steps = _descend(subject, shown, np.zeros_like(shown), sizes, seed)
    return {size: [*subject.needed, *columns] for size, (columns, _) in zip(sizes, steps, strict=True)}


def _losses(subject: Subject, sizes: list[int], seed: int) -> Iterator[np.ndarray]:
    """Out of fold, at one size after another."""
    candidate, folds = subject.candidate, subject.candidate.plan(seed)
    rows = np.concatenate([np.flatnonzero(scored) for _, scored in folds])
    descents = [_descend(subject, fitted, scored, sizes, seed + fold) for fold, (fitted, scored) in enumerate(folds)]
    for steps in zip(*descents, strict=True):
        yield _by_group(candidate, rows, np.concatenate([predicted for _, predicted in steps]))


def _descend(
    subject: Subject, fitted: np.ndarray, scored: np.ndarray, sizes: list[int], seed: int
) -> Iterator[tuple[list[str], np.ndarray]]:
    """At each size, the columns that are left, and the predictions for any rows to score."""
    features, model = subject.features(fitted, scored), subject.candidate.model
    target = subject.candidate.rows.target[fitted]
    useful = canonical(features.values[: len(target)], by_rank=model.is_trees).columns or [0]
    useful = list(range(len(features.names))) if model.by_name else useful
    inside, outside = np.split(features.values[:, useful], [len(target)])
    names, sources = (np.array(each, object)[useful] for each in (features.names, features.origins))
    origins = np.array([GIVEN if name in subject.needed else name for name in sources], object)
    ranked = [name for name in dict.fromkeys(origins) if name != GIVEN]
    for step, size in enumerate(sizes):
        columns = ranked[:size] if step else ranked
        chosen = _among(origins, columns)
        estimator = model.on(names[chosen].tolist(), sources[chosen].tolist()).fit(inside[:, chosen], target, seed)
        ranked = _strongest(inside[:, chosen], origins[chosen], target, model, estimator)
        yield ranked, model.predict(estimator, outside[:, chosen]) if len(outside) else np.empty(0)


def _strongest(values: np.ndarray, origins: np.ndarray, target: np.ndarray, model: Model, estimator: Any) -> list[str]:
    """Features leave one by one, and a column is worth what the loss of all of its own costs."""
    sample = slice(None, None, ceil(len(values) / RANKED_ROWS))
    values, outputs = ranking.standardised(values[sample], model.is_trees), as_outputs(target[sample], model.classes)
    own = [position for position, name in enumerate(origins) if name != GIVEN]
    if model.is_trees:
        weights = getattr(estimator, "feature_importances_", None)
        weights = ranking.forest_importances(values, outputs) if weights is None else weights
        leaving = ranking.weakest_for_trees(values, weights, own)
    else:
        leaving = ranking.weakest_for_lines(values, outputs, own)
    worth: dict[str, float] = {}
    level = 0.0  # a feature that outlasted another is worth no less
    for feature, cost in leaving:
        level = max(level, cost)
        worth[origins[feature]] = worth.pop(origins[feature], 0.0) + level
    return sorted(worth, key=worth.__getitem__)[::-1]


def _among(origins: np.ndarray, columns: Sequence[str]) -> np.ndarray:
    wanted = {*columns, GIVEN}
    return np.array([name in wanted for name in origins])


def _by_group(candidate: SupervisedCandidate, rows: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.asarray(candidate.measurement(rows, predicted).losses)


@dataclass(frozen=True)
class Pruning:
    estimates: Sequence[SizeEstimate]
    files: Files | None = None
    reason: str = ""  # why there are no files


def prunable(run: Run) -> SupervisedTask:
    if isinstance(run.task, SupervisedTask):
        return run.task
    raise UserError(
        f"`hillstep prune` drops features, which only supervised tasks have. Run {run.name} is of another task: "
        "delete code by hand, and `hillstep train` keeps an idea that is a tenth smaller and no worse."
    )


def propose(run: Run, say: Callable[[str], None]) -> Pruning:
    """It follows from the exploration rows and the best alone, but passes over a set that has lost to the best."""
    task, best, record = prunable(run), run.trial(), run.state.record_holder
    # Verdicts use the seeds of trial 0 and of their own trial.
    seeds = judge.seeds(run.config["autoresearch"]["seed"], -best.number)[: rules.NO_WORSE_REPEATS]
    with ExitStack() as stack:
        bench = stack.enter_context(run.bench(best))
        candidate, evaluator = stack.enter_context(closing(task.load(bench))).exploring(), task.evaluator
        whole = evaluator.with_additions(evaluator.features(bench), evaluator.known)
        needed = idea_model.needed(bench.idea, whole)
        subject = Subject(candidate, replace(whole, values=whole.values[: len(evaluator.train)]), needed)
        sizes = ladder(len(set(subject.useful(subject.columns)) - {GIVEN, *subject.needed}))
        if len(sizes) == 1:
            return Pruning([], reason=f"trial {best.number} has no second column that is not constant or a copy")
        holder = None
        if record and record is not best:
            holder = stack.enter_context(closing(task.load(stack.enter_context(run.bench(record))))).exploring()
        estimates = estimate(subject, holder, sizes, seeds, say)
        if not (passing := promising(estimates)):
            nearest = estimates[0]
            reason = f"with {count(nearest.size, 'column')} it is {nearest.gain} than trial {(record or best).number}"
            return Pruning(estimates, reason=f"{reason}, and smaller sets lose too")
        left = survivors(subject, sizes[: sizes.index(passing[0]) + 1], seeds[0])
    space, size = task.search_space, len(subject.useful(subject.columns))
    recipe = space.read(run.history.read(best.idea.commit), best.number)
    reason = "the sets that are no worse save less than a tenth of the features, which a verdict does not keep"
    for columns in (left[each] for each in passing):
        idea = _written(
            run, space, recipe.only(columns), len(subject.columns) + len(subject.needed), columns, estimates
        )
        if iteration.is_spent(run, idea):
            reason = f"the smaller sets that look no worse have been tried against trial {best.number}"
        elif rules.simpler(len(subject.useful(columns)), size):
            return Pruning(estimates, idea)
    return Pruning(estimates, reason=reason)


def _written(
    run: Run, space: SearchSpace, recipe: Recipe, before: int, columns: list[str], estimates: Sequence[SizeEstimate]
) -> Files:
    best, goal = run.trial(), run.state.goal
    record = run.state.record_holder or best
    insight = [
        f"Of the {count(before, 'column')} of trial {best.number}, {len(columns)} should be enough. The others are "
        "weak, or repeat what these say, and give the model noise to fit.",
        "Inside each fold of the exploration rows, the model was fitted, its weakest columns were dropped, and so on "
        f"down, so no scored row helped to choose. Against trial {record.number}, which has the best {goal.score} so "
        "far, that gave:",
        "\n".join(f"- {count(each.size, 'column')}: {each.gain}" for each in estimates),
    ]
    strategy = (
        f"Start from trial {best.number}; `hillstep show {best.number}` has the reasons for its columns. Keep those "
        f"that the same elimination leaves on all the exploration rows. The strongest come first: {as_code(columns)}."
    )
    return written(space, recipe, pruning_title(best, len(columns)), knowledge(run, before), insight, [strategy])
