"""Runs an idea on fold after fold in one confined child, out of reach of the labels, and checks what comes back."""

import io
import pickle
import socket
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from hillstep.errors import Crash
from hillstep.sandbox import Access, Child, Limits, confined, linux
from hillstep.sandbox.crashes import OverLimit
from hillstep.tasks import Bench
from hillstep.tasks.tables.features import Features, Subjects, check_finite, check_repeatable, read_features
from hillstep.tasks.tabular.rows import Rows
from hillstep.tasks.tabular.settings import DATE_KINDS, TEXT_KINDS
from hillstep.text import one_line

SAMPLE = 2000  # rows that are featurized a second and a third time
GROWTH = 100  # more features than one returned column can be encoded as
RULE = "A row's features must follow from that row and `train` alone: take statistics from `train`, and seed any chance"


class Featurizer:
    """The child starts with the first call. It ends with `close`, a crash, or this object."""

    def __init__(
        self, bench: Bench, kinds: Mapping[str, str], limits: Limits, private: Sequence[Path], max_features: int
    ) -> None:
        self.bench, self.kinds, self.limits, self.private, self.max_features = (
            bench,
            kinds,
            limits,
            private,
            max_features,
        )
        self._running: tuple[Child, socket.socket] | None = None
        self._stack = ExitStack()
        weakref.finalize(self, self._stack.close)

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
            running = self._running or self._start()
            meanwhile()
            reply = self._ask(*running, (rows.numbers, rows.texts, order < len(train), sample if checked else None))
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

    def close(self) -> None:
        self._running = None
        self._stack.close()

    def _start(self) -> tuple[Child, socket.socket]:
        ours, theirs = socket.socketpair()
        self._stack.enter_context(ours)
        arguments = {"idea": str(self.bench.idea), "channel": theirs.fileno(), "kinds": self.kinds}
        arguments |= {"max_features": self.max_features, "seconds": self.limits.seconds}
        with theirs:
            child = confined(
                "hillstep.tasks.tabular.child:main",
                arguments,
                log=self.bench.log,
                limits=replace(self.limits, seconds=float("inf")),  # it waits through every fit; `_ask` times its calls
                access=Access(read=[self.bench.idea], deny=self.private),
                pass_fds=[theirs.fileno()],
            )
            self._running = self._stack.enter_context(child), ours
        return self._running

    def _ask(self, child: Child, link: socket.socket, request: object) -> bytes:
        deadline = time.monotonic() + self.limits.seconds

        def receive(size: int) -> bytes:
            chunks = []
            while size:
                link.settimeout(max(deadline - time.monotonic(), 1e-6))
                chunks.append(link.recv(min(size, 1 << 20)))
                if not chunks[-1]:
                    raise ConnectionError
                size -= len(chunks[-1])
            return b"".join(chunks)

        try:
            with suppress(ConnectionError):
                link.settimeout(self.limits.seconds)
                link.sendall(pickle.dumps(request))
                return receive(int.from_bytes(receive(8)))
        except TimeoutError:
            raise OverLimit(f"the idea timed out after {self.limits.seconds:g} s. {self.limits.advice}") from None
        child.wait()  # the warden holds the other end too, so it has ended, and knows why
        raise Crash("the idea ended its process before it had returned a result")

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
