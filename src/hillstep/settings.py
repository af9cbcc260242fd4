"""The config blocks that every task shares. A task's own blocks stand beside the task."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hillstep.errors import UserError, suggest


@dataclass
class TaskSettings:
    _target_: str = ""
    name: str | None = None
    description: str | None = None


@dataclass
class RunSettings:
    name: str | None = None  # the run to act on, in place of the current one


@dataclass
class Autoresearch:
    metric: str | None = None  # None lets the task choose
    seed: int = 0

    # Limits on each run of an idea's code. None lets the task, and the machine, set them.
    trial_seconds: float | None = None
    memory_gb: float | None = None

    # Stop rules. 0 means no limit.
    max_iterations: int = 100
    patience: int = 20
    validation_patience: int = 5
    max_hours: float = 0
    max_cost: float = 0  # US dollars, over all the run's agents
    target_score: float | None = None
    stop_rule: dict[str, Any] | None = None

    publish_threshold: float = 0.01  # the confirmed gain, as a share of the baseline, that earns a pull request

    # For tasks whose score is a single number.
    baseline_repeats: int = 3
    noise: float | None = None  # a score's standard deviation between seeds, if it is already known
    confirm: bool = True

    def __post_init__(self) -> None:
        for key in ("seed", "max_iterations", "patience", "validation_patience", "max_hours", "max_cost", "noise"):
            if not (getattr(self, key) or 0) >= 0:
                raise UserError(f"autoresearch.{key} is {getattr(self, key)}. It must be 0 or more.")
        for key in ("trial_seconds", "memory_gb", "baseline_repeats"):
            if getattr(self, key) is not None and not getattr(self, key) > 0:
                raise UserError(f"autoresearch.{key} is {getattr(self, key)}. It must be more than 0.")
        if self.baseline_repeats == 1 and self.noise is None:
            raise UserError(
                "One run of the baseline cannot measure noise. Set autoresearch.baseline_repeats to 2 or more, "
                "or give the noise that you measured earlier as autoresearch.noise."
            )


@dataclass
class Logging:
    results_file: str = "results.tsv"  # relative to the run's folder
    ideas_file: str = "ideas.tsv"

    def __post_init__(self) -> None:
        if not (self.results_file.endswith(".tsv") and self.ideas_file.endswith(".tsv")):
            raise UserError("logging.results_file and logging.ideas_file must end in .tsv.")
        if self.results_file == self.ideas_file:
            raise UserError("logging.results_file and logging.ideas_file name the same file. Give each its own.")


@dataclass
class LauncherSettings:
    _target_: str = ""
    workers: int = 1  # trials that run at once
    ahead: int | None = None  # ideas that coding agents write before a worker is free. None is half of `workers`
    retries: int = 2  # further starts for a trial whose worker was lost
    cpus: int | None = None  # for each trial. None lets the launcher choose
    gpus: int | None = None  # 0 or 1. None is one where the task uses one and there are any

    # Ray
    address: str | None = None
    accelerator: str | None = None
    scratch: str | None = None  # the folder in which each node keeps its copy of the data

    # Slurm
    partition: str | None = None
    minutes: int | None = None
    memory_gb: float | None = None
    constraint: str | None = None
    options: dict[str, Any] | None = None  # sbatch's, or those of a launcher of the user's own

    def __post_init__(self) -> None:
        for key in ("workers", "cpus", "minutes", "memory_gb"):
            if getattr(self, key) is not None and not 0 < getattr(self, key) < math.inf:
                raise UserError(f"launcher.{key} is {getattr(self, key)}. It must be more than 0.")
        for key in ("ahead", "retries"):
            if (getattr(self, key) or 0) < 0:
                raise UserError(f"launcher.{key} is {getattr(self, key)}. It must be 0 or more.")
        if self.gpus not in (None, 0, 1):
            raise UserError(f"launcher.gpus is {self.gpus}, but it counts each trial's GPUs: 0 or 1.")

    def allow(self, launcher: str) -> None:
        """Refuses a setting of another launcher, which would silently have no effect."""
        for owner, keys in _OWN_KEYS.items():
            if stray := [key for key in keys if owner != launcher and getattr(self, key)]:
                raise UserError(f"launcher.{stray[0]} is a setting of launcher={owner}. Add that, or remove the key.")

    def wants_gpu(self, task_uses_one: bool) -> bool:
        return task_uses_one if self.gpus is None else bool(self.gpus)


_OWN_KEYS = {
    "ray": ("address", "accelerator", "scratch"),
    "slurm": ("partition", "minutes", "memory_gb", "constraint", "options"),
}


def listed(key: str, value: Any) -> list[str]:
    """A list of words, or one word alone."""
    entries = [] if value is None else value if isinstance(value, list) else [value]
    if not all(type(entry) in (str, int) and str(entry).strip() for entry in entries):
        raise UserError(f"{key} is {value}, but it must be a list of words, such as [one, two].")
    return [str(entry) for entry in entries]


def _variables(entry: Any) -> list[Any]:
    """`NAME: value` in YAML, alone or in a list, as `NAME=value`."""
    if not isinstance(entry, dict):
        return [entry]
    if any(isinstance(value, list | dict) for value in entry.values()):
        raise UserError(f"env has {entry}, but a variable's value must be one word or number. Put it in quotes.")
    words = {name: str(value).lower() if isinstance(value, bool) else value for name, value in entry.items()}
    return [name if value is None else f"{name}={value}" for name, value in words.items()]


@dataclass
class Reach:
    """What a user's command gets besides its copy of the workspace."""

    env: Any = None
    read: Any = None
    write: Any = None
    network: bool = False

    def __post_init__(self) -> None:
        entries = self.env if isinstance(self.env, list) else [] if self.env is None else [self.env]
        self.env = [text for entry in entries for text in _variables(entry)]
        self.env, self.read, self.write = (listed(key, getattr(self, key)) for key in ("env", "read", "write"))

    def plus(self, other: "Reach") -> "Reach":
        network = self.network or other.network
        return Reach(self.env + other.env, self.read + other.read, self.write + other.write, network)


