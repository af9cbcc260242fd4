"""The scientific narrative. It lives in a file of its own, which rebuilding the report only reads."""

import re
from dataclasses import dataclass

from hillstep.loop.run import Run
from hillstep.report.markup import paragraphs, plain
from hillstep.text import count

FILE = "narrative.md"
SECTIONS = ("Introduction", "Results", "Conclusion")
_HEADING = re.compile(rf"^#+[ \t]*(?:\d\.[ \t]*)?({'|'.join(SECTIONS)})s?[ \t:#]*$", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class Narrative:
    sections: dict[str, str]
    since: str = ""  # what the run has done since the narrative was saved

    def blocks(self, section: str) -> list[str]:
        """A section as Markdown, marked as the agent's; nothing if there is none. A heading must follow it."""
        if not (text := paragraphs(self.sections.get(section, ""))):
            return []
        stale = f" It was written before {self.since}, so it may be out of date." if self.since else ""
        return [f"*Written by the agent, and not checked by hillstep.{stale}*", *(plain(p, len(p)) for p in text)]


def read(run: Run) -> Narrative:
    """No text is dropped: what precedes the first heading opens the Introduction, and other headings stay as text."""
    path = run.folder / FILE
    if not path.is_file():
        return Narrative({})
    head, *parts = _HEADING.split(path.read_text("utf-8-sig", errors="replace"))
    sections = dict.fromkeys(SECTIONS, "")
    for name, text in zip([SECTIONS[0], *parts[::2]], [head, *parts[1::2]], strict=True):
        sections[name.title()] += re.sub(r"(?m)^#+ +(.*)$", r"\n\1\n", text) + "\n\n"
    saved = path.stat().st_mtime
    later = sum(trial.finished > saved for trial in run.state.trials)
    since = [f"the last {count(later, 'trial') if later > 1 else 'trial'}"] if later else []
    since += ["the latest test result"] if any(test.time > saved for test in run.state.tests) else []
    return Narrative(sections, " and ".join(since))
