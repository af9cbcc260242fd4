"""The process that `local.spawn` starts."""

import os
import pkgutil
import signal
import stat
import sys
import threading
from pathlib import Path


def serve(entry: str, job: str, alive: str, *cores: str) -> None:
    os.set_inheritable(int(alive), False)
    os.write(int(alive), b"%d" % os.getpgrp())
    if cores and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, map(int, cores))
    if not os.fork():  # leaves the caller's process tree, which agents' shells kill whole
        if stat.S_ISFIFO(os.fstat(0).st_mode):
            threading.Thread(target=_end_with_input, daemon=True).start()
        pkgutil.resolve_name(entry)(Path(job))
        sys.stdout.flush()
    os._exit(0)


def _end_with_input() -> None:
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    serve(*sys.argv[1:])
