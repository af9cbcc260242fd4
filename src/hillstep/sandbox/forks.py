"""Inside a confined child: jobs that each get a process of their own, and can leave nothing for the next.

The child imports libraries once, and never runs an idea's code or reads a job. It forks for one job at a time.
"""

import os
import socket
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from hillstep.errors import Crash
from hillstep.files import remove
from hillstep.sandbox import child, guard, linux, warden
from hillstep.sandbox.channel import Channel


def serve(control: Channel, job: Callable[[Channel], None], secret_failure: str) -> None:
    """Each message is followed by the job's own connection, and is answered once all that the job did is gone.

    A job that the message calls `secret` has no output. If it fails, the reason given is `secret_failure`.
    """
    scratch, family = Path.cwd(), warden.Family()
    linux.adopt_orphans()
    while True:
        try:
            secret = control.receive()["secret"]
        except EOFError:
            return
        connection = socket.socket(fileno=control.receive_file())
        if not (pid := os.fork()):
            control.connection.close()
            _run(job, Channel(connection), scratch, secret)
        connection.close()
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if not linux.LINUX or _has_children():
            family.end()
        if failure := warden.explain(status, "the idea"):
            raise type(failure)(secret_failure if secret and status > 0 else str(failure))
        for entry in scratch.iterdir():
            remove(entry)
        if any(scratch.iterdir()):
            raise Crash("the idea left files that could not be removed")
        control.send()


def _has_children() -> bool:
    """Every descendant is, or lies below, a child of a process that adopts orphans."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _run(job: Callable[[Channel], None], channel: Channel, scratch: Path, secret: bool) -> NoReturn:
    """An error goes up to `child.run`, which reports it and ends this process."""
    if secret:
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    write = [scratch, *map(Path, child.DEVICES)]
    linux.landlock([Path("/")], write, [])  # it can only narrow what the child may do
    linux.leave_no_trace()
    guard.install([], write, [], lambda crash: os._exit(1))
    job(channel)
    os._exit(0)
