"""Rows as the DataFrame that an idea gets."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from hillstep.tasks.tabular.settings import DATE_KINDS, TEXT_KINDS


def frame(
    kinds: Mapping[str, str], numbers: np.ndarray, texts: np.ndarray, fitted: np.ndarray | None = None
) -> pd.DataFrame:
    """Categories that the `fitted` rows lack come last, so that a new one changes the code of no other."""
    numeric, textual, columns = iter(numbers.T), iter(texts.T), {}
    for name, kind in kinds.items():
        if kind == "category":
            values = pd.Categorical(next(textual))
            if fitted is not None:
                new = ~np.isin(np.arange(len(values.categories)), values.codes[fitted])
                values = values.reorder_categories(values.categories[np.argsort(new, kind="stable")])
            columns[name] = pd.Series(values)
        elif kind in TEXT_KINDS:
            columns[name] = pd.Series(next(textual), dtype=object)
        elif kind in DATE_KINDS:
            columns[name] = pd.Series(next(numeric).astype("datetime64[us]"))
        else:
            columns[name] = pd.Series(next(numeric))
    return pd.DataFrame(columns)
