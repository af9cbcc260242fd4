"""Pieces of Markdown in which text from outside stays text, in this report's page and in any other viewer."""

import re
from collections.abc import Iterable, Mapping, Sequence

from hillstep.text import one_line, printable

FIGURES = "figures"  # their folder, beside the report
# Okabe and Ito's colours, which colour-blind readers can tell apart. The page swaps each for its theme's.
COLOURS = {
    "paper": "#ffffff",
    "ink": "#1d232a",
    "grey": "#8a939c",
    "rule": "#c3cad1",
    "faint": "#e8ebee",
    "blue": "#0072b2",
    "orange": "#e69f00",
    "red": "#d55e00",
    "green": "#009e73",
    "purple": "#cc79a7",
}
_ACTIVE = re.compile(
    r"[\\`*\[\]<>&|~$#]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # inside a word, as in cv_mae, an underscore is plain
    r"|^[-+](?![\d.])"  # a list or a rule
    r"|:(?=//)|(?<=www)\."  # what some viewers would turn into a link
)
_NUMBERED = re.compile(r"^(\d+)(?=[.)](?: |$))")
_BREAK = re.compile(r"\n\s*\n|\n(?=[ \t]*(?:[-+*]|\d+[.)]) )")


def plain(text: object, limit: int = 2000) -> str:
    """One line that reads as it was written, wherever it is put."""
    return _NUMBERED.sub(r"\1\\", _ACTIVE.sub(r"\\\g<0>", one_line(str(text), limit)))


def sentence(text: str) -> str:
    """A remark as plain text, closed with a full stop."""
    return plain(text if text.endswith((".", "!", "?", "…")) else f"{text}.")


def paragraphs(text: str) -> list[str]:
    """Whole, and each on one line. Each item of a list is a paragraph. They are not escaped."""
    return [line for part in _BREAK.split(text) if (line := one_line(part, len(part) + 1))]


def quote(text: str) -> str:
    """Someone else's paragraphs, as a block quote."""
    return "\n>\n".join(f"> {plain(paragraph, len(paragraph))}" for paragraph in paragraphs(text))


def verbatim(text: str, language: str = "text") -> str:
    """A block that keeps its lines and spaces, inside a fence longer than any in the text."""
    text = printable(text).strip("\n")
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[int] = ()) -> str:
    """Every cell is taken as plain text. The columns in `right` hold numbers."""
    lines = [f"| {' | '.join('' if cell is None else plain(cell) for cell in row)} |" for row in (header, *rows)]
    rule = "".join("|--:" if column in right else "|---" for column in range(len(header))) + "|"
    return "\n".join([lines[0], rule, *lines[1:]])


def bullets(items: Iterable[str]) -> str:
    """The items are Markdown already."""
    return "\n".join(f"- {item}" for item in items)


def pictures(described: Mapping[str, str], caption: str) -> str:
    """Figures by file name, each with a line that stands in for it, above a caption that is Markdown already."""
    return " ".join(f"![{plain(line)}]({FIGURES}/{name})" for name, line in described.items()) + f"\n\n{caption}"
