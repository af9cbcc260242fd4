"""A confined child that answers one request after another, with a time limit on each."""

import pickle
import socket
import time
import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from hillstep.errors import Crash
from hillstep.sandbox import Access, Child, Limits, confined
from hillstep.sandbox.channel import Channel
from hillstep.sandbox.crashes import OverLimit

T = TypeVar("T")


class Connection:
    """The child starts with the first request. It ends with `close`, a crash, or this object."""

    def __init__(self, entry: str, arguments: Mapping[str, Any], log: Path, limits: Limits, access: Access) -> None:
        self.entry, self.arguments, self.log, self.limits, self.access = entry, arguments, log, limits, access
        self._running: tuple[Child, Channel] | None = None
        self._stack = ExitStack()
        weakref.finalize(self, self._stack.close)

    def start(self) -> tuple[Child, Channel]:
        """May be called early, so that the child's imports overlap with the caller's."""
        if self._running is None:
            ours, theirs = socket.socketpair()
            self._stack.enter_context(ours)
            with theirs:
                process = confined(
                    self.entry,
                    {**self.arguments, "seconds": self.limits.seconds, "descriptor": theirs.fileno()},
                    log=self.log,
                    limits=replace(self.limits, seconds=float("inf")),  # it waits between requests; each is timed
                    access=self.access,
                    pass_fds=[theirs.fileno()],
                )
                self._running = self._stack.enter_context(process), Channel(ours)
            self._stack.callback(_hang_up, ours)
        return self._running

    def close(self) -> None:
        self._running = None
        self._stack.close()

    def ask(self, exchange: Callable[[Channel], T], meanwhile: Callable[[], object] = lambda: None) -> T:
        try:
            process, channel = self.start()
            channel.deadline = time.monotonic() + self.limits.seconds
            with ThreadPoolExecutor(1) as pool, suppress(EOFError, ConnectionError):
                pool.submit(meanwhile)
                return exchange(channel)
            _hang_up(channel.connection)
            process.wait()  # the warden knows why it ended
            raise Crash("the idea ended its process before it had returned a result")
        except TimeoutError:
            self.close()
            raise OverLimit(f"the idea timed out after {self.limits.seconds:g} s. {self.limits.advice}") from None
        except BaseException:
            self.close()
            raise


def send_bytes(channel: Channel, content: bytes) -> None:
    channel.send(size=len(content))
    channel.send_array(np.frombuffer(content, "u1"))


def receive_request(channel: Channel) -> Any:
    """For the child. Nothing that it sends back is ever unpickled by hillstep."""
    return pickle.loads(channel.receive_array((channel.receive()["size"],), "u1").data)


def _hang_up(link: socket.socket) -> None:
    """Closing is not enough where the caller has forked since, as a notebook with a process pool has."""
    with suppress(OSError):
        link.shutdown(socket.SHUT_WR)
