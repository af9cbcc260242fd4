"""What a launcher does. A job is a folder: a launcher starts a function on it, which leaves its result there."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from hillstep.errors import UserError
from hillstep.settings import LauncherSettings

WORKER_LOG = "worker.log"
REFUSAL = "refusal.txt"  # why the job cannot run as it is set up, so that starting it again would not help


@dataclass(frozen=True)
class Needs:
    """What the run's task asks of a worker."""

    gpu: bool = False  # it uses one if there is one
    timed: bool = False  # its score depends on the speed of the device
    seconds: float = 0  # the least that one measurement takes


@dataclass(frozen=True)
class JobFiles:
    """What a job needs on a machine that does not see the workspace. Paths are relative to `root`."""

    root: Path
    key: str  # jobs with one key share a copy of the workspace on each node
    fixed: Sequence[str]  # files that are sent once to a node, and must not change while the job runs
    own: Sequence[str]  # files and folders that the job may write. They go with it, and what is new in them returns
    followed: Collection[str] = ()  # those fixed files that, if they are links, are sent as what they point to
    env: Mapping[str, str] = field(default_factory=dict)


class Launcher(Protocol):
    """Config names one by `launcher._target_`. It is given at most `launcher.workers` jobs at a time."""

    shares_files: bool  # whether its workers see the workspace. If not, each job comes with its `JobFiles`

    def __init__(self, settings: LauncherSettings, needs: Needs) -> None:
        """Must be cheap: `status` makes one."""

    def check(self) -> None:
        """Raises `UserError`, within seconds, if no job could run."""

    def start(self, entry: str, job: Path, job_files: JobFiles | None) -> None:
        """Has `module:function` called with the job's folder, in a process of its own. It does not wait."""

    def wait(self, job: Path) -> None:
        """Returns once the job has ended or is lost, with all that it left in place.

        Each job is waited for in a thread of its own. An earlier command may have started it, or no one.
        """

    def running(self, job: Path) -> bool:
        """As far as the job's folder tells."""

    def cancel(self, job: Path) -> None: ...


def require(package: str, extra: str) -> None:
    if not find_spec(package):
        raise UserError(
            f"launcher={extra} needs {package}, from the {extra} extra. "
            f"Run `uv sync --extra {extra}` in a clone, or `pip install 'hillstep[{extra}]'`."
        )
