"""The process between a caller and its child: it keeps the limits, caps the log and leaves nothing running.

Its order is one line on standard input, whose closing ends the child. Its report is one object on standard output.
"""

from __future__ import annotations

import json
import os
import select
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hillstep.errors import Crash
from hillstep.files import remove
from hillstep.sandbox import FAILURE_FILE, Limits, child, crashes, linux
from hillstep.sandbox.crashes import OverLimit
from hillstep.sandbox.log import CappedLog

if TYPE_CHECKING:
    import psutil

POLL_SECONDS = 0.05


class Family:
    """Every process below the warden, also those that left its process group."""

    def __init__(self) -> None:
        import psutil  # after the fork: on macOS it loads frameworks that do not survive one

        self.gone = psutil.Error
        self.warden = psutil.Process()
        self.members: set[psutil.Process] = set()
        self.machine_bytes = psutil.virtual_memory().total

    def census(self) -> set[psutil.Process]:
        self.members = {p for p in self.members if p.is_running()} | set(self.warden.children(recursive=True))
        return self.members

    def memory(self) -> int:
        """Resident bytes. Pages that are mapped from files, such as libraries and token arrays, do not count."""
        total = 0
        for process in self.census():
            with suppress(self.gone):
                info = process.memory_info()
                total += info.rss - getattr(info, "shared", 0)
        return total

    def end(self) -> None:
        for _ in range(200):  # a process may fork between the census and the kill
            if not self.census():
                return
            for process in self.members:
                with suppress(self.gone):
                    process.kill()
            time.sleep(0.005)
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass


def watch(pid: int, output: int, log: CappedLog, family: Family, limits: Limits) -> Crash | None:
    """Waits for the child to end or to pass a limit. Returns the failure, if any."""
    cap = limits.memory_gb * 2**30 if limits.memory_gb else family.machine_bytes / 2
    deadline = time.monotonic() + limits.seconds
    sources, next_census = [sys.stdin.fileno(), output], 0.0
    while True:
        ready = select.select(sources, [], [], POLL_SECONDS if output in sources else 0.002)[0]
        if sys.stdin.fileno() in ready:
            return Crash("cancelled")
        if output in ready:
            chunk = os.read(output, 1 << 16)
            log.write(chunk)
            if not chunk:
                sources.remove(output)
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            return explain(os.waitstatus_to_exitcode(status), limits.subject)
        now = time.monotonic()
        if now > deadline:
            if limits.trace:
                os.kill(pid, signal.SIGUSR1)
                time.sleep(POLL_SECONDS)
            return OverLimit(f"{limits.subject} timed out after {limits.seconds:g} s. {limits.advice}")
        if now > next_census:
            next_census = now + POLL_SECONDS
            if family.memory() > cap:
                used = f"used more than {cap / 2**30:.3g} GB of memory (autoresearch.memory_gb)"
                return OverLimit(f"{limits.subject} {used}")


def explain(code: int, subject: str) -> Crash | None:
    note = Path(FAILURE_FILE)
    if note.is_file() and not note.is_symlink():
        with note.open(errors="replace") as file:
            ground, _, reason = file.read(1000).partition("\n")
        return crashes.KINDS.get(ground, Crash)(reason or f"{subject} failed")
    if code < 0:
        died = f"{subject}'s process died of signal {-code} ({signal.strsignal(-code)})"
        return OverLimit(f"{died}; the machine may have run out of memory") if code == -signal.SIGKILL else Crash(died)
    return Crash(f"{subject}'s process exited with status {code}") if code else None


def main() -> None:
    order: dict[str, Any] = json.loads(sys.stdin.buffer.readline())
    started, scratch = time.monotonic(), Path.cwd()
    linux.adopt_orphans()
    output, child_output = os.pipe()
    pid = os.fork()
    if not pid:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(child_output, 1)
        os.dup2(child_output, 2)
        os.close(output)
        os.close(child_output)
        (child.become if "command" in order else child.run)(order)
    os.close(child_output)
    family = Family()
    try:
        with Path(order["log"]).open("ab", buffering=0) as file:
            limits = Limits(**order["limits"])
            log = CappedLog(file, limits.log_bytes)
            failure = watch(pid, output, log, family, limits)
            family.end()
            while select.select([output], [], [], 0)[0] and (chunk := os.read(output, 1 << 16)):
                log.write(chunk)
            log.finish()
    finally:
        family.end()
    usage = {"seconds": time.monotonic() - started, "confinement": linux.confinement()}
    if failure:  # the caller may be dead, and wants nothing from the folder anyway
        remove(scratch)
    report = {"failure": failure and [crashes.ground(failure), str(failure)], "usage": usage}
    with suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), json.dumps(report).encode())


if __name__ == "__main__":
    main()
