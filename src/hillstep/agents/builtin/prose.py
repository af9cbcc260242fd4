"""What every search writes alike, in idea.md and in idea.py."""

import json
import textwrap
from collections.abc import Collection, Sequence

from hillstep.loop.idea import SECTIONS, Notes
from hillstep.loop.state import Trial
from hillstep.text import count, number, one_line

WIDTH = 120


def laid_out(title: str, sections: Sequence[list[str]]) -> Notes:
    """From the paragraphs of each section."""
    texts = ("\n\n".join(map(_filled, paragraphs)) for paragraphs in sections)
    return Notes(title, dict(zip(SECTIONS, texts, strict=True)))


def knowledge(description: str, score: str, best: Trial, size: int, since: Sequence[Trial]) -> list[str]:
    """`since` holds the changes to the best that this search has tried."""
    text = f"The best so far is trial {best.number}: {score} {number(best.score)} with {count(size, 'column')}."
    if not since:
        return [one_line(description), text]
    text += f" This search has tried {count(len(since), 'change')} to it without a keep. The latest:"
    latest = (f"- Trial {t.number}, {t.idea.title}: {one_line(t.verdict.reason, 200)}." for t in since[-3:])
    return [one_line(description), text, "\n".join(latest)]


def pruning_title(best: Trial, size: int) -> str:
    return f"Prune trial {best.number} to {count(size, 'column')}"


def quoted(name: str) -> str:
    return json.dumps(name) if name.isascii() else repr(name)


def as_code(names: Collection[str]) -> str:
    return listed([f"`{one_line(name, 80).replace('`', '')}`" for name in names])


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _filled(paragraph: str) -> str:
    lines = (
        textwrap.fill(line, WIDTH, subsequent_indent="  " * line.startswith("- "), break_on_hyphens=False)
        for line in paragraph.splitlines()
    )
    return "\n".join(lines)
