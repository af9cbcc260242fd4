"""Keeps text from outside (a title, a formula, an idea's output) from becoming anything but text."""

import math
import re
import unicodedata
from collections.abc import Collection

IDEA_OUTPUT = "idea output> "  # before what an idea wrote, so that it cannot pass for hillstep's own words
_INVISIBLE = {"Cc", "Cf", "Cs", "Zl", "Zp"}
_SIGNED = re.compile(r"[-+][.,]?[0-9][0-9.,' ]*(?:[eE][-+]?[0-9]+)?%?|-")


def printable(text: str) -> str:
    """Without terminal escapes or other invisible controls. Line breaks and tabs stay."""
    if text.isprintable():
        return text
    return "".join(" " if c not in "\n\t" and unicodedata.category(c) in _INVISIBLE else c for c in text)


def one_line(text: str, limit: int = 1000) -> str:
    """Printable, on one line, and at most `limit` characters."""
    text = " ".join(printable(text[: 10 * limit]).split())
    return text if len(text) <= limit else text[: limit - 1] + "…"


def inert(text: str) -> str:
    """Text that a spreadsheet will not run as a formula. A number stays as it is."""
    if not text.startswith(("=", "+", "-", "@", "\t", "\r")) or _SIGNED.fullmatch(text):
        return text
    return f"'{one_line(text)}"


def cell(text: str) -> str:
    return inert(one_line(text))


def number(value: float | None, spread: float = 0.0, digits: int = 6) -> str:
    """With further digits where values differ by a `spread` that is far less than their size, as timestamps do."""
    if value is None:
        return ""
    if 0 < spread < abs(value) < math.inf:
        digits = min(max(digits, 4 + int(math.log10(abs(value) / spread))), 17)
    return f"{value:.{digits}g}"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def as_code(names: Collection[str]) -> str:
    return listed([f"`{one_line(name, 80).replace('`', '')}`" for name in names])
