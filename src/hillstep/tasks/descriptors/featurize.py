"""How an idea is called on materials, and the features that need no idea."""

import multiprocessing
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hillstep.chemistry.compositions import Compositions
from hillstep.tasks.supervised.data.groups import hash_numbers
from hillstep.tasks.supervised.scoring.child import Arrays, Featurization
from hillstep.tasks.supervised.scoring.features import Features, Inputs

LARGE = 10_000  # rows


@dataclass(frozen=True)
class MaterialFeaturization(Featurization):
    names: Sequence[str] = ()  # of the conditions, and then of the related predictions
    conditions: int = 0

    parameters, noun, standard = "compositions", "formula", "Magpie + element fractions"
    rule = "Each row's features must follow from its own composition and conditions alone"

    def arrays(self, rows: Any) -> Arrays:
        return rows.numbers, rows.amounts, rows.beside_formula()

    def distinct(self, rows: Any) -> np.ndarray:
        return rows.identity ^ hash_numbers(rows.conditions) if self.conditions else rows.identity

    def arguments(self, arrays: Arrays, fitted: np.ndarray) -> Callable[[np.ndarray], tuple[Any, ...]]:
        return lambda rows: (self.compositions(*(each[rows] for each in arrays)),)

    def compositions(self, numbers: np.ndarray, amounts: np.ndarray, beside: np.ndarray) -> Compositions:
        columns, rest = dict(zip(self.names, beside.T, strict=False)), beside[:, len(self.names) :]
        return Compositions(numbers, amounts, columns | ({"representation": rest} if rest.shape[1] else {}))

    def describe(self, arrays: Arrays, row: int) -> str:
        from hillstep.chemistry.formulas import spell

        return spell(self.compositions(*(each[[row]] for each in arrays)).formula(0))

    def confine(self) -> None:
        # matminer's `featurize_many` starts a process for every ten rows unless it sees a single core. Where processes
        # are not forked (macOS, Python 3.14), each imports matminer again, and seconds of work take many minutes.
        multiprocessing.cpu_count = lambda: 1

    def standard_features(self, rows: Any, fitted: int) -> Features:
        from hillstep.chemistry import blocks

        compositions = Compositions(rows.numbers, rows.amounts)
        columns = blocks.magpie(compositions) | blocks.element_fractions(compositions)
        return Features(list(columns), np.column_stack(list(columns.values())), {})

    def final_inputs(self, features: np.ndarray, rows: Any, known: Any) -> Inputs:
        """The element fractions, which are enough within one alloy family; the blocks; and any related predictions.

        On a large table, where that would be slow, Magpie is the only block.
        """
        from hillstep.chemistry import blocks

        fractions = rows.shares.astype(np.float32).toarray()
        plain, compositions = np.hstack([fractions, rows.conditions]), Compositions(rows.numbers, rows.amounts)
        names = ["magpie"] if len(known) >= LARGE else [name for name in blocks.__all__ if name != "element_fractions"]
        made = (vars(blocks)[name](compositions) for name in names)
        predicted = rows.beside_formula().T[self.conditions : len(self.names)]
        return Inputs(features, plain, np.array([*(each for block in made for each in block.values()), *predicted]).T)
