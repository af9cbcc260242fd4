"""The two ways in which work can go wrong without hillstep being at fault."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A mistake of the user's or the researcher's. It spends no iteration, and its text gives the cause and the fix."""


class Crash(Exception):
    """An idea that could not be scored. It becomes the trial's verdict, with this text as the reason."""


def suggest(word: str, valid: Iterable[str]) -> str:
    """A sentence that points from a misspelt word to the nearest valid one, or lists them."""
    names = {name.lower(): name for name in valid}
    if close := get_close_matches(word.lower(), names, n=1):
        return f"Did you mean '{names[close[0]]}'?"
    listed = ", ".join(list(names.values())[:20])
    return f"Choose from: {listed}{', ...' if len(names) > 20 else '.'}"


def as_typed(names: Iterable[str]) -> str:
    """A list that can be pasted into run_info.yaml or an override. Python's own would double each backslash."""
    return "[" + ", ".join(f'"{name}"' if "'" in name else f"'{name}'" for name in dict.fromkeys(names)) + "]"
