"""How an idea is called on materials, and the features that need no idea."""

import multiprocessing
from collections.abc import Callable
from typing import Any

import numpy as np

from hillstep.chemistry.compositions import Compositions
from hillstep.chemistry.elements import HEAVIEST
from hillstep.tasks.supervised.scoring.child import Arrays, Featurization
from hillstep.tasks.supervised.scoring.features import Features, Inputs

LARGE = 10_000  # rows


class MaterialFeaturization(Featurization):
    parameters, noun, standard = "compositions", "formula", "Magpie + element fractions"
    rule = "Each material's features must follow from its own composition alone"

    def arrays(self, rows: Any) -> Arrays:
        return rows.numbers, rows.amounts

    def arguments(self, arrays: Arrays, fitted: np.ndarray) -> Callable[[np.ndarray], tuple[Any, ...]]:
        return lambda rows: (Compositions(*(each[rows] for each in arrays)),)

    def describe(self, arrays: Arrays, row: int) -> str:
        from hillstep.chemistry.formulas import spell

        return spell(Compositions(*(each[[row]] for each in arrays)).formula(0))

    def confine(self) -> None:
        # matminer's `featurize_many` starts a process for every ten rows unless it sees a single core. Where processes
        # are not forked (macOS, Python 3.14), each imports matminer again, and seconds of work take many minutes.
        multiprocessing.cpu_count = lambda: 1

    def standard_features(self, rows: Any, fitted: int) -> Features:
        from hillstep.chemistry import blocks

        compositions = Compositions(rows.numbers, rows.amounts)
        columns = blocks.magpie(compositions) | blocks.element_fractions(compositions)
        return Features(list(columns), np.column_stack(list(columns.values())), {})

    def final_inputs(self, features: np.ndarray, rows: Any, known: int) -> Inputs:
        """The final model also gets the element fractions: within one alloy family, little else is needed.

        Unless the table is large, a verdict cannot show the small gain that each block brings, and together they add
        up. So it also gets what every block returns by default.
        """
        from hillstep.chemistry import blocks

        fractions = np.zeros((len(rows.numbers), HEAVIEST + 1), np.float32)
        np.put_along_axis(fractions, rows.numbers, rows.amounts / rows.amounts.sum(axis=1, keepdims=True), axis=1)
        plain, compositions = np.hstack([fractions, rows.conditions]), Compositions(rows.numbers, rows.amounts)
        if known >= LARGE:
            return Inputs(features, plain)
        made = (vars(blocks)[name](compositions) for name in blocks.__all__ if name != "element_fractions")
        return Inputs(features, plain, np.array([column for columns in made for column in columns.values()]).T)
