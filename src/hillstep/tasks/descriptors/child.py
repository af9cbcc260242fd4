"""Inside the sandbox: call the idea's `featurize` and save what it returns as plain arrays."""

import json
import multiprocessing
import time
from typing import Any

import numpy as np

from hillstep.chemistry.compositions import Compositions
from hillstep.errors import Crash
from hillstep.sandbox.child import describe
from hillstep.tasks.tables.calling import as_numbers, load_featurize, named_columns
from hillstep.tasks.tables.channel import serve
from hillstep.tasks.tables.features import Features, aligned
from hillstep.text import IDEA_OUTPUT

PARAMETERS = "compositions"
SEARCH_SECONDS = 3  # for the formula on which an idea raises
SORTING_SECONDS = 30  # for telling all such formulas from the rest, in a block that is to be predicted


def main(idea: str, inputs: str, max_features: int) -> None:
    with np.load(inputs) as arrays:
        compositions, sample = Compositions(arrays["numbers"], arrays["amounts"]), arrays["sample"]
    results: dict[str, Any] = {}
    for name, rows in (("all", compositions), ("sample", compositions[sample]), ("again", compositions[sample])):
        results[f"{name}_names"], results[name] = _featurize(idea, rows, max_features)
    np.savez("features.npz", **results)


def stay(idea: str, channel: int, seconds: float) -> None:
    """For predictions: one block after another. A reply is a line of JSON with the rows that failed, then the table."""

    def answer(numbers: np.ndarray, amounts: np.ndarray, names: list[str]) -> bytes:
        values, failed = _surviving(_load(idea), Compositions(numbers, amounts), names)
        return b"\n".join([json.dumps(list(failed.items())).encode(), values.T.data])

    serve(channel, seconds, answer)


def _surviving(featurize: Any, rows: Compositions, names: list[str]) -> tuple[np.ndarray, dict[int, str]]:
    """The features of the rows on which the idea does not raise, and the error for each other, found by halving."""
    values, failed = np.zeros((len(rows), len(names)), order="F"), {}
    pending, deadline = [(0, len(rows))], None
    while pending:
        start, stop = pending.pop()
        try:
            found, table = as_table(featurize(rows[start:stop]), stop - start, np.inf)
            values[start:stop] = aligned(Features(found.tolist(), table, {}), names)
        except Exception as error:
            deadline = deadline or time.monotonic() + SORTING_SECONDS
            if stop - start == 1:
                failed[start] = describe(error)
                if time.monotonic() > deadline:
                    raise Crash(f"it fails on too many formulas to list, with {IDEA_OUTPUT}{describe(error)}") from None
            else:
                pending += [((start + stop) // 2, stop), (start, (start + stop) // 2)]
    return values, failed


def _load(idea: str) -> Any:
    # matminer's `featurize_many` starts a process for every ten rows unless it sees a single core. Where processes are
    # not forked (macOS, Python 3.14), each imports matminer again, and seconds of work take many minutes.
    multiprocessing.cpu_count = lambda: 1
    return load_featurize(idea, PARAMETERS)


def _featurize(idea: str, rows: Compositions, max_features: int) -> tuple[np.ndarray, np.ndarray]:
    featurize = _load(idea)
    try:
        returned = featurize(rows)
    except Exception as error:
        if culprit := _culprit(featurize, rows, type(error)):
            error.add_note(f"It fails on {culprit}.")
        raise
    return as_table(returned, len(rows), max_features)


def _culprit(featurize: Any, rows: Compositions, kind: type[Exception]) -> str | None:
    """A formula that raises the error by itself, found by halving."""
    from hillstep.chemistry.formulas import spell

    def fails(rows: Compositions) -> bool:
        try:
            featurize(rows)
        except Exception as error:
            return isinstance(error, kind)
        return False

    if all(fails(rows[[row]]) for row in range(0, len(rows), len(rows) // 8 + 1)):
        return f"every formula that was tried, such as {spell(rows.formula(0))}"
    deadline = time.monotonic() + SEARCH_SECONDS
    while len(rows) > 1 and time.monotonic() < deadline:
        half = len(rows) // 2
        rows = rows[:half] if fails(rows[:half]) else rows[half:]
    return spell(rows.formula(0)) if len(rows) == 1 and fails(rows) else None


def as_table(returned: Any, rows: int, max_features: float) -> tuple[np.ndarray, np.ndarray]:
    columns = named_columns(returned, rows, max_features)
    table = np.empty((rows, len(columns)), order="F")
    for position, (name, column) in enumerate(columns):
        table[:, position] = as_numbers(name, column, rows)
    return np.array([name for name, _ in columns]), table
