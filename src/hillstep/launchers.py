"""Where a job runs. A job is a folder: a launcher starts a function on it, and the function leaves its result there."""

import fcntl
import os
import pkgutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

WORKER_LOG = "worker.log"
_ALIVE = "alive"  # locked for as long as the worker lives; holds its process group


class Local:
    """A detached process on this machine, which outlives a caller that is killed."""

    def start(self, entry: str, job: Path) -> None:
        """Calls `module:function` with the job's folder."""
        with (job / _ALIVE).open("w") as alive, (job / WORKER_LOG).open("ab") as log:
            fcntl.flock(alive, fcntl.LOCK_EX)  # inherited, so there is no moment at which the job looks dead
            subprocess.run(
                [sys.executable, "-P", "-m", __name__, entry, job, str(alive.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[alive.fileno()],
                start_new_session=True,
            )

    def running(self, job: Path) -> bool:
        try:
            self.wait(job, fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        return False

    def wait(self, job: Path, flags: int = 0) -> None:
        with suppress(FileNotFoundError), (job / _ALIVE).open() as alive:
            fcntl.flock(alive, fcntl.LOCK_SH | flags)

    def cancel(self, job: Path) -> None:
        while self.running(job):
            with suppress(ProcessLookupError, ValueError):  # the worker may not have named its group yet
                os.killpg(int((job / _ALIVE).read_text()), signal.SIGKILL)
                self.wait(job)


def _serve(entry: str, job: str, alive: str) -> None:
    os.set_inheritable(int(alive), False)
    os.write(int(alive), b"%d" % os.getpgrp())
    if not os.fork():  # leaves the caller's process tree, which agents' shells kill whole
        pkgutil.resolve_name(entry)(Path(job))
        sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
