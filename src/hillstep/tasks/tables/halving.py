"""Tells the new rows on which an idea raises from the rest, so that one row cannot stop a prediction unnamed."""

import json
import time
from collections.abc import Callable

from hillstep.errors import Crash
from hillstep.sandbox.child import describe
from hillstep.text import one_line

SECONDS = 30


def failures(attempt: Callable[[int, int], object], rows: int) -> bytes:
    """Inside the sandbox: tries ranges of the rows, and gives a line of JSON with each row that fails alone."""
    failed, pending, deadline = [], [(0, rows)], None
    while pending:
        start, stop = pending.pop()
        try:
            attempt(start, stop)
        except Exception as error:
            deadline = deadline or time.monotonic() + SECONDS
            if stop - start == 1:
                failed.append((start, describe(error)))
                if time.monotonic() > deadline:
                    raise Crash(f"it fails on too many rows to list, with {describe(error)}") from None
            else:
                pending += [((start + stop) // 2, stop), (start, (start + stop) // 2)]
    return json.dumps(failed).encode()


def causes(line: bytes, rows: int) -> dict[int, str]:
    """Outside it: by row, from that line."""
    try:
        return {range(rows)[row]: f"it raised {one_line(why)}" for row, why in json.loads(line)}
    except (ValueError, TypeError, IndexError) as error:
        raise Crash(f"the idea's result is not a list of rows: {error}") from error
