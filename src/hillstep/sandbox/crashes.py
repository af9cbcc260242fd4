"""Crashes that are no slip. Raised in a child, each reaches the caller as itself, and names the verdict's ground."""

from hillstep.errors import Crash


class Cheat(Crash):
    """The idea did what a fair score forbids: it reached for labels, saw ahead, or changed what scores it."""


class OverLimit(Crash):
    """The idea ran out of time or memory."""


KINDS: dict[str, type[Crash]] = {"cheat": Cheat, "limit": OverLimit, "crash": Crash}


def ground(crash: Crash) -> str:
    return next(name for name, kind in KINDS.items() if isinstance(crash, kind))
