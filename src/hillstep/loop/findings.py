"""What a trial's measurements say beyond its score, for the brief and for `show`."""

from typing import Any

from hillstep.loop.run import Run
from hillstep.loop.state import Trial


def for_brief(run: Run, entries: int) -> dict[str, list[str]]:
    """Lines by heading. The brief lowers `entries` from 12 until it fits."""
    return {}


def for_show(run: Run, trial: Trial) -> tuple[dict[str, Any] | None, str]:
    """As data, and as text."""
    return None, ""
