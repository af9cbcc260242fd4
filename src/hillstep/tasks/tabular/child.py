"""Inside the sandbox: call the idea's `featurize` on each fold that is asked for, and send back plain arrays."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np

from hillstep.tasks.tables.calling import load_featurize, named_columns
from hillstep.tasks.tables.channel import serve
from hillstep.tasks.tables.features import LARGEST
from hillstep.tasks.tables.halving import failures
from hillstep.tasks.tabular import encoding
from hillstep.tasks.tabular.frames import frame

PARAMETERS = "rows, train"


def main(idea: str, channel: int, kinds: dict[str, str], max_features: int, seconds: float) -> None:
    def answer(numbers: np.ndarray, texts: np.ndarray, fitted: np.ndarray, sample: np.ndarray | None) -> bytes:
        return _featurize(idea, frame(kinds, numbers, texts, fitted), fitted, sample, max_features)

    serve(channel, seconds, answer)


def sort(idea: str, channel: int, kinds: dict[str, str], seconds: float) -> None:
    """For predictions that failed: which of the rows that follow the `known` ones the idea has no features for."""

    def answer(numbers: np.ndarray, texts: np.ndarray, known: int) -> bytes:
        featurize = load_featurize(idea, PARAMETERS)

        def attempt(start: int, stop: int) -> None:
            """On a frame without the other new rows, whose categories alone may be what the idea trips over."""
            chosen = np.r_[:known, known + start : known + stop]
            fitted = chosen < known
            table = call(
                featurize, frame(kinds, numbers[chosen], texts[chosen], fitted), np.arange(len(chosen)), fitted, np.inf
            )
            for name, values in table.items():
                if values.dtype == float and (np.abs(values) >= LARGEST).any():
                    raise OverflowError(f"the feature '{name}' is too large")

        attempt(0, 0)  # a failure on the known rows is no new row's fault
        return failures(attempt, len(numbers) - known)

    serve(channel, seconds, answer)


def call(
    featurize: Callable[..., Any], rows: Any, subset: np.ndarray, fitted: np.ndarray, max_features: float
) -> dict[str, np.ndarray]:
    """On copies, which the idea may change, and with an index that says nothing."""
    given, train = (rows.iloc[each].reset_index(drop=True) for each in (subset, np.flatnonzero(fitted)))
    return encoding.plain(named_columns(featurize(given, train), len(subset), max_features), len(subset))


def _featurize(idea: str, rows: Any, fitted: np.ndarray, sample: np.ndarray | None, max_features: int) -> bytes:
    subsets = {"all": np.arange(len(rows))} | ({} if sample is None else {"sample": sample, "again": sample})
    tables = {
        name: call(load_featurize(idea, PARAMETERS), rows, subset, fitted, max_features)
        for name, subset in subsets.items()
    }
    encoders, reply = encoding.learn(tables["all"], fitted), io.BytesIO()
    arrays: dict[str, Any] = {}
    for name, table in tables.items():
        features = encoding.encode(table, encoders)
        arrays |= {name: features.values, f"{name}_names": features.names, f"{name}_origins": features.origins}
    np.savez(reply, **arrays)
    return reply.getvalue()
