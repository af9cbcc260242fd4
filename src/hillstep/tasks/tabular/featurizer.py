"""Runs an idea on fold after fold in one confined child, out of reach of the labels, and checks what comes back."""

import io
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hillstep.sandbox import Limits, linux
from hillstep.tasks import Bench
from hillstep.tasks.tables.channel import Channel
from hillstep.tasks.tables.features import Features, Subjects, check_finite, check_repeatable, read_features
from hillstep.tasks.tables.settings import TableSettings
from hillstep.tasks.tabular.rows import Rows
from hillstep.tasks.tabular.settings import DATE_KINDS, TEXT_KINDS
from hillstep.text import one_line

SAMPLE = 2000  # rows that are featurized a second and a third time
GROWTH = 100  # more features than one returned column can be encoded as
RULE = "A row's features must follow from that row and `train` alone: take statistics from `train`, and seed any chance"


def room(max_features: int, columns: int) -> int:
    """The most columns that an idea may return. A wide table's own do not count, unless the user wants few."""
    return max_features + columns * (columns > TableSettings.max_features <= max_features)


class Featurizer:
    """The child starts with the first call. It ends with `close`, a crash, or this object."""

    def __init__(
        self, bench: Bench, kinds: Mapping[str, str], limits: Limits, private: Sequence[Path], max_features: int
    ) -> None:
        self.kinds, self.max_features = kinds, room(max_features, len(kinds))
        arguments = {"kinds": kinds, "max_features": self.max_features}
        self._channel = Channel("hillstep.tasks.tabular.child:main", arguments, bench, limits, private)

    def __call__(
        self, train: Rows, held_out: Rows, checked: bool = False, meanwhile: Callable[[], object] = lambda: None
    ) -> Features:
        """The features of `train`, then of `held_out`. The idea gets them mixed, in the order of their hashes."""
        rows, started = train + held_out, time.monotonic()
        order = np.argsort(rows.content, kind="stable")
        rows = rows[order]
        sample = np.random.default_rng(0).permutation(len(rows))[: min(SAMPLE, len(rows) // 2)]
        heights = {"all": len(rows)} | ({"sample": len(sample), "again": len(sample)} if checked else {})
        try:
            request = rows.numbers, rows.texts, order < len(train), sample if checked else None
            reply = self._channel.ask(request, meanwhile)
            tables = read_features(io.BytesIO(reply), heights, GROWTH * self.max_features)
            subjects = Subjects(lambda row: self._describe(rows, row), "rows", RULE)
            check_finite(tables["all"], subjects)
            if checked:
                check_repeatable(tables, sample, subjects)
        except BaseException:
            self.close()
            raise
        details = {
            "featurize_seconds": round(time.monotonic() - started, 2),
            "confinement": linux.confinement(),
        }
        return replace(tables["all"], values=tables["all"].values[np.argsort(order)], details=details)

    def start(self) -> None:
        self._channel.start()

    def close(self) -> None:
        self._channel.close()

    def _describe(self, rows: Rows, row: int) -> str:
        """By its first few cells, since a line number would send the researcher to the labels."""
        numbers, texts = iter(rows.numbers[row]), iter(rows.texts[row])
        shown = []
        for name, kind in list(self.kinds.items())[:4]:
            value = next(texts) if kind in TEXT_KINDS else next(numbers)
            if kind in DATE_KINDS:
                value = np.datetime_as_string(value.astype("datetime64[us]"), "auto")
            shown.append(f"{one_line(name, 30)}={one_line(str(value), 30)}")
        return f"the row with {', '.join(shown)}"
