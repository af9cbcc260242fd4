"""What a fresh agent is told, and the files that it finds beside the idea."""

import pydoc
import re
from dataclasses import dataclass
from functools import cache

from hillstep import workspace
from hillstep.loop import brief, idea
from hillstep.loop.idea import Files
from hillstep.loop.run import Run
from hillstep.text import printable

PROGRAM = "program.md"
# The sections of program.md that tell a researcher how to drive hillstep. Here hillstep drives.
_DRIVING = re.compile(r"## (Setting up a run|One iteration|After STOP)", re.IGNORECASE)
_CONTRACTS = re.compile(r"## What (`idea.py` defines|an idea)", re.IGNORECASE)
_COMMAND_TIP = re.compile(r"^(- `hillstep |In a clone of hillstep).*(\n  +\S.*)*\n?", re.MULTILINE)
_PYDOC = re.compile(r"`python -m pydoc (hillstep[\w.]*)`")
# What a refusal advises a person at a terminal to do.
_TERMINAL_ADVICE = re.compile(r', or pass -m "your hypothesis"|; `hillstep restore.*| `hillstep init.*', re.DOTALL)


@dataclass(frozen=True)
class Repair:
    """An idea that gets another turn."""

    files: Files
    problem: str
    count: int  # 1 for its first repair
    parent: int | None  # the trial that the idea was written from


def write(run: Run, repair: Repair | None, writing: int = 0) -> tuple[str, dict[str, bytes]]:
    """The prompt, and the files to read that it names, by their paths in the working directory."""
    program = _program(run)
    reading = {f"reference/{module}.txt": _manual(module) for module in _PYDOC.findall(program)}
    for trial in brief.near_misses(run.state):
        files = run.history.read(trial.idea.commit)
        reading |= {f"{brief.NEAR_MISS_FOLDER}/{trial.number}/{name}": content for name, content in files.items()}
    parts = [
        _PYDOC.sub(r"`reference/\1.txt`", program),
        brief.brief(run, driven=True, writing=writing),
        _task(run, repair),
    ]
    return printable("\n\n".join(parts)) + "\n", reading


def refusal(message: str) -> str:
    return _TERMINAL_ADVICE.sub("", message)


def _program(run: Run) -> str:
    """Read for each turn, so that the user can steer a run while it goes on."""
    path = run.root / PROGRAM if (run.root / PROGRAM).is_file() else workspace.template() / PROGRAM
    text = re.sub(r"<!--.*?-->", "", path.read_text("utf-8-sig", "replace"), flags=re.DOTALL)
    kept = []
    for section in re.split(r"^(?=##? )", text, flags=re.MULTILINE):
        if _CONTRACTS.match(section):  # each task has a paragraph, which starts with its name in bold
            other_task = rf"^\*\*(?!{re.escape(run.task.editable or type(run.task).__name__)}\.)\w+\.\*\*.*(\n.+)*"
            section = re.sub(other_task, "", section, flags=re.MULTILINE | re.IGNORECASE)
        if not section.startswith("## Steering"):
            section = _COMMAND_TIP.sub("", section)
        if "\n" in section.strip() and not _DRIVING.match(section):
            kept.append(section.strip())
    return re.sub(r"\n{3,}", "\n\n", "\n\n".join(kept) or text.strip())


@cache
def _manual(module: str) -> bytes:
    """An agent that may only edit cannot run pydoc itself."""
    try:
        return pydoc.plain(pydoc.render_doc(module)).encode()
    except ImportError:
        return f"There is no module {module}.".encode()


def _task(run: Run, repair: Repair | None) -> str:
    code, notes = run.editable.code, f"`{run.editable.prefix}idea.md`"
    if run.editable.in_tree:
        copy, place = "a scratch copy of the project, with no run in it", "It"
        how, read_back = run.task.contract, f"{notes} and {code} are"
    else:
        copy, place, code = "a scratch copy, with no data and no run in it", f"`{run.editable.prefix}`", f"`{code}`"
        how, read_back = "It may import installed packages, and further `.py` files beside it.", f"{place} is"
    if repair:
        job = (
            f"{place} holds an idea that needs mending. {repair.problem}\n\n"
            f"Mend {code} and {notes}, and keep the hypothesis if it can be saved."
        )
    else:
        job = (
            f"{place} holds the best idea so far. Read it, think of one new idea, and make two edits:\n\n"
            f"1. {notes}: a new `# title` and these four `##` sections: {', '.join(idea.SECTIONS)}. "
            f"The hypothesis goes under {idea.HYPOTHESIS}: the mechanism that you expect to matter, and why.\n"
            f"2. {code}: the code. {how}"
        )
    return (
        f"# Your turn\n\nYour working directory is {copy}. {job}\n\n"
        "Then stop: hillstep scores the idea after you exit. Run no `hillstep` or `git` command, and ask no question, "
        f"since no one is there to answer. Only {read_back} read back."
    )
