"""Runs an idea in a confined child, out of reach of the labels, and checks what comes back."""

import pickle
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from hillstep.errors import Crash
from hillstep.sandbox import Access, Limits, linux
from hillstep.sandbox.channel import Channel
from hillstep.tasks import Bench
from hillstep.tasks.supervised.data.rows import Rows
from hillstep.tasks.supervised.scoring import child
from hillstep.tasks.supervised.scoring.child import Featurization, Request
from hillstep.tasks.supervised.scoring.connection import Connection, send_bytes
from hillstep.tasks.supervised.scoring.features import LARGEST, Features, Subjects, check_finite, check_repeatable
from hillstep.text import one_line

GROWTH = 100  # more features than one returned column can be encoded as


class Featurizer(Connection):
    def __init__(
        self, featurization: Featurization, bench: Bench, limits: Limits, private: Sequence[Path], max_features: int
    ) -> None:
        self.featurization, self.max_features, kind = featurization, max_features, type(featurization)
        arguments: dict[str, object] = {"kind": f"{kind.__module__}:{kind.__name__}", "fields": vars(featurization)}
        arguments |= {"idea": str(bench.idea), "max_features": max_features}
        super().__init__(f"{child.__name__}:main", arguments, bench.log, limits, Access([bench.idea], deny=private))

    def __call__(
        self, train: Rows, held_out: Rows, checked: bool = False, meanwhile: Callable[[], object] = lambda: None
    ) -> Features:
        """The features of `train`, then of `held_out`. The idea gets them mixed, in the order of their hashes.

        Unless it is called by fold, it sees equal rows once, so it learns neither split nor frequency.
        """
        how, rows, started = self.featurization, train + held_out, time.monotonic()
        if how.by_fold:
            back = np.argsort(order := np.argsort(rows.identity, kind="stable"))
        else:
            _, order, back = np.unique(how.distinct(rows), return_index=True, return_inverse=True)
        arrays, fitted = how.arrays(rows[order]), (order < len(train)) & how.by_fold
        sample = np.random.default_rng(0).permutation(len(order))[: min(how.sample, len(order) // 2)]
        tables, _ = self.ask(partial(self._exchange, Request(arrays, fitted, sample if checked else None)), meanwhile)
        subjects = Subjects(lambda row: how.describe(arrays, row), f"{how.noun}s", how.rule)
        check_finite(tables["all"], subjects)
        if checked:
            check_repeatable(tables, sample, subjects)
        details = {"featurize_seconds": round(time.monotonic() - started, 2), "confinement": linux.confinement()}
        features = replace(tables["all"], values=tables["all"].values[back], details=details)
        return how.complete(features, rows, len(train))[0]

    def of_new(self, known: Rows, new: Rows) -> tuple[Features, dict[int, str]]:
        """The features of `known`, then of `new`; and by its place in `new`, the cause for each row that has none."""
        how, rows = self.featurization, known + new
        order = np.argsort(rows.identity, kind="stable") if how.by_fold else np.arange(len(rows))
        request = Request(how.arrays(rows[order]), order < len(known), tolerant=True)
        tables, raised = self.ask(partial(self._exchange, request))
        names, values = tables["all"].names, tables["all"].values
        causes = {int(order[row]): f"it raised {one_line(why)}" for row, why in raised.items()}
        if raised or how.by_fold:
            values = np.zeros((len(rows), len(names)))
            values[np.delete(order, list(raised))] = tables["all"].values
        if not -LARGEST < values.min() <= values.max() < LARGEST:
            bad = ~(np.abs(values) < LARGEST)
            for row in np.flatnonzero(bad.any(axis=1)).tolist():
                causes[row] = f"its feature '{names[bad[row].argmax()]}' is {values[row, bad[row].argmax()]}"
        if min(causes, default=len(known)) < len(known):
            raise Crash(f"it no longer works on rows that it was scored on: {causes[min(causes)]}")
        arrays, (features, gaps) = (
            how.arrays(rows),
            how.complete(replace(tables["all"], values=values), rows, len(known)),
        )
        causes = gaps | causes
        return features, {
            row - len(known): f"the idea has no features for {how.describe(arrays, row)}: {why}"
            for row, why in causes.items()
        }

    def _exchange(self, request: Request, channel: Channel) -> tuple[dict[str, Features], dict[int, str]]:
        """The child's own checks give the helpful messages. These hold if the idea tampers with those."""
        send_bytes(channel, pickle.dumps(request))
        rows, tables = range(len(request.fitted)), {}
        try:
            reply = channel.receive()
            failed = {rows[row]: str(why) for row, why in reply["failed"] if request.tolerant}
            heights = {"all": len(rows) - len(failed)}
            heights |= {} if request.sample is None else dict.fromkeys(("sample", "again"), len(request.sample))
            for call, height in heights.items():
                names, origins, *requests = ([str(name) for name in each] for each in reply[call])
                if not 0 < len(names) == len(origins) <= self.max_features * GROWTH**self.featurization.by_fold:
                    raise ValueError("its shape is wrong")
                values = channel.receive_array((len(names), height), "f8").T
                tables[call] = Features(names, values, {}, origins, [(origin, how) for origin, how in requests])
        except (ValueError, KeyError, TypeError, IndexError) as error:
            raise Crash(f"the idea's result is not a table of features: {error}") from error
        return tables, failed


@dataclass(frozen=True)
class FoldByFold:
    """Features that take statistics from the rows to fit on, and so differ from fold to fold."""

    featurizer: Featurizer
    rows: Rows
    kept: bool  # whether this is an earlier keep, which a later idea is measured against

    def __call__(self, fitted: np.ndarray, scored: np.ndarray) -> Features:
        try:
            return self.featurizer(self.rows[fitted], self.rows[scored])
        except Crash as crash:
            if not self.kept:
                raise
            raise Crash(f"the earlier keep that this idea is measured against failed on a new fold: {crash}") from None
