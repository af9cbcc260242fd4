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

    def final_inputs(self, features: np.ndarray, rows: Any, known: Any) -> Inputs:
        """The element fractions, which are enough within one alloy family, and what every block returns by default.

        On a large table, where that would be slow, Magpie is the only block.
        """
        from hillstep.chemistry import blocks

        fractions = np.zeros((len(rows.numbers), HEAVIEST + 1), np.float32)
        np.put_along_axis(fractions, rows.numbers, rows.amounts / rows.amounts.sum(axis=1, keepdims=True), axis=1)
        plain, compositions = np.hstack([fractions, rows.conditions]), Compositions(rows.numbers, rows.amounts)
        names = ["magpie"] if len(known) >= LARGE else [name for name in blocks.__all__ if name != "element_fractions"]
        made = (vars(blocks)[name](compositions) for name in names)
        return Inputs(features, plain, np.array([column for columns in made for column in columns.values()]).T)
