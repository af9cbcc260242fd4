"""The `agent` block, as hillstep reads it when it drives."""

import json
import math
import shlex
from dataclasses import dataclass
from typing import Any

from hillstep.errors import UserError


@dataclass(frozen=True)
class Supervision:
    """The limits that hold for every agent of a run."""

    turn_seconds: float = 900
    max_failures: int = 5  # failed turns in a row, after which an agent is left out
    repairs: int = 1  # further turns for an idea that was refused, or that crashed from a slip
    backoff_seconds: float = 15  # the first rest after an outage; each further one is twice as long
    max_wait_hours: float = 6  # how long an outage may last

    def __post_init__(self) -> None:
        for key, value in vars(self).items():
            check_amount(key, value, may_be_zero=key in ("repairs", "max_wait_hours"))


def check_amount(key: str, value: Any, may_be_zero: bool = True) -> None:
    if type(value) not in (int, float) or not 0 <= value < math.inf or not (value or may_be_zero):
        least = "0 or more" if may_be_zero else "more than 0"
        raise UserError(f"agent.{key} is {json.dumps(value)}. It must be a number, {least}.")


def words(key: str, value: Any) -> list[Any]:
    """A list as people write one. Groups inside it stay lists, and all else becomes text."""
    if isinstance(value, str):
        # A shell strips the quotes from [tool,'{prompt}'], and what is left reaches us as one text.
        listed = value.startswith("[") and value.endswith("]")
        lexer = shlex.shlex(value[1:-1] if listed else value, posix=True)
        lexer.whitespace_split, lexer.commenters, lexer.whitespace = True, "", "," if listed else lexer.whitespace
        try:
            return [word.strip() for word in lexer]
        except ValueError as error:
            raise UserError(f"agent.{key} cannot be read: {error}. Write it as a list in run_info.yaml.") from error
    if not isinstance(value, list):
        raise UserError(f"agent.{key} is {json.dumps(value)}. It must be a list, such as [my-tool, '{{prompt}}'].")
    return [words(key, word) if isinstance(word, list) else text(word) for word in value]


def text(value: Any) -> str:
    """What YAML has read as something else: a number, a truth value, or an unquoted {prompt}."""
    if isinstance(value, dict) and list(value.values()) == [None]:
        return f"{{{next(iter(value))}}}"
    return value if isinstance(value, str) else json.dumps(value)
