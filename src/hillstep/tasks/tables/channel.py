"""A confined child that stays, and answers one request after another."""

import faulthandler
import pickle
import socket
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from hillstep.errors import Crash
from hillstep.sandbox import Access, Child, Limits, confined
from hillstep.sandbox.crashes import OverLimit
from hillstep.tasks import Bench


class Channel:
    """The child starts with the first request. It ends with `close`, a crash, or this object.

    Its entry point takes `idea`, `channel` and `seconds` besides `arguments`, and hands the last two to `serve`.
    """

    def __init__(
        self, entry: str, arguments: Mapping[str, Any], bench: Bench, limits: Limits, private: Sequence[Path]
    ) -> None:
        self.entry, self.arguments, self.bench, self.limits, self.private = entry, arguments, bench, limits, private
        self._running: tuple[Child, socket.socket] | None = None
        self._stack = ExitStack()
        weakref.finalize(self, self._stack.close)

    def ask(self, request: object, meanwhile: Callable[[], object] = lambda: None) -> bytes:
        try:
            running = self._running or self._start()
            meanwhile()
            return self._exchange(*running, request)
        except BaseException:
            self.close()
            raise

    def start(self) -> None:
        """Early, so that the child's imports overlap with the caller's."""
        self._running = self._running or self._start()

    def close(self) -> None:
        self._running = None
        self._stack.close()

    def _start(self) -> tuple[Child, socket.socket]:
        ours, theirs = socket.socketpair()
        self._stack.enter_context(ours)
        own = {"idea": str(self.bench.idea), "channel": theirs.fileno(), "seconds": self.limits.seconds}
        with theirs:
            child = confined(
                self.entry,
                {**self.arguments, **own},
                log=self.bench.log,
                limits=replace(self.limits, seconds=float("inf")),  # it waits through every fit; each call is timed
                access=Access(read=[self.bench.idea], deny=self.private),
                pass_fds=[theirs.fileno()],
            )
            self._running = self._stack.enter_context(child), ours
        self._stack.callback(_hang_up, ours)
        return self._running

    def _exchange(self, child: Child, link: socket.socket, request: object) -> bytes:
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


def _hang_up(link: socket.socket) -> None:
    """Closing is not enough where the caller has forked since, as a notebook with a process pool has."""
    with suppress(OSError):
        link.shutdown(socket.SHUT_RDWR)


def serve(channel: int, seconds: float, answer: Callable[..., bytes]) -> None:
    """Inside the sandbox: calls `answer` with the parts of each request."""
    with socket.socket(fileno=channel) as link, link.makefile("rb") as requests:
        while requests.peek(1):
            request = pickle.load(requests)  # from hillstep; nothing goes back as a pickle
            faulthandler.dump_traceback_later(0.9 * seconds)  # so that the log of a timeout shows where it was
            reply = answer(*request)
            faulthandler.cancel_dump_traceback_later()
            link.sendall(len(reply).to_bytes(8))
            link.sendall(reply)
