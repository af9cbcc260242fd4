"""Inside the sandbox: call the idea's `featurize` on each fold that is asked for, and send back plain arrays."""

import faulthandler
import io
import pickle
import socket
from typing import Any

import numpy as np

from hillstep.tasks.tables.calling import load_featurize, named_columns
from hillstep.tasks.tabular import encoding
from hillstep.tasks.tabular.frames import frame


def main(idea: str, channel: int, kinds: dict[str, str], max_features: int, seconds: float) -> None:
    with socket.socket(fileno=channel) as link, link.makefile("rb") as requests:
        while requests.peek(1):
            numbers, texts, fitted, sample = pickle.load(requests)  # from hillstep; nothing goes back as a pickle
            faulthandler.dump_traceback_later(0.9 * seconds)  # so that the log of a timeout shows where it was
            reply = _featurize(idea, frame(kinds, numbers, texts), fitted, sample, max_features)
            faulthandler.cancel_dump_traceback_later()
            link.sendall(len(reply).to_bytes(8))
            link.sendall(reply)


def _featurize(idea: str, rows: Any, fitted: np.ndarray, sample: np.ndarray | None, max_features: int) -> bytes:
    def call(subset: np.ndarray) -> dict[str, np.ndarray]:
        """On copies, which the idea may change, and with an index that says nothing."""
        given, train = (rows.iloc[each].reset_index(drop=True) for each in (subset, np.flatnonzero(fitted)))
        returned = load_featurize(idea, "rows, train")(given, train)
        return encoding.plain(named_columns(returned, len(subset), max_features), len(subset))

    tables = {"all": call(np.arange(len(rows)))}
    if sample is not None:
        tables |= {"sample": call(sample), "again": call(sample)}
    encoders, reply = encoding.learn(tables["all"], fitted), io.BytesIO()
    arrays: dict[str, Any] = {}
    for name, table in tables.items():
        features = encoding.encode(table, encoders)
        arrays |= {name: features.values, f"{name}_names": features.names, f"{name}_origins": features.origins}
    np.savez(reply, **arrays)
    return reply.getvalue()
