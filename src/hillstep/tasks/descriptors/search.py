"""The built-in researcher's choices for materials: the columns of the descriptor blocks."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hillstep.chemistry import blocks, elements
from hillstep.chemistry.catalog import CATALOG
from hillstep.chemistry.compositions import Compositions
from hillstep.tasks import Bench
from hillstep.tasks.descriptors import recipes
from hillstep.tasks.descriptors.invention import MaterialEvidence
from hillstep.tasks.descriptors.recipes import by_block, origins
from hillstep.tasks.supervised.scoring.candidate import SupervisedCandidate
from hillstep.tasks.supervised.search.library import LibrarySpace
from hillstep.tasks.supervised.search.ranking import standardised
from hillstep.tasks.supervised.search.recipe import Files, Recipe
from hillstep.tasks.supervised.search.screening import Pool

COVERAGE = 0.95  # the least share of the atoms for which a property must be tabulated, and not filled in
NOT_PHYSICAL = {"HHIp", "HHIr"}  # how concentrated an element's mining and reserves are
SAME = 0.98  # the correlation from which two properties are one
_BISMUTH = 83  # the tables of heavier elements are patchy


class BlockSpace(LibrarySpace):
    @cached_property
    def pool(self) -> Pool:
        shown = self.shown[self.sample]
        return make_pool(Compositions(shown.numbers, shown.amounts), self.sample, self.evaluator.model.is_trees)

    def examine(self, bench: Bench, best: SupervisedCandidate, seeds: Sequence[int]) -> MaterialEvidence:
        evaluator, library = self.evaluator, self.evidence(bench, best, seeds)
        features, shown = evaluator.with_additions(evaluator.features(bench), evaluator.known), best.rows.exploration
        schema: Any = evaluator.schema
        columns = {name: column[shown] for name, column in features.columns().items()}
        return MaterialEvidence(library, best, schema, self.shown[self.sample], columns, self.shown, self.seed)

    def read(self, files: Files, trial: int) -> Recipe:
        return recipes.read(files, trial)

    def write(self, recipe: Recipe) -> bytes:
        return recipes.code(recipe)

    def subject(self, column: str) -> str:
        return super().subject(column).replace("magpie", "Magpie")

    def dependencies(self, recipe: Recipe) -> list[str]:
        sources = [f"- {block.title}: {block.source}" for block in by_block(recipe.added)]
        paragraphs = ["`hillstep.chemistry`, on pymatgen's and matminer's element data. Sources:", "\n".join(sources)]
        return (super().dependencies(recipe) if recipe.module else []) + (paragraphs if sources else [])


def make_pool(compositions: Compositions, rows: np.ndarray, clip: bool) -> Pool:
    barred = _barred(compositions)
    columns: dict[str, np.ndarray] = {}
    for block in CATALOG:
        selection = {o.name: [v for v in o.values if v in o.default or v not in barred] for o in block.options}
        columns |= vars(blocks)[block.name](compositions, **selection)
    names = [name for name in origins() if name in columns and np.ptp(columns[name]) > 1e-9]
    values = np.empty((len(rows), len(names)), np.float32)
    for start in range(0, len(names), 256):
        values[:, start : start + 256] = standardised(
            np.array([columns[n] for n in names[start : start + 256]]).T, clip
        )
    usual = np.isin(names, [name for block in CATALOG for name in block.columns()])
    titles = np.array([origins()[name].block.title for name in names])
    return Pool(rows, names, values, titles, usual, {block.title: block.reason for block in CATALOG})


def _barred(compositions: Compositions) -> set[str]:
    """Properties that are often missing for these elements, or that repeat an earlier one under another name."""
    shares = np.bincount(compositions.numbers.ravel(), compositions.fractions.ravel(), elements.HEAVIEST + 1)
    names = elements.property_names()
    missing = {name for name in names if shares[np.isfinite(elements.tabulated(name))].sum() < COVERAGE * shares.sum()}
    usable = [name for name in names if name not in missing | NOT_PHYSICAL]
    # Over the whole periodic table: among the few elements of an alloy family, many properties agree by chance.
    twins = np.triu(np.abs(np.corrcoef([elements.table(name)[1 : _BISMUTH + 1] for name in usable])) > SAME, k=1)
    return set(names) - {name for name, repeated in zip(usable, twins.any(axis=0), strict=True) if not repeated}
