"""How texts are gathered into kinds, and their features into blocks."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from hillstep.tasks.supervised.diagnosis import Diagnosis
from hillstep.tasks.supervised.evaluator import Evaluator
from hillstep.tasks.supervised.scoring.candidate import SupervisedCandidate


class StringDiagnosis(Diagnosis):
    def __init__(self, evaluator: Evaluator, kinds: Callable[[str], Iterable[str]], titles: Mapping[str, str]) -> None:
        super().__init__(evaluator)
        self.kinds, self.titles = kinds, titles

    def segments(self, rows: Any) -> dict[str, np.ndarray]:
        members = defaultdict(list)
        for row, text in enumerate(rows.texts.tolist()):
            for kind in self.kinds(text):
                members[kind].append(row)
        return {kind: np.array(indices) for kind, indices in members.items()}

    def blocks(self, idea: SupervisedCandidate) -> list[str]:
        return [self.titles.get(name, "the idea's own") for name in idea.names]
