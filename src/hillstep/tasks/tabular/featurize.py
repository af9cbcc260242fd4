"""How an idea is called on a table: for each fold, with the rows to fit on."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hillstep.tasks.supervised.scoring.child import Arrays, Featurization, named_columns
from hillstep.tasks.supervised.scoring.features import Features
from hillstep.tasks.tabular.requests import Labels
from hillstep.tasks.tabular.rows import frame
from hillstep.tasks.tabular.settings import DATE_KINDS, TEXT_KINDS
from hillstep.text import one_line


@dataclass(frozen=True)
class TableFeaturization(Featurization):
    """`encoding` needs pandas, which the process that scores can do without."""

    parameters, standard, by_fold, sample = "rows, train", "Raw columns", True, 2000
    rule = (
        "A row's features must follow from that row and `train` alone: "
        "take statistics from `train`, and seed any chance"
    )
    kinds: dict[str, str]
    target: str = ""
    classes: list[str] = field(default_factory=list)
    time_column: str | None = None
    horizon: float | None = None

    def arrays(self, rows: Any) -> Arrays:
        return rows.numbers, rows.texts

    def arguments(self, arrays: Arrays, fitted: np.ndarray) -> Callable[[np.ndarray], tuple[Any, ...]]:
        """Copies, which the idea may change, with an index that says nothing."""
        whole, train = frame(self.kinds, arrays[0], arrays[1], fitted), np.flatnonzero(fitted)
        return lambda rows: tuple(whole.iloc[each].reset_index(drop=True) for each in (rows, train))

    def describe(self, arrays: Arrays, row: int) -> str:
        (numbers, texts), shown = (iter(each[row]) for each in arrays), []
        for name, kind in list(self.kinds.items())[:4]:
            value = next(texts) if kind in TEXT_KINDS else next(numbers)
            if kind in DATE_KINDS:
                value = np.datetime_as_string(value.astype("datetime64[us]"), "auto")
            shown.append(f"{one_line(name, 30)}={one_line(str(value), 30)}")
        return f"the row with {', '.join(shown)}"

    def table(self, returned: Any, rows: int, max_features: float) -> dict[str, Any]:
        from hillstep.tasks.tabular import encoding

        return encoding.plain(named_columns(returned, rows, max_features), rows)

    def learn(self, table: Any, fitted: np.ndarray) -> Any:
        from hillstep.tasks.tabular import encoding

        return encoding.learn(table, fitted)

    def encode(self, table: Any, rules: Any) -> Features:
        from hillstep.tasks.tabular import encoding

        return encoding.encode(table, rules)

    def complete(self, features: Features, rows: Any, fitted: int) -> tuple[Features, dict[int, str]]:
        if not features.requests:
            return features, {}
        return self.labels(rows, fitted).complete(features)

    def superseded(self, features: Features, known: Any) -> list[int]:
        """Where the target's past gives its level, the time itself would only tie a model to the last level it saw."""
        requests = (json.loads(how) for _, how in features.requests)
        if not any("before" in request and request["column"] is None for request in requests):
            return []
        return [self.standard_features(known, len(known)).origins.index(str(self.time_column))]

    def labels(self, rows: Any, fitted: int) -> Labels:
        return Labels(rows, fitted, self.kinds, self.classes, self.time_column, self.horizon)

    def advice(self, error: Exception) -> str | None:
        if isinstance(error, KeyError | AttributeError) and self.target in re.split("['\"]|: ", str(error)):
            return (
                f"'{self.target}' is the target, and is withheld from featurize on purpose. To learn from it, use "
                "blocks.target_mean, nearby_target, lag or rolling, or define make_model"
            )
        return None

    def confine(self) -> None:
        import pandas  # noqa: F401 (while the caller is still busy)

    def standard_features(self, rows: Any, fitted: int) -> Features:
        table = self.table(frame(self.kinds, rows.numbers, rows.texts), len(rows), np.inf)
        return self.encode(table, self.learn(table, np.arange(fitted)))
