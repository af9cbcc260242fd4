"""The built-in researcher's choices for texts: the task's expressions, each written as one line of the idea."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from hillstep.errors import UserError
from hillstep.tasks.supervised.evaluator import Evaluator
from hillstep.tasks.supervised.search.library import LibrarySpace
from hillstep.tasks.supervised.search.ranking import standardised
from hillstep.tasks.supervised.search.recipe import INHERITED, TAB, TESTS, Files, Recipe, assignments, read_assignments
from hillstep.tasks.supervised.search.screening import Pool

DOCSTRING = '"""Features of a text. idea.md says why these; change the two together."""'


class ExpressionSpace(LibrarySpace):
    def __init__(self, evaluator: Evaluator, blocks: Sequence[tuple[str, str, Mapping[str, str]]]) -> None:
        """Each block is a title, a reason and its columns."""
        super().__init__(evaluator)
        self.reasons = {title: reason for title, reason, _ in blocks}
        self.columns = {name: (title, code) for title, _, columns in blocks for name, code in columns.items()}

    @cached_property
    def pool(self) -> Pool:
        scope = {"texts": self.shown[self.sample].texts.tolist(), "np": np, "re": re}
        columns = {name: np.array(eval(self.code(name), scope), float) for name in self.columns}  # the task's own code
        if not (names := [name for name, values in columns.items() if np.isfinite(values).all() and np.ptp(values)]):
            raise UserError("The task's library has no column that varies, so the built-in researcher has no choice.")
        values = standardised(np.column_stack([columns[name] for name in names]), self.evaluator.model.is_trees)
        titles = np.array([self.columns[name][0] for name in names])
        return Pool(self.sample, names, values, titles, np.full(len(names), True), self.reasons)

    def code(self, column: str) -> str:
        return f"[{self.columns[column][1]} for text in texts]"

    def read(self, files: Files, trial: int) -> Recipe:
        return read_assignments(files, trial, self.write)

    def write(self, recipe: Recipe) -> bytes:
        used = " ".join(recipe.added.values())
        head = [
            DOCSTRING,
            *["import re"] * ("re." in used),
            *["import numpy as np"] * ("np." in used or bool(recipe.module)),
        ]
        start, functions = "{}", []
        if module := recipe.module:
            head += [f"import {module}", "\n".join(recipe.constant(f"{module}.py"))]
            start, functions = (
                "inherited(texts)",
                [INHERITED.format(rows="texts", module=module, test=TESTS[recipe.listing])],
            )
        lines = [
            "def featurize(texts):",
            f"{TAB}features = {start}",
            *assignments(recipe.added),
            f"{TAB}return features",
        ]
        return ("\n\n\n".join(["\n\n".join(head), "\n".join(lines), *functions]) + "\n").encode()
