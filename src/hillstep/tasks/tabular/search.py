"""The built-in researcher's choices for a table: formulas of its columns, and changes to the model."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest
from math import ceil
from typing import cast

import numpy as np

from hillstep.tasks import Bench
from hillstep.tasks.supervised.diagnosis.importance import PermutationImportance
from hillstep.tasks.supervised.evaluator import Evaluator
from hillstep.tasks.supervised.scoring import idea_model
from hillstep.tasks.supervised.scoring.candidate import SupervisedCandidate
from hillstep.tasks.supervised.scoring.features import Features
from hillstep.tasks.supervised.scoring.folds import forward_folds, stratified_folds
from hillstep.tasks.supervised.search import learners
from hillstep.tasks.supervised.search.recipe import Files, Recipe, assignments, read_assignments
from hillstep.tasks.supervised.search.space import Attempt, Kind, Move, Position, SearchSpace, clipped, residuals_of
from hillstep.tasks.tabular.featurize import TableFeaturization
from hillstep.tasks.tabular.formulas import (
    STRUCTURAL,
    Family,
    Formula,
    FormulaPool,
    binned,
    explained,
    make_pool,
    ranked,
)
from hillstep.tasks.tabular.rows import TableSchema, frame
from hillstep.text import as_code, count, listed

MAX_ROWS = 15_000
SHORTLIST, MOST_STRUCTURAL = 36, 24
COPY = 0.98  # the rank correlation from which a formula says nothing that another column does not
ENOUGH_ROWS = 2000  # to score a trial fit on, after which no further fold is fitted
MANY, FEW = 12, 4
IDLE = 0.001  # the rise in loss, on shuffling, below which a column is not earning its place
ADDITIONS, PRUNINGS = 2, 1  # the tries that follow each gain
SMALL, ADDITIONS_IF_SMALL = 2000, 3  # up to this many rows a trial is quick, and one discard proves less
ALIKE = 0.5  # the share of their formulas that two additions in flight may have in common
DOCSTRING = '"""Features of a row. idea.md says why these; change the two together."""'
IMPORTS = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "blocks": "from hillstep.tasks.tabular import blocks",
}
RAW = b"def featurize(rows, train):\n    return rows"
INHERITED = '''def inherited(rows, train):
    """The columns of {module}.py, under the names that hillstep knows them by."""
    return blocks.as_frame({module}.featurize(rows.copy(), train.copy()), rows)'''
LIBRARIES = {"np": "NumPy", "blocks": "`hillstep.tasks.tabular.blocks`"}


class FormulaSpace(SearchSpace):
    @cached_property
    def pool(self) -> FormulaPool:
        rows, schema = self.shown[:MAX_ROWS], cast(TableSchema, self.evaluator.schema)  # by hash, so a fair sample
        table = frame(schema.kinds, rows.numbers, rows.texts)
        labels = cast(TableFeaturization, self.evaluator.featurization).labels(rows, len(rows))
        return make_pool(table, rows.target, len(schema.classes), self.evaluator.model.is_trees, labels)

    def examine(self, bench: Bench, best: SupervisedCandidate, seeds: Sequence[int]) -> "FormulaEvidence":
        scored, _, residuals = residuals_of(best, seeds)
        assert best.folding
        features, sampled = best.folding(best.rows.exploration, best.rows.held_out), scored < MAX_ROWS
        needed = idea_model.needed(bench.idea, features)
        return FormulaEvidence(
            self.pool, self.evaluator, best, features, needed, scored[sampled], residuals[sampled], self.seed
        )

    def read(self, files: Files, trial: int) -> Recipe:
        return read(files, trial)

    def write(self, recipe: Recipe) -> bytes:
        return code(recipe)

    def code(self, column: str) -> str:
        return next(each.code for each in self.pool.formulas if each.name == column)

    def dependencies(self, recipe: Recipe) -> list[str]:
        needs = ["pandas", *(LIBRARIES[name] for name in _imports(recipe) if name in LIBRARIES)]
        needs += [f"whatever `{recipe.module}.py`, an earlier idea's code, imports"] if recipe.module else []
        return [f"{listed(needs)}."]


def read(files: Files, trial: int) -> Recipe:
    return read_assignments(files, trial, code, RAW)


def code(recipe: Recipe) -> bytes:
    imports = [IMPORTS[name] for name in _imports(recipe)] + ([f"import {recipe.module}"] if recipe.module else [])
    head, start = [DOCSTRING, "\n".join(imports)], "inherited(rows, train)" if recipe.module else "rows"
    if recipe.kept is not None or recipe.dropped:
        start += '.drop(columns=DROPPED, errors="ignore")' if recipe.kept is None else ".filter(KEPT)"
        head.append("\n".join(recipe.constant(f"{recipe.module}.py" if recipe.module else "`rows`")))
    start = "rows.copy()" if start == "rows" else start
    lines = [
        "def featurize(rows, train):",
        f"    features = {start}",
        *assignments(recipe.added),
        "    return features",
    ]
    parts = ["\n\n".join(filter(None, head)), "\n".join(lines)]
    return ("\n\n\n".join(parts + ([INHERITED.format(module=recipe.module)] if recipe.module else [])) + "\n").encode()


def _imports(recipe: Recipe) -> list[str]:
    nodes = (node for code in recipe.added.values() for node in ast.walk(ast.parse(f"({code})")))
    used = {node.id for node in nodes if isinstance(node, ast.Name)} | ({"blocks"} if recipe.module else set())
    return [name for name in IMPORTS if name in used]


@dataclass(frozen=True)
class FormulaEvidence:
    """Which formulas the best idea lacks, and which of its columns it could spare."""

    pool: FormulaPool
    evaluator: Evaluator
    best: SupervisedCandidate  # as it explores
    features: Features  # the best's, of the exploration rows; the pool's rows are the first
    needed: list[str]  # by its own model
    scored: np.ndarray  # those of the pool's rows that have a residual
    residuals: np.ndarray
    seed: int

    @property
    def columns(self) -> list[str]:
        """Those that the best returns."""
        return list(dict.fromkeys(self.features.origins))

    @cached_property
    def _present(self) -> np.ndarray:
        return self.features.values[: self.pool.values.shape[1]]

    @cached_property
    def misses(self) -> np.ndarray:
        """The share of the variance of the best's errors that each formula explains."""
        errors = clipped(self.residuals)
        if self.evaluator.model.is_trees:
            return np.array([explained(binned(ranks[self.scored]), errors) for ranks in self.pool.ranks])
        basis = np.linalg.qr(_unit(self._present[self.scored].T).T)[0]
        values = _unit(self.pool.values[:, self.scored])
        novelty = values - values @ basis @ basis.T
        shares = ((novelty @ errors) ** 2).sum(axis=1) / ((novelty**2).sum(axis=1) + 1e-3)
        return np.asarray(shares / ((errors**2).sum() or 1))

    @cached_property
    def shortlist(self) -> list[int]:
        """The structural ones; then by turns, the formula that explains most errors and the one that adds most."""
        trees, taken = self.evaluator.model.is_trees, set(self.columns)
        shapes = _unit(self.pool.ranks if trees else self.pool.values)
        present = _unit(np.array([ranked(column) for column in self._present.T]) if trees else self._present.T)
        closest = np.abs(shapes @ present.T).max(axis=1)
        bands = np.array([each.family is Family.bands for each in self.pool.formulas], bool)
        closest[bands] = 0  # near copies by design
        found: list[int] = []
        orders = [np.argsort(-scores, kind="stable").tolist() for scores in (self.misses, self.pool.synergy)]
        called_for = [index for index in orders[0] if self.pool.formulas[index].family in STRUCTURAL]
        for index in chain(called_for[:MOST_STRUCTURAL], chain.from_iterable(zip_longest(*orders))):
            if (
                index not in found
                and closest[index] < (COPY if trees else 0.9999)
                and self.pool.formulas[index].name not in taken
            ):
                found.append(index)
                closest = np.maximum(closest, np.abs(shapes @ shapes[index]))
                if len(found) == SHORTLIST:
                    break
        return found

    @cached_property
    def promise(self) -> dict[int, float]:
        """For each formula of the shortlist, its worth to a model that has them all."""
        worth = self._worth(self.shortlist, [self.pool.formulas[index].name for index in self.shortlist])
        return dict(zip(self.shortlist, worth, strict=True))

    @cached_property
    def worth(self) -> dict[str, float]:
        """Of each of the best's columns, to the best."""
        return dict(zip(self.columns, self._worth([], self.columns), strict=True))

    def _worth(self, added: list[int], names: Iterable[str]) -> list[float]:
        """The share by which the loss of a trial fit rises when a column is shuffled."""
        evaluator, values = self.evaluator, np.hstack([self._present, self.pool.values[added].T])
        origins = np.array([*self.features.origins, *(self.pool.formulas[index].name for index in added)])
        if not (sets := [np.flatnonzero(origins == name).tolist() for name in names]):
            return []
        rows, model = evaluator.train[evaluator.exploration][: len(values)], evaluator.model
        folds = (
            stratified_folds(rows.group, rows.target, 3, self.seed)
            if rows.time is None
            else forward_folds(rows.time, 2)
        )
        indices = ((np.flatnonzero(fitted), np.flatnonzero(scored)) for fitted, scored in reversed(folds))
        table, trees = (values, rows.target, rows.group), min(model.race_trees[:1], default=None)
        shuffler = PermutationImportance(model, evaluator.metric, table, indices, ENOUGH_ROWS, self.seed, trees)
        return [effect.rise for effect in shuffler.effects(sets, len(values))]

    @property
    def _weakest(self) -> list[str]:
        return sorted(self.worth.keys() - self.needed, key=lambda name: (self.worth[name], name))

    @cached_property
    def change(self) -> tuple[learners.Change, float] | None:
        return learners.promising(self.best, self.features.columns(), self.seed)

    def moves(self, position: Position) -> Iterator[Move]:
        """Pruning comes last, so that keeps which gain nothing do not end the run early.

        Only verdicts use up the tries, so trials that run together reach further down the list.
        """
        tried = position.tried()
        formulas, task = [each.name for each in self.pool.formulas], self.evaluator.task
        time = task.config["data"].get("time_column")
        past = {each.name for each in self.pool.formulas if each.family is Family.past}

        def within_cap(add: list[str], sources: Sequence[Attempt] = ()) -> Move:
            add = add[: ceil(task.data.max_features / 2)]
            remove = self._weakest[:excess] if (excess := len(self.columns) + len(add) - task.max_features) > 0 else ()
            kind = Kind.combine if sources else Kind.swap if remove else Kind.add
            if time in set(self.columns) - {*self.needed, *remove} and past.intersection(add):
                remove = [*remove, time]
            return Move(kind, add, remove, sources)

        misses, names = position.near_misses(set(formulas) - set(self.columns))
        if misses:
            yield within_cap([name for name in formulas if name in names], misses)
        small = len(self.evaluator.train) <= SMALL
        if tried.count(Kind.add) + tried.count(Kind.swap) < (ADDITIONS_IF_SMALL if small else ADDITIONS):
            for indices in self._additions(small):
                names = set((move := within_cap([formulas[index] for index in indices])).add)
                # The order of its lines is all that would set it apart from one of these.
                again = any(each.added == names for each in position.failed(*Kind))
                alike = any(len(names & f.added) > ALIKE * len(names | f.added) for f in position.flying(*Kind))
                if names and not (again or alike):
                    yield move
        if not any(each.kind is Kind.learn for each in (*position.attempts, *position.pending)) and self.change:
            yield Move(Kind.learn, model=(self.change[0].title, self.change[0].code))
        raw = self.best.model.confirm and set(self.columns) <= set(self.evaluator.schema.columns)  # it has them anyway
        if not raw and tried.count(Kind.prune) < PRUNINGS and not position.flying(Kind.prune):
            weakest = self._weakest[:-1]
            idle = sum(self.worth[name] < IDLE for name in weakest)
            sizes = {idle, ceil(len(weakest) / 3), ceil(len(weakest) / 8)} - {0}
            yield from (Move(Kind.prune, remove=weakest[:size]) for size in sorted(sizes, reverse=True))

    def _additions(self, small: bool) -> Iterator[list[int]]:
        """Large ones first, since a verdict cannot tell a small gain from noise."""
        by_worth = sorted(self.shortlist, key=lambda index: -self.promise[index])
        families = {index: self.pool.formulas[index].family for index in by_worth}
        worth = {family: sum(self.promise[i] for i in by_worth if families[i] is family) for family in STRUCTURAL}
        structural = [index for index in by_worth if worth.get(families[index], 0) > 0]
        leading = [index for index in by_worth if self.promise[index] > 0][:MANY]
        yield [index for index in by_worth if index in leading or index in structural]
        yield by_worth[:FEW]
        if small:  # few rows cannot say which formulas matter, and may still show that all together do
            yield by_worth
        yield sorted(self.shortlist, key=lambda index: -self.misses[index])[:FEW]
        yield from (by_worth[start : start + FEW] for start in range(FEW, len(by_worth), FEW))
        yield from ([index] for index in by_worth)

    def reasons(self, move: Move, best: int) -> list[str]:
        if move.model and self.change:
            return [learners.reason(*self.change)]
        places = {each.name: index for index, each in enumerate(self.pool.formulas)}
        added: dict[int, Formula] = {places[name]: self.pool.formulas[places[name]] for name in move.add}
        paragraphs = [" ".join(dict.fromkeys(each.family.value for each in added.values()))] if added else []
        if added and not move.sources:
            paragraphs += [
                f"On {len(self.scored):,} exploration rows, each new column explains this share of the variance of the "
                "best's out-of-fold errors. Its worth is the rise in loss when it is shuffled, in a trial fit with "
                f"{count(len(self.shortlist), 'shortlisted column')}. They were picked from "
                f"{len(self.pool.formulas):,}, which flatters these figures.",
                "\n".join(
                    f"- {as_code([each.name])}: explains {max(self.misses[index], 0):.1%}, "
                    f"worth {self.promise[index]:+.1%}"
                    for index, each in added.items()
                ),
            ]
        if move.remove and any(each.family is Family.past for each in added.values()):
            paragraphs.append("With the past to give the level, the time itself would tie the model to its last value.")
        elif move.remove:
            paragraphs.append(
                "A column that says little gives the model noise to fit. In a trial fit on exploration rows, shuffling "
                f"any one of those to drop changes the loss by {max(self.worth[n] for n in move.remove):+.2%} at worst."
            )
        return paragraphs


def _unit(rows: np.ndarray) -> np.ndarray:
    """Each row centred and at unit length, so that products are correlations."""
    centred = rows - rows.mean(axis=1, keepdims=True, dtype=float)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-300), np.float32)
