"""Rows as the DataFrame that an idea gets."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from hillstep.tasks.tabular.settings import DATE_KINDS, TEXT_KINDS


def frame(kinds: Mapping[str, str], numbers: np.ndarray, texts: np.ndarray) -> pd.DataFrame:
    numeric, textual, columns = iter(numbers.T), iter(texts.T), {}
    for name, kind in kinds.items():
        if kind in TEXT_KINDS:
            columns[name] = pd.Series(next(textual), dtype="category" if kind == "category" else object)
        elif kind in DATE_KINDS:
            columns[name] = pd.Series(next(numeric).astype("datetime64[us]"))
        else:
            columns[name] = pd.Series(next(numeric))
    return pd.DataFrame(columns)
