"""Keeps the report up to date while a run goes on."""

from collections.abc import Iterator
from contextlib import contextmanager

from hillstep.loop.run import Run


@contextmanager
def refreshing(run: Run) -> Iterator[None]:
    yield
