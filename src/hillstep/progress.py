"""Progress on stderr: a bar on a terminal, and a few plain lines in a log or an agent's shell."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from hillstep.text import count

SECONDS_BETWEEN_LINES = 30


def size(amount: float) -> str:
    """A number of bytes, for people."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if amount >= scale:
            return f"{amount / scale:,.1f} {unit}"
    return f"{amount:.0f} bytes"


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


@contextmanager
def progress(label: str, total: int | None = None, unit: str = "B") -> Iterator[Callable[[int], object]]:
    """Yields a function to call with each amount done: of bytes, or of whatever `unit` names."""
    if sys.stderr.isatty():
        from tqdm import tqdm

        with tqdm(desc=label, total=total, unit=unit, unit_scale=True) as bar:
            yield bar.update
        return

    done, last, spelt = 0, time.monotonic(), size if unit == "B" else partial(count, noun=unit)

    def advance(amount: int) -> None:
        nonlocal done, last
        done += amount
        if time.monotonic() - last >= SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            say(f"{label}: {spelt(done)}" + (f" of {spelt(total)}" if total else ""))

    say(f"{label} ({spelt(total)})" if total else label)
    yield advance
