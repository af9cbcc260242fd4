"""The numbers that a command printed, as `NAME: number` lines or in JSON objects."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from hillstep.errors import Crash, suggest
from hillstep.text import one_line

MAX_PARTS = 60
NAME = re.compile(r"\w[\w .@%/()+-]{0,79}")
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")


def score(output: str, metric: str, subject: str) -> tuple[float, dict[str, float]]:
    """The one value of `metric`, and the other numbers. Of those, one that is printed twice has its last value."""
    values = list(_values(output))
    parts = {
        name: value
        for name, value in values
        if name != metric and isinstance(value, float) and math.isfinite(value) and NAME.fullmatch(name)
    }
    found = [value for name, value in values if name == metric]
    if not found:
        hint = f" {suggest(metric, parts)}" if parts else ""
        raise Crash(f"{subject} printed no `{metric}: NUMBER` on standard output, nor JSON with that key.{hint}")
    if found[1:]:
        raise Crash(f"{subject} printed {metric} {len(found)} times, so the score is in doubt. It must print it once")
    if not (isinstance(found[0], float) and math.isfinite(found[0])):
        raise Crash(f"{subject} printed {metric} as {one_line(json.dumps(found[0]), 60)}, which is no finite number")
    return found[0], dict(list(parts.items())[-MAX_PARTS:])


def _values(output: str) -> Iterator[tuple[str, Any]]:
    block: list[str] = []  # an indented object, from its opening brace on
    for line in output.splitlines():
        block = [line] if line.startswith("{") else block
        if block and not line.startswith("{"):
            block.append(line)
        if block and line.startswith(("{", "}")) and line.rstrip().endswith("}"):
            with suppress(ValueError, RecursionError):  # pairs, since a dict would hide a key that is there twice
                yield from _flat(json.loads("".join(block), object_pairs_hook=tuple, parse_int=float))
            block = []
        name, colon, text = (word.strip() for word in line.partition(":"))
        if colon and NAME.fullmatch(name):
            yield name, float(text) if _NUMBER.fullmatch(text) else text


def _flat(pairs: tuple[tuple[str, Any], ...], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in pairs:
        if isinstance(value, tuple):
            yield from _flat(value, "" if prefix + key == "parts" else f"{prefix}{key}.")
        else:
            yield prefix + key, value