@dataclass
class Guard(Reach):
    run: str | None = None
    metric: str | None = None
    minimize: bool | None = None
    mode: str = "hard"
    tolerance: float | None = None  # a share of the best value that any keep had
    limit: float | None = None

    def check(self, key: str) -> None:
        if self.mode not in (modes := ("observe", "soft", "hard")):
            raise UserError(f"{key}.mode is '{self.mode}'. {suggest(self.mode, modes)}")
        if not (self.run or self.metric):
            raise UserError(f"{key} needs a command as `run`, a `metric`, or both.")
        if self.metric and self.minimize is None:
            raise UserError(f"Is a lower {self.metric} better? Set {key}.minimize to true or false.")
        if not self.metric and (self.tolerance, self.limit) != (None, None):
            raise UserError(f"{key} has a tolerance or a limit, but no `metric` to hold to it.")
        if not (self.tolerance or 0) >= 0 or self.limit != self.limit:
            raise UserError(f"{key}.tolerance must be a share of 0 or more, such as 0.05, and {key}.limit a number.")


def guards(config: Mapping[str, Any]) -> dict[str, Guard]:
    return {name: Guard(**block) for name, block in config.get("guards", {}).items()}


# `dict` marks a block whose keys are the arguments of its `_target_`, or names of the user's own.
BLOCKS: dict[str, type] = {
    "task": TaskSettings,
    "run": RunSettings,
    "autoresearch": Autoresearch,
    "logging": Logging,
    "guards": dict,
    "agent": dict,
    "launcher": LauncherSettings,
}

# What may change during a run. Everything else decides scores, and is frozen at the baseline.
CHANGEABLE = (
    "run",
    "agent",
    "launcher",
    "logging",
    "task.description",
    "autoresearch.trial_seconds",
    "autoresearch.memory_gb",
    "autoresearch.max_iterations",
    "autoresearch.patience",
    "autoresearch.validation_patience",
    "autoresearch.max_hours",
    "autoresearch.max_cost",
    "autoresearch.target_score",
    "autoresearch.stop_rule",
    "autoresearch.publish_threshold",
)

# Frozen settings that came with a later release, with the value under which a run that began without them goes on.
EARLIER: dict[str, object] = {"data.edition": 1, "data.horizon": None, "data.related": []}

# Settings in shared blocks that only make sense for the task that they were written for.
TASK_BOUND = ("metric", "target_score", "trial_seconds", "noise")
