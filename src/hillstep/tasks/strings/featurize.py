"""How an idea is called on texts, and the features that need no idea."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from hillstep.tasks.supervised.scoring.child import Arrays, Featurization
from hillstep.tasks.supervised.scoring.features import Features
from hillstep.text import one_line

CHARACTERS = 64  # the commonest, whose shares are the standard features


class StringFeaturization(Featurization):
    parameters, standard = "texts", "Length and shares of characters"

    def arrays(self, rows: Any) -> Arrays:
        return (rows.texts,)

    def arguments(self, arrays: Arrays, fitted: np.ndarray) -> Callable[[np.ndarray], tuple[Any, ...]]:
        return lambda rows: (arrays[0][rows].tolist(),)

    def describe(self, arrays: Arrays, row: int) -> str:
        return one_line(str(arrays[0][row]), 80)

    def standard_features(self, rows: Any, fitted: int) -> Features:
        common = [character for character, _ in Counter("".join(rows.texts[:fitted])).most_common(CHARACTERS)]
        lengths = np.char.str_len(rows.texts)
        shares = [np.char.count(rows.texts, character) / np.maximum(lengths, 1) for character in common]
        return Features(["length", *common], np.column_stack([lengths, *shares]), {})
