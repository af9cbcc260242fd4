"""Runs a user's line of shell, confined to a copy of the workspace, and returns what it printed."""

import os
import re
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from hillstep.errors import Crash
from hillstep.sandbox import Access, Limits, Usage, confined, reach, scratch_folder
from hillstep.sandbox.log import CappedLog
from hillstep.settings import Reach
from hillstep.text import one_line

SECONDS = 600
READ_BYTES = 1 << 20  # of the start of standard output, and as much of its end
_SITE = Path(__file__).with_name("imports")  # holds a sitecustomize.py
# A failed test as pytest, unittest, go and cargo name it, or the last line of a Python traceback.
_CAUSE = re.compile(r"(FAILED|FAIL:|--- FAIL:) \S.*|test \S+ \.\.\. FAILED|[\w.]*(Error|Exception)(: .*)?")


@dataclass(frozen=True)
class Imports:
    """What Python must import from the copy, even where the project is installed."""

    modules: Mapping[str, str] = field(default_factory=dict)  # each name, and its file or folder in the copy
    projects: Sequence[str] = ()  # the distributions that those belong to


@dataclass(frozen=True)
class Line:
    text: str
    subject: str  # what a failure's text calls it
    seed: int
    reach: Reach = field(default_factory=Reach)
    imports: Imports = field(default_factory=Imports)


def run(
    line: Line, copy: Path, root: Path, log: Path, config: Mapping[str, Any], deny: Sequence[Path] = ()
) -> tuple[str, Usage]:
    """The line may write to `copy`, and sees nothing of `root` but what is linked. Raises `Crash` if it fails."""
    settings = config["autoresearch"]
    limits = Limits(settings["trial_seconds"] or SECONDS, settings["memory_gb"], subject=line.subject, trace=False)
    linked, write = reach.linked(line.reach, root), reach.paths(line.reach.write, root)
    for path in write:
        if not path.exists():
            path.mkdir(parents=True)
    for path in sorted(linked):
        if not os.path.lexists(link := copy / path.relative_to(root)) and link.resolve().is_relative_to(copy):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)
    tools, env = reach.toolchains(root, copy)
    # Not in `access.env`: under this PYTHONPATH, the warden would import the idea's files before it is confined.
    env |= {name: reach.in_copy(value, root, copy) for name, value in reach.variables(line.reach).items()}
    env |= {"HILLSTEP_SEED": str(line.seed), "PWD": str(copy)}
    env["PYTHONPATH"] = os.pathsep.join(filter(None, (str(_SITE), env["PYTHONPATH"])))
    with scratch_folder() as folder:
        env["HILLSTEP_IMPORTS"] = str(_write_plan(folder / "imports.tsv", line.imports, root, copy, linked))
        read = [folder, *tools, *linked, *reach.paths(line.reach.read, root)]
        access = Access(read, [copy, *write], [root, *deny], network=line.reach.network, own_shared_memory=True)
        return _run({"line": reach.in_copy(line.text, root, copy), "folder": copy, "env": env}, log, limits, access)


def _write_plan(path: Path, imports: Imports, root: Path, copy: Path, linked: Sequence[Path]) -> Path:
    """For imports/sitecustomize.py, which reads it without the cost of importing json."""
    rows: list[tuple[object, ...]] = [("workspace", root, copy), *(("linked", each) for each in linked)]
    rows += [("project", name) for name in imports.projects]
    rows += [("module", name, place) for name, place in imports.modules.items()]
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows), "utf-8", "surrogateescape")
    return path


def _run(arguments: dict[str, Any], log: Path, limits: Limits, access: Access) -> tuple[str, Usage]:
    ours, theirs = os.pipe()
    arguments = arguments | {"stdout": theirs}
    start = log.stat().st_size if log.exists() else 0
    with (
        os.fdopen(ours, "rb", buffering=0) as pipe,
        confined(f"{__name__}:become", arguments, log=log, limits=limits, access=access, pass_fds=[theirs]) as child,
    ):
        os.close(theirs)
        output = _read(pipe.fileno(), log)
        try:
            return output, child.wait()
        except Crash as crash:
            raise (Crash(f"{crash}{_last_words(log, start)}") if type(crash) is Crash else crash) from None


def become(line: str, folder: str, env: dict[str, str], stdout: int) -> NoReturn:
    """In the confined child."""
    os.dup2(stdout, 1)
    os.close(stdout)
    os.chdir(folder)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and that would be inherited
        signal.signal(number, signal.SIG_DFL)
    os.execve("/bin/sh", ["sh", "-c", line], os.environ | env)


def _read(pipe: int, log: Path) -> str:
    head, tail, cut = bytearray(), bytearray(), False
    with log.open("ab", buffering=0) as file:
        capped = CappedLog(file, READ_BYTES)
        while chunk := os.read(pipe, 1 << 16):
            capped.write(chunk)
            (head if len(head) < READ_BYTES else tail).extend(chunk)
            cut |= len(tail) > READ_BYTES
            del tail[:-READ_BYTES]
        capped.finish()
    if cut:  # half a line could hold half a number
        head, tail = head[: max(map(head.rfind, b"\r\n")) + 1], bytearray(b"".join(tail.splitlines(True)[1:]))
    return (head + tail).decode(errors="replace")


def _last_words(log: Path, start: int) -> str:
    """A wrapper's own error and a test runner's totals come last, and say less than the first cause."""
    said = log.read_bytes()[start:][-8000:].decode(errors="replace").strip()
    lines = said.splitlines()
    causes = [*filter(_CAUSE.fullmatch, lines), *lines[-1:]]
    words = f", after `{one_line(causes[0], 160)}`" if causes else ""
    if "permission denied" in said.lower():
        words += ". It is confined to its copy of the tree and $TMPDIR; `read`, `write` and `network` allow more"
    return words
