"""`launcher=local`: detached processes on this machine, which outlive a caller that is killed."""

import fcntl
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path

from hillstep.errors import UserError
from hillstep.launchers import hardware
from hillstep.launchers.interface import WORKER_LOG, JobFiles, Needs
from hillstep.settings import LauncherSettings

_ALIVE = "alive"  # locked for as long as the worker lives; holds its process group
_SEAT = "seat"  # the number of the share of the machine that the job has


class Local:
    shares_files = True

    def __init__(self, settings: LauncherSettings, needs: Needs) -> None:
        settings.allow("local")
        self.settings, self.needs = settings, needs
        self._starters: dict[Path, subprocess.Popen[bytes]] = {}

    def check(self) -> None:
        workers, cores = self.settings.workers, len(hardware.cores())
        if self._whole_machine:
            return
        if workers > 1 and self.needs.gpu and not self._gpus and hardware.has_other_gpu():
            raise UserError(
                "Workers would share this machine's GPU: only those that nvidia-smi lists can be dealt out. "
                "Use one worker, or keep the task to the CPU, as with gpt.device=cpu."
            )
        if (self._gpus or self.settings.gpus) and len(self._gpus) < workers:
            raise UserError(
                f"launcher.workers is {workers}, but {len(self._gpus)} GPUs are visible, and trials never share one. "
                "Lower launcher.workers, or set launcher.gpus=0 to do without them."
            )
        if self._share > cores or (self.needs.timed and not self._gpus and workers * self._share > cores):
            raise UserError(
                f"{workers} workers of {self._share} cores each do not fit on this machine's {cores}"
                f"{', and this score depends on speed' * self.needs.timed}. Lower launcher.workers or launcher.cpus."
            )

    def start(self, entry: str, job: Path, job_files: JobFiles | None = None) -> None:
        seat, env, own = _take_seat(job), {}, []
        if not self._whole_machine:
            cores = hardware.cores()
            own = [cores[(seat * self._share + i) % len(cores)] for i in range(self._share)]
            env = hardware.thread_limits(self._share)
            if self._gpus or self.settings.gpus == 0:
                env[hardware.VISIBLE_GPUS] = self._gpus[seat] if self._gpus else ""
        self._starters[job] = spawn(entry, job, env, own)

    def wait(self, job: Path) -> None:
        if starter := self._starters.pop(job, None):
            starter.wait()
        wait(job)

    def running(self, job: Path) -> bool:
        return running(job)

    def cancel(self, job: Path) -> None:
        cancel(job)

    @property
    def _whole_machine(self) -> bool:
        return (self.settings.workers, self.settings.cpus, self.settings.gpus) == (1, None, None)

    @property
    def _share(self) -> int:
        return self.settings.cpus or max(1, len(hardware.cores()) // self.settings.workers)

    @cached_property
    def _gpus(self) -> list[str]:
        return list(hardware.gpus()) if self.settings.wants_gpu(self.needs.gpu) else []


def _take_seat(job: Path) -> int:
    """The first that no running job has, whichever command started it."""
    taken = {int(path.read_text()) for path in job.parent.glob(f"*/{_SEAT}") if running(path.parent)}
    seat = next(seat for seat in count() if seat not in taken)
    (job / _SEAT).write_text(str(seat))
    return seat


def spawn(
    entry: str, job: Path, env: Mapping[str, str], cores: Sequence[int] = (), tethered: bool = False
) -> subprocess.Popen[bytes]:
    """Returns the process that starts the job and exits. A `tethered` job ends when that one's input is closed."""
    with (job / _ALIVE).open("w") as alive, (job / WORKER_LOG).open("ab") as log:
        fcntl.flock(alive, fcntl.LOCK_EX)  # inherited, so there is no moment at which the job looks dead
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __package__, entry, job, str(alive.fileno()), *map(str, cores)],
            stdin=subprocess.PIPE if tethered else subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=os.environ | dict(env),
            pass_fds=[alive.fileno()],
            start_new_session=True,
        )


def running(job: Path) -> bool:
    try:
        wait(job, fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def wait(job: Path, flags: int = 0) -> None:
    with suppress(FileNotFoundError), (job / _ALIVE).open() as alive:
        fcntl.flock(alive, fcntl.LOCK_SH | flags)


def cancel(job: Path) -> None:
    while running(job):
        with suppress(ProcessLookupError, ValueError):  # the worker may not have named its group yet
            os.killpg(int((job / _ALIVE).read_text()), signal.SIGKILL)
            wait(job)
