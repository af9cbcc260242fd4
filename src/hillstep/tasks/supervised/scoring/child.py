"""Inside the sandbox: calls the idea's `featurize` as a task says, and sends back plain arrays."""

import faulthandler
import pkgutil
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from hillstep.errors import Crash
from hillstep.sandbox.channel import Channel
from hillstep.sandbox.child import describe, load_idea
from hillstep.tasks.supervised.scoring.connection import receive_request
from hillstep.tasks.supervised.scoring.features import Features, Inputs, addressed
from hillstep.text import IDEA_OUTPUT

Arrays = tuple[np.ndarray, ...]  # all that an idea may know of some rows
CULPRIT_SECONDS = 3  # to find one row on which a trial raises
SORTING_SECONDS = 30  # to tell all such rows from the rest, among rows to predict


@dataclass(frozen=True)
class Featurization:
    """How ideas meet one kind of rows. Its fields are plain data, so that the child and a transformer can have it.

    As it stands, a row's features are numbers that follow from that row alone.
    """

    parameters: ClassVar[str]  # of `featurize`
    noun: ClassVar[str] = "row"
    rule: ClassVar[str] = "Each row's features must follow from that row alone"
    standard: ClassVar[str]  # the name of `standard_features`
    by_fold: ClassVar[bool] = False  # whether the idea also gets the rows to fit on, and so is called for each fold
    sample: ClassVar[int] = 48  # rows that are featurized a second and a third time

    def arrays(self, rows: Any) -> Arrays:
        raise NotImplementedError

    def distinct(self, rows: Any) -> np.ndarray:
        """A hash of all that `arrays` tells of each row."""
        return np.asarray(rows.identity)

    def arguments(self, arrays: Arrays, fitted: np.ndarray) -> Callable[[np.ndarray], tuple[Any, ...]]:
        """From the indices of some rows to what `featurize` is called with. `fitted` marks the rows to fit on."""
        raise NotImplementedError

    def describe(self, arrays: Arrays, row: int) -> str:
        """For a message to the researcher, whom a line number would send to the labels."""
        raise NotImplementedError

    def standard_features(self, rows: Any, fitted: int) -> Features:
        """What the field would use without a search. The first `fitted` rows are the ones to fit on."""
        raise NotImplementedError

    def final_inputs(self, features: np.ndarray, rows: Any, known: Any) -> Inputs:
        """With what the final model gets beside the idea's features. `known` are the training and validation rows."""
        return Inputs(features, None, self.standard_features(known + rows, len(known)).values[len(known) :])

    def superseded(self, features: Features, known: Any) -> list[int]:
        """Those of the standard features that the final model must not get back, beside an idea's."""
        return []

    def table(self, returned: Any, rows: int, max_features: float) -> Any:
        """What `featurize` returned, checked."""
        columns = named_columns(returned, rows, max_features)
        values, names = np.empty((rows, len(columns)), order="F"), [name for name, _ in columns]
        for position, (name, column) in enumerate(columns):
            values[:, position] = as_numbers(name, column, rows)
        return Features(names, values, {}, addressed(names))

    def learn(self, table: Any, fitted: np.ndarray) -> Any:
        """The rules by which `encode` turns such a table into numbers."""
        return None

    def encode(self, table: Any, rules: Any) -> Features:
        features: Features = table
        return features

    def complete(self, features: Features, rows: Any, fitted: int) -> tuple[Features, dict[int, str]]:
        """Outside the child: with the idea's `requests` filled in, and by row the cause for each that cannot be."""
        return features, {}

    def advice(self, error: Exception) -> str | None:
        """What to add to an error that the idea raised."""
        return None

    def confine(self) -> None:
        """Anything to change in the child before the idea is imported."""

    def load(self, idea: str) -> Callable[..., Any]:
        featurize: Callable[..., Any] | None = vars(load_idea(idea)).get("featurize")
        if not callable(featurize):
            raise Crash(f"idea.py defines no function `featurize({self.parameters})`")
        return featurize


@dataclass(frozen=True)
class Request:
    """The reply is a message with the rows that failed and each call's names, then each call's values."""

    arrays: Arrays
    fitted: np.ndarray
    sample: np.ndarray | None = None  # rows for the calls "sample" and "again", which follow the call "all"
    tolerant: bool = False  # rows that are not fitted may fail, and are then left out


def main(kind: str, fields: dict[str, Any], idea: str, max_features: int, seconds: float, descriptor: int) -> None:
    featurization, channel = pkgutil.resolve_name(kind)(**fields), Channel(socket.socket(fileno=descriptor))
    featurization.confine()
    calls = _Calls(featurization, idea, max_features)
    while True:
        try:
            request = receive_request(channel)
        except EOFError:
            return
        faulthandler.dump_traceback_later(0.9 * seconds)  # so that the log of a timeout shows where it was
        tables, failed = calls.answer(request)
        faulthandler.cancel_dump_traceback_later()
        channel.send(
            failed=failed, **{call: [each.names, each.origins, *each.requests] for call, each in tables.items()}
        )
        for each in tables.values():
            channel.send_array(each.values.T)


