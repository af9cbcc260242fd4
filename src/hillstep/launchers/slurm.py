"""`launcher=slurm`: one batch job for each trial, through submitit. The nodes see the workspace."""

import math
import os
import pkgutil
import re
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
import uuid
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from hillstep import files
from hillstep.errors import UserError
from hillstep.launchers import hardware
from hillstep.launchers.interface import REFUSAL, WORKER_LOG, JobFiles, Needs, require
from hillstep.settings import LauncherSettings

ANSWER_SECONDS = 8  # for the controller to answer the first question
QUEUE_SECONDS = 5  # between looks at the queue, however many jobs there are
FOLDERS_A_SECOND = 64  # looks at jobs' folders, which are on a shared file system
_NAME = "slurm-name"  # written before the job is submitted, so that no job is ever unaccounted for
_FOLDER = "slurm"  # submitit's files
# Reasons for pending that no amount of waiting mends. Slurm accepts such jobs unless it is set up not to.
_HOPELESS = re.compile(r"Partition(TimeLimit|NodeLimit|Config|Inactive)|BadConstraints|Invalid\w+|\w+PerJob\w*")


class Slurm:
    shares_files = True

    def __init__(self, settings: LauncherSettings, needs: Needs) -> None:
        settings.allow("slurm")
        self.settings, self.needs = settings, needs
        self._lock, self._asked = threading.Lock(), -math.inf
        self._queue: dict[str, str] | None = None

    def check(self) -> None:
        require("submitit", "slurm")
        if not shutil.which("sbatch"):
            raise UserError("launcher=slurm needs sbatch, which is not on the PATH. Run hillstep on a login node.")
        flags = [f"--{key}" if value is True else f"--{key}={value}" for key, value in self._request.items()]
        answer = _ask("sbatch", "--test-only", *flags, "--wrap=true")
        if answer.returncode:
            raise UserError(self._refusal(answer.stderr))

    def start(self, entry: str, job: Path, job_files: JobFiles | None = None) -> None:
        import submitit

        if "%" in str(job):
            raise UserError(f"Slurm reads the % in {job} as a pattern. Move the workspace to a path without one.")
        name = f"hillstep-{job.name}-{uuid.uuid4().hex[:8]}"
        files.write(job / _NAME, name)
        executor = submitit.SlurmExecutor(job / _FOLDER, python=f"{shlex.quote(sys.executable)} -P")
        # Without a step of its own, the job gets none of the signals on which submitit would queue it again.
        executor.update_parameters(
            job_name=name,
            time=self._request["time"],
            use_srun=False,
            stderr_to_stdout=True,
            additional_parameters=self._request | {"no-requeue": True},
        )
        try:
            executor.submit(_serve, entry, job, self._request["cpus-per-task"])
        except submitit.core.utils.FailedJobError as error:
            raise UserError(self._refusal(str(error))) from error

    def wait(self, job: Path) -> None:
        if not self.running(job):
            return
        name, since = (job / _NAME).read_text(), time.monotonic()
        while self.running(job):
            queue = self._look(since)
            if queue is not None and name not in queue:
                break
            if queue and _HOPELESS.fullmatch(queue[name]):
                files.write(job / REFUSAL, self._refusal(f"it would wait for ever ({queue[name]})"))
                self.cancel(job)
                return
            time.sleep(min(max(0.25, self.settings.workers / FOLDERS_A_SECOND), QUEUE_SECONDS))
        with suppress(FileNotFoundError):  # a job that was cancelled has no folder
            self._explain(job)

    def running(self, job: Path) -> bool:
        return (job / _NAME).exists() and not any((job / _FOLDER).glob("*_result.pkl"))

    def cancel(self, job: Path) -> None:
        if self.running(job):
            with suppress(UserError):
                _ask("scancel", f"--user={os.getuid()}", f"--name={(job / _NAME).read_text()}")

    @cached_property
    def _request(self) -> dict[str, Any]:
        """sbatch's options."""
        settings = self.settings
        gpu = settings.gpus
        if gpu is None and self.needs.gpu:
            partition = [f"--partition={settings.partition}"] if settings.partition else []
            gpu = "gpu" in _ask("sinfo", "--noheader", "--format=%G", *partition).stdout
        request = {
            "partition": settings.partition,
            "time": settings.minutes or 60 + math.ceil(self.needs.seconds / 6),  # a keep takes up to five repeats
            "cpus-per-task": settings.cpus or 1,
            "mem": settings.memory_gb and f"{math.ceil(settings.memory_gb * 1024)}M",
            "gres": "gpu:1" if gpu else None,
            "constraint": settings.constraint,
        }
        request |= {key.lstrip("-").replace("_", "-"): value for key, value in (settings.options or {}).items()}
        return {key: value for key, value in request.items() if value is not None and value is not False}

    def _look(self, since: float) -> dict[str, str] | None:
        """Why each of the user's jobs waits, by its name. None until Slurm has answered after `since`."""
        with self._lock:
            if time.monotonic() > self._asked + QUEUE_SECONDS:
                self._asked, self._queue = time.monotonic(), None
                with suppress(UserError):  # jobs outlast a controller that is down
                    answer = _ask("squeue", "--noheader", "--all", f"--user={os.getuid()}", "--format=%j|%r")
                    if not answer.returncode:
                        self._queue = dict(line.partition("|")[::2] for line in answer.stdout.splitlines())
            return self._queue if self._asked > since else None

    def _explain(self, job: Path) -> None:
        output = "".join(log.read_text("utf-8", "replace") for log in (job / _FOLDER).glob("*_log.out"))
        silent = "Slurm left no output. The workspace and this Python must be on a file system that the nodes share."
        (job / WORKER_LOG).write_text(output or silent, "utf-8")
        if "DUE TO TIME LIMIT" in output:
            limit = self._request["time"]
            files.write(job / REFUSAL, f"Slurm ended trial {job.name} at its limit of {limit}. Raise launcher.minutes.")

    def _refusal(self, said: str) -> str:
        said = " ".join(said.split()).rstrip(".")
        if "Unable to contact" in said:
            return f"Slurm cannot be reached: {said}. `scontrol ping` shows whether its controller is up."
        asked = ", ".join(f"{key}={value}" for key, value in self._request.items())
        return f"Slurm refused the job ({asked}): {said}. Change the launcher's settings; `sinfo` shows what there is."


def _ask(*command: str) -> subprocess.CompletedProcess[str]:
    env = {key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")}  # they would hide jobs
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=env, timeout=ANSWER_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise UserError(
            f"Slurm cannot be reached: {command[0]} got no answer in {ANSWER_SECONDS} s. "
            "`scontrol ping` shows whether its controller is up."
        ) from None


def _serve(entry: str, job: Path, cpus: int) -> None:
    """On the node."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # submitit ignores it, and the idea's death would pass for a crash
    os.environ.update(hardware.thread_limits(cpus))
    if "SLURM_JOB_GPUS" not in os.environ:  # a GPU that was not granted is another job's
        os.environ[hardware.VISIBLE_GPUS] = ""
    pkgutil.resolve_name(entry)(job)
