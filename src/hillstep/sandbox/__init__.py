"""Runs an idea's code in a child with a deadline, a memory cap and a narrow view of the machine.

    caller ── warden ── child (confined) ── whatever the idea starts

The warden enforces the limits and ends the whole family, also when the caller dies. The child returns data
through files in its scratch folder: nothing that it says about itself is trusted.
"""

import json
import os
import selectors
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Any

from hillstep.errors import Crash
from hillstep.sandbox import crashes

FAILURE_FILE = ".failure"  # in the scratch folder: the ground on which the child gave up, then the reason
_INHERITED = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "LD_LIBRARY_PATH", "PYTHONPATH", "CC", "CXX")
_INHERITED_PREFIXES = ("OMP_", "OPENBLAS_", "MKL_", "LOKY_", "CUDA_VISIBLE_DEVICES")


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory_gb: float | None = None  # None is half of the machine's
    advice: str = "Make it faster, or raise autoresearch.trial_seconds."
    subject: str = "the idea"  # what a failure's text calls the child
    trace: bool = True  # at the deadline, SIGUSR1 has the child log where it is. Other programs give it other meanings
    log_bytes: int = 1 << 20  # of the start of the output. Its end is kept too


@dataclass(frozen=True)
class Access:
    """What the child may reach besides its scratch folder, the system's files and the installed packages.

    Where one path lies inside another, the inner one decides. The child resolves links, so `/proc/self` is its own.
    """

    read: Sequence[Path] = ()
    write: Sequence[Path] = ()
    deny: Sequence[Path] = ()  # labels and held-out data: opening one is a crash
    env: Mapping[str, str] = field(default_factory=dict)
    network: bool = False  # for a program that the entry point turns into: Python's own guard still refuses
    own_shared_memory: bool = False  # so that nothing left in /dev/shm reaches a later child


@dataclass(frozen=True)
class Usage:
    seconds: float
    confinement: str  # "landlock" or "portable"


@dataclass(frozen=True)
class Child:
    scratch: Path
    warden: subprocess.Popen[bytes]

    def running(self) -> bool:
        return self.warden.poll() is None

    def wait(self) -> Usage:
        """Waits for the whole family to end. Raises `Crash`, with the cause, unless the entry point returned."""
        assert self.warden.stdout
        report = self.warden.stdout.read()
        self.warden.wait()
        if not report:
            raise Crash("the process that watches the idea was killed")
        ending = json.loads(report)
        if ending["failure"]:
            ground, reason = ending["failure"]
            raise crashes.KINDS[ground](reason)
        return Usage(**ending["usage"])

    def output(self, name: str) -> Path:
        """A file that the child left. A link could point at labels, so only a plain file counts."""
        path = self.scratch / name
        if path.is_symlink() or not path.is_file():
            raise Crash("the idea ended its process before it had returned a result")
        return path


@contextmanager
def confined(
    entry: str, arguments: Mapping[str, Any], *, log: Path, limits: Limits, access: Access, pass_fds: Sequence[int] = ()
) -> Iterator[Child]:
    """Starts `module:function` with JSON `arguments` as keywords, in a fresh scratch folder as its working directory.

    The caller is free to work while the child runs. Leaving the block ends the child and deletes the folder.
    """
    with scratch_folder() as scratch:
        order = {
            "entry": entry,
            "arguments": arguments,
            "read": [path.absolute() for path in access.read],
            "write": [path.absolute() for path in (scratch, *access.write)],
            "deny": [path.absolute() for path in access.deny],
            "network": access.network,
            "own_shared_memory": access.own_shared_memory,
        }
        with _watched(order, scratch, log, limits, _environment(scratch) | dict(access.env), pass_fds) as child:
            yield child


def supervise(
    command: Sequence[str], scratch: Path, *, log: Path, limits: Limits, env: Mapping[str, str], stop: Event
) -> None:
    """Runs a program that the user trusts, such as a coding agent, under the limits but not confined.

    `command` starts with an absolute path. A failure raises `Crash`, and deletes `scratch`, the working directory.
    Another thread ends the program by setting `stop`.
    """
    with (
        _watched({"command": list(command), "env": dict(env)}, scratch, log, limits, os.environ) as child,
        selectors.DefaultSelector() as reported,
    ):
        assert child.warden.stdout
        reported.register(child.warden.stdout, selectors.EVENT_READ)
        while not reported.select(0.2):
            if stop.is_set():
                raise Crash("cancelled")
        child.wait()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="hillstep-", ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()


@contextmanager
def _watched(
    order: dict[str, Any], scratch: Path, log: Path, limits: Limits, env: Mapping[str, str], fds: Sequence[int] = ()
) -> Iterator[Child]:
    log.parent.mkdir(parents=True, exist_ok=True)
    order = order | {"log": log.absolute(), "limits": vars(limits)}
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "hillstep.sandbox.warden"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=scratch,
        env=env,
        pass_fds=fds,
        start_new_session=True,
    ) as warden:
        assert warden.stdin
        try:
            warden.stdin.write(json.dumps(order, default=str).encode() + b"\n")
            warden.stdin.flush()
            yield Child(scratch, warden)
        finally:
            warden.stdin.close()  # the warden's sign to end the family
            warden.wait()
            with suppress(ProcessLookupError, PermissionError):  # in case the warden itself was killed
                os.killpg(warden.pid, signal.SIGKILL)


def _environment(scratch: Path) -> dict[str, str]:
    """An allow-list, so that no key or token reaches an idea."""
    inherited = {k: v for k, v in os.environ.items() if k in _INHERITED or k.startswith(_INHERITED_PREFIXES)}
    return inherited | {
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONUNBUFFERED": "1",
        "PYTHONUTF8": "1",
    }