@dataclass(frozen=True)
class _Calls:
    featurization: Featurization
    idea: str
    max_features: int

    def answer(self, request: Request) -> tuple[dict[str, Features], list[tuple[int, str]]]:
        arrays, fitted = request.arrays, request.fitted
        try:
            return self.tables(arrays, fitted, request.sample), []
        except Exception as error:
            if not request.tolerant:
                if advice := self.featurization.advice(error):
                    error.add_note(advice)
                if not (self.featurization.by_fold or isinstance(error, Crash)):
                    self.name_culprit(error, arrays, fitted)
                raise
            failed = self.failing(arrays, fitted)
        good = np.delete(np.arange(len(fitted)), [row for row, _ in failed])
        return self.tables(tuple(each[good] for each in arrays), fitted[good]), failed

    def tables(self, arrays: Arrays, fitted: np.ndarray, sample: np.ndarray | None = None) -> dict[str, Features]:
        """The idea is imported afresh for each call."""
        how, subsets = self.featurization, {"all": np.arange(len(fitted))}
        subsets |= {} if sample is None else {"sample": sample, "again": sample}
        arguments = how.arguments(arrays, fitted)
        tables = {
            call: how.table(how.load(self.idea)(*arguments(rows)), len(rows), self.max_features)
            for call, rows in subsets.items()
        }
        rules = how.learn(tables["all"], fitted)
        return {call: how.encode(table, rules) for call, table in tables.items()}

    def attempt(self, arrays: Arrays, fitted: np.ndarray, always: np.ndarray, rows: np.ndarray) -> Exception | None:
        """Without the other rows, whose categories alone may be what the idea trips over."""
        chosen = np.union1d(always, rows)
        try:
            self.tables(tuple(each[chosen] for each in arrays), fitted[chosen])
        except Exception as error:
            return error
        return None

    def failing(self, arrays: Arrays, fitted: np.ndarray) -> list[tuple[int, str]]:
        attempt = partial(self.attempt, arrays, fitted, np.flatnonzero(fitted))
        if error := attempt(np.flatnonzero(fitted)):  # which is no new row's fault
            raise error
        failed, deadline = [], time.monotonic() + SORTING_SECONDS
        for row, error in _halving(attempt, np.flatnonzero(~fitted)):
            failed.append((row, describe(error)))
            if time.monotonic() > deadline:
                raise Crash(f"it fails on too many rows to list, with {IDEA_OUTPUT}{describe(error)}")
        return failed

    def name_culprit(self, error: Exception, arrays: Arrays, fitted: np.ndarray) -> None:
        rows, how, deadline = np.arange(len(fitted)), self.featurization, time.monotonic() + CULPRIT_SECONDS

        def attempt(some: np.ndarray) -> Exception | None:
            again = time.monotonic() < deadline and self.attempt(arrays, fitted, rows[:0], some)
            return again if isinstance(again, type(error)) else None

        if all(attempt(row) for row in rows[:: len(rows) // 8 + 1, None]):
            error.add_note(f"It fails on every {how.noun} that was tried, such as {how.describe(arrays, 0)}.")
        else:
            with suppress(StopIteration):
                error.add_note(f"It fails on {how.describe(arrays, next(_halving(attempt, rows))[0])}.")


def _halving(attempt: Callable[[np.ndarray], Exception | None], rows: np.ndarray) -> Iterator[tuple[int, Exception]]:
    """Each row that fails alone, with its error."""
    if error := attempt(rows):
        if len(rows) == 1:
            yield int(rows[0]), error
        for half in np.array_split(rows, 2) if len(rows) > 1 else ():
            yield from _halving(attempt, half)


def named_columns(returned: Any, rows: int, max_features: float) -> list[tuple[str, Any]]:
    expected = f"a DataFrame, a mapping of columns or a 2-D array, with {rows} rows"
    if isinstance(returned, Mapping) or hasattr(returned, "columns"):
        columns = list(returned.items())
    else:
        try:
            array = np.asarray(returned)
        except ValueError:
            raise Crash(f"featurize returned rows of different lengths; it must return {expected}") from None
        if array.ndim != 2:
            shape = f" of shape {array.shape}" if array.ndim else ""
            raise Crash(f"featurize returned a {type(returned).__name__}{shape}; it must return {expected}")
        if len(array) != rows:
            raise Crash(f"featurize returned an array of shape {array.shape}; it must return {expected}")
        columns = [(f"column {position}", column) for position, column in enumerate(array.T)]
    if not 0 < len(columns) <= max_features:
        raise Crash(f"featurize returned {len(columns)} features; from 1 to {max_features} may be (data.max_features)")
    return [(str(name)[:200], column) for name, column in columns]


def as_numbers(name: str, column: Any, rows: int) -> np.ndarray:
    try:
        if np.iscomplexobj(column):
            raise TypeError("it holds complex numbers")
        values = np.asarray(column, dtype=float)
    except (TypeError, ValueError) as error:
        raise Crash(f"the feature '{name}' is not a column of numbers: {IDEA_OUTPUT}{error}") from None
    check_height(name, values.shape, rows)
    return values


def check_height(name: str, shape: tuple[int, ...], rows: int) -> None:
    if shape != (rows,):
        raise Crash(f"the feature '{name}' has shape {shape}; it must have a value for each of {rows} rows")
