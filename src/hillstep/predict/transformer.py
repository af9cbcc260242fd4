"""An idea as a scikit-learn transformer. It carries the idea's files, and runs them in the caller's process."""

import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from hillstep.errors import UserError
from hillstep.loop import idea as ideas
from hillstep.predict import given
from hillstep.predict.scored import distinct
from hillstep.tasks.supervised.data.faults import Faults, refusal
from hillstep.tasks.supervised.data.reader import from_columns
from hillstep.tasks.supervised.data.rows import Rows, Schema
from hillstep.tasks.supervised.evaluator import Evaluator
from hillstep.tasks.supervised.scoring.child import Featurization
from hillstep.tasks.supervised.scoring.features import Subjects, aligned, check_finite

_IMPORTING = threading.RLock()


@dataclass(frozen=True)
class Idea:
    title: str
    files: dict[str, bytes] = field(repr=False)
    names: list[str] = field(repr=False)  # of the features, as they were scored
    schema: Schema = field(repr=False)
    featurization: Featurization = field(repr=False)

    @classmethod
    def of(cls, evaluator: Evaluator, title: str, files: dict[str, bytes], names: list[str]) -> Self:
        return cls(title, files, names, evaluator.schema, evaluator.featurization)

    def table(self, rows: Rows, fitted: int) -> Any:
        """What the idea returns for these rows, of which the first `fitted` are the ones to fit on."""
        how, everyone = self.featurization, np.arange(len(rows))
        with _imported(self) as featurize:
            returned = featurize(*how.arguments(how.arrays(rows), everyone < fitted)(everyone))
        return how.table(returned, len(rows), np.inf)


class Transformer(TransformerMixin, BaseEstimator):
    """Takes a DataFrame with the run's input columns, or the values of a lone input, and gives the features.

    Where ideas get the rows to fit on, `fit` remembers its rows as those. It looks at `y` only if the idea asks for
    features that need labels. As with scikit-learn's `TargetEncoder`, `fit_transform` then gives no row its own.
    """

    def __init__(self, idea: Idea) -> None:
        self.idea = idea

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        own = self._fit(X, y)
        return self.transform(X) if own is None else own

    def _fit(self, X: Any, y: Any) -> np.ndarray | None:
        """The features of these rows, where they are not those that `transform` would give."""
        rows, how = self._rows(X), self.idea.featurization
        self.names_ = self.idea.names
        if not how.by_fold:
            return None
        order = np.argsort(rows.identity, kind="stable")  # in which a run's ideas get them
        self.train_ = rows[order]
        self.rules_ = how.learn(table := self.idea.table(self.train_, len(rows)), np.arange(len(rows)))
        if (features := how.encode(table, self.rules_)).requests:
            self.train_ = replace(self.train_, target=self._target(y, len(rows))[order])
            features = how.complete(features, self.train_, len(rows))[0]
        if sorted(features.names) != sorted(self.names_):
            self.names_ = features.names
        return aligned(features, self.names_)[np.argsort(order)] if features.requests else None

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        rows, how = self._rows(X), self.idea.featurization
        # As in a run, the idea gets any training rows among the new ones, and never a single row.
        beside, rules = (self.train_, self.rules_) if how.by_fold else (rows[: len(rows) == 1], None)
        features = how.encode(self.idea.table(beside + rows, len(beside)), rules)
        features, gaps = how.complete(features, beside + rows, len(beside))
        for row, cause in gaps.items():
            raise UserError(f"Row {row - len(beside)} has no features: {cause}.")
        features = replace(features, values=features.values[len(beside) :])
        check_finite(features, Subjects(partial(how.describe, how.arrays(rows)), f"{how.noun}s", how.rule))
        return np.hstack([aligned(features, self._names), self.idea.schema.additions(rows)])

    def _target(self, y: Any, rows: int) -> np.ndarray:
        schema = self.idea.schema
        if y is None or len(y := np.ravel(y)) != rows:
            raise UserError(f"This idea's features need labels. Pass each row's '{schema.target}' as y.")
        faults = Faults(from_columns([(schema.target, pd.Series(y))], [schema.target], schema.cell))
        target = faults.target(schema)
        if bad := faults.verdict()[1]:
            raise refusal(bad, advice="Correct them, or leave them out.")
        return target

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array(distinct([*self._names, *self.idea.schema.added]), object)

    def __sklearn_is_fitted__(self) -> bool:
        return not self.idea.featurization.by_fold or "names_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = tags.input_tags.categorical = True
        return tags

    @property
    def _names(self) -> list[str]:
        return list(vars(self).get("names_", self.idea.names))

    def _rows(self, X: Any) -> Any:
        schema = self.idea.schema
        faults = Faults(given.from_frame(given.as_frame(X, schema), schema))
        rows = schema.read(faults)
        if bad := faults.verdict()[1]:
            raise refusal(bad, advice="Correct them, or leave them out.")
        return rows


@contextmanager
def _imported(idea: Idea) -> Iterator[Callable[..., Any]]:
    """Its modules stand in for any of the same names while the block lasts, so that two ideas never meet."""
    own = {Path(name).parts[0].removesuffix(".py") for name in idea.files if name.endswith(".py")}

    def take_out() -> dict[str, Any]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in own}

    with _IMPORTING, tempfile.TemporaryDirectory(prefix="hillstep-") as folder:
        ideas.export(Path(folder), idea.files)
        others = take_out()
        sys.path.insert(0, folder)
        try:
            yield idea.featurization.load(folder)
        finally:
            take_out()
            sys.modules.update(others)
            sys.path[:] = [entry for entry in sys.path if not str(entry).startswith(folder)]
            for entry in [entry for entry in sys.path_importer_cache if entry.startswith(folder)]:
                del sys.path_importer_cache[entry]
