"""Starting git."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from hillstep.errors import UserError
from hillstep.text import printable

ELSEWHERE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # set when hillstep is itself called from a hook


class GitError(OSError):
    pass


def run(
    *arguments: str | Path,
    stdin: bytes = b"",
    env: Mapping[str, str] = {},
    may_say_no: bool = False,
    apart: bool = False,
) -> bytes:
    """`may_say_no` is for a question, to which status 1 is an answer.

    `apart` leaves out the user's git config and variables, and gives git a session of its own, in which it finishes
    its few milliseconds of work and frees its locks even if we are killed.
    """
    inherited = {key: value for key, value in os.environ.items() if key not in ELSEWHERE}
    if apart:
        inherited = {key: value for key, value in inherited.items() if key[:4] != "GIT_" or key == "GIT_EXEC_PATH"}
        inherited |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    try:
        done = subprocess.run(
            ["git", *arguments], input=stdin, capture_output=True, env=inherited | dict(env), start_new_session=apart
        )
    except FileNotFoundError:
        raise UserError("git is not installed, or not on the PATH. hillstep keeps every trial in it.") from None
    if done.returncode and not (may_say_no and done.returncode == 1):
        raise GitError(f"git failed: {printable(done.stderr.decode(errors='replace')).strip()}")
    return done.stdout
