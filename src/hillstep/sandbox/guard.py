"""The portable guard: an audit hook that sees what Python itself opens, changes and connects to.

It catches honest mistakes on any system and names the cause. It does not see what compiled code or another
program does, and an idea that means to can get past it: only Landlock stops those.
"""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from hillstep.sandbox.crashes import Cheat

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# Audit event -> for each path that it changes, the positions of the path and of the folder that it is relative to.
_CHANGES: dict[str, list[tuple[int, int | None]]] = {
    "os.chmod": [(0, 2)],
    "os.link": [(0, 2), (1, 3)],
    "os.mkdir": [(0, 2)],
    "os.remove": [(0, 1)],
    "os.rename": [(0, 2), (1, 3)],
    "os.rmdir": [(0, 1)],
    "os.symlink": [(1, 2)],
    "os.truncate": [(0, None)],
    "shutil.rmtree": [(0, 1)],
}


def install(
    read: Sequence[Path], write: Sequence[Path], deny: Sequence[Path], fail: Callable[[Cheat], NoReturn]
) -> None:
    """`fail` ends the process, so that an idea cannot catch the error and carry on."""
    rules = {f"{path}/": kind for kind, paths in (("read", read), ("write", write), ("deny", deny)) for path in paths}
    innermost_first = sorted(rules, key=len, reverse=True)
    packages = tuple(f"{Path(entry).resolve()}/" for entry in sys.path)

    def check(target: Any, writing: bool) -> None:
        if isinstance(target, int):
            return
        path = os.path.realpath(os.fsdecode(target))
        kind = next((rules[root] for root in innermost_first if f"{path}/".startswith(root)), None)
        if writing and kind != "write":
            raise PermissionError(f"an idea may write only in its working directory, not to {path}")
        if kind == "deny" and os.path.isfile(path):  # noqa: PTH113 (pathlib is too slow for every open)
            if path.startswith(packages) and path.endswith((".py", ".pyc")):  # the import system, looking around
                raise PermissionError(f"an idea cannot import {path}: put that code in the idea's folder")
            fail(Cheat(f"the idea opened {path}. Ideas may not read the data or the workspace, which hold the labels"))

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            check(arguments[0], bool(arguments[2] & _WRITING))
        elif event in _CHANGES:
            for path, folder in _CHANGES[event]:
                relative_to_handle = folder is not None and arguments[folder] not in (None, -1)
                if not relative_to_handle and not (event == "os.mkdir" and os.path.isdir(arguments[0])):  # noqa: PTH112
                    check(arguments[path], writing=True)
        elif event == "socket.getaddrinfo" or (
            event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple)
        ):
            raise PermissionError("an idea may not use the network")

    sys.addaudithook(hook)
