"""An idea as a scikit-learn transformer. It carries the idea's files, and runs them in the caller's process."""

import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from hillstep.deliver import given
from hillstep.deliver.forms import Form
from hillstep.deliver.scored import distinct
from hillstep.loop import idea as ideas
from hillstep.tasks.tables.calling import load_featurize
from hillstep.tasks.tables.faults import Faults, refusal
from hillstep.tasks.tables.features import aligned

_IMPORTING = threading.RLock()


@dataclass(frozen=True)
class Idea:
    title: str
    files: dict[str, bytes] = field(repr=False)
    form: Form = field(repr=False)
    names: list[str] = field(repr=False)  # of the features, as they were scored


class Transformer(TransformerMixin, BaseEstimator):
    """Takes a DataFrame with the run's input columns, or for descriptors just formulas, and gives the features.

    For tables, `fit` remembers its rows as the idea's `train`. It never looks at `y`.
    """

    def __init__(self, idea: Idea) -> None:
        self.idea = idea

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = self._rows(X)
        with _imported(self.idea) as featurize:
            self.learnt_, names = self.idea.form.learn(featurize, rows)
        self.names_ = self.idea.names if names is None or sorted(names) == sorted(self.idea.names) else names
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        rows = self._rows(X)
        with _imported(self.idea) as featurize:
            features = self.idea.form.apply(featurize, getattr(self, "learnt_", None), rows)
        return np.hstack([aligned(features, self._names), self.idea.form.additions(rows)])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array(distinct([*self._names, *self.idea.form.added]), object)

    def __sklearn_is_fitted__(self) -> bool:
        """A descriptor learns nothing from rows."""
        return self.idea.form.formulas or hasattr(self, "names_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = tags.input_tags.categorical = True
        return tags

    @property
    def _names(self) -> list[str]:
        return getattr(self, "names_", self.idea.names)

    def _rows(self, X: Any) -> Any:
        form = self.idea.form
        faults = Faults(given.from_frame(given.as_frame(X, form), form))
        rows = form.rows(faults)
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
            yield load_featurize(folder, idea.form.parameters)
        finally:
            take_out()
            sys.modules.update(others)
            sys.path[:] = [entry for entry in sys.path if not str(entry).startswith(folder)]
            for entry in [entry for entry in sys.path_importer_cache if entry.startswith(folder)]:
                del sys.path_importer_cache[entry]
