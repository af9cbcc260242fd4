"""What the journal records. A run's whole state is a replay of these events.

This is a stored format: add fields with defaults, and add kinds, but never rename or remove one.
"""

import time
from dataclasses import dataclass, field
from typing import Any

from hillstep.tasks import Goal

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Event:
    time: float = field(default_factory=time.time)


@dataclass(frozen=True)
class Setup:
    """A config and what it was composed from."""

    config: dict[str, Any]
    run_info: dict[str, Any]
    overrides: list[str]
    sources: str  # `config.sources_digest` at the time


@dataclass(frozen=True)
class Harness:
    """What did the scoring."""

    code: str  # `files.code_digest`
    versions: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Started(Event):
    format: int = FORMAT
    setup: Setup
    harness: Harness
    task_name: str
    goal: Goal
    inputs: dict[str, str]  # name -> fingerprint, of the data and of the user's own plug-ins
    facts: dict[str, str]
    warnings: list[str]


@dataclass(frozen=True, kw_only=True)
class Amended(Event):
    """Settings that are not frozen have changed."""

    setup: Setup


@dataclass(frozen=True, kw_only=True)
class Upgraded(Event):
    """The user chose to go on under other harness code."""

    harness: Harness


@dataclass(frozen=True, kw_only=True)
class Submitted(Event):
    trial: int
    commit: str
    title: str
    hypothesis: str  # the start of the idea's Scientific Insight
    author: str  # an agent's name, or "researcher" for an idea that came through `train`
    parent: int | None  # the trial that the idea was written from
    rewrite: bool  # little of the parent's code is left
    files: str  # a fingerprint of the idea's files, byte for byte
    code: str  # a fingerprint of its code alone, layout and comments aside
    move: dict[str, Any] = field(default_factory=dict)  # what the built-in search changed: its kind, added and sources


@dataclass(frozen=True)
class Verdict:
    status: str  # keep, discard or crash
    # The ground in a word. Keeps: baseline, better, simpler. Discards: worse, noise, same, leak, guard,
    # validation. Crashes: crash, cheat, limit.
    ground: str
    reason: str
    against: int | None = None  # the best that it was judged against
    score: float | None = None
    estimated: bool = False  # it left the race before a whole measurement, so the score is extrapolated
    validation: float | None = None
    size: int | None = None
    gain: float | None = None  # over the best, as a share of the best's error or score
    uncertainty: float | None = None  # the gain's standard error
    scores: list[float] = field(default_factory=list)  # one for each seed, where noise is measured by repeating
    seconds: float = 0.0
    details: dict[str, Any] = field(default_factory=dict)
    guards: dict[str, dict[str, Any]] = field(default_factory=dict)  # name -> value, passed and note
    hardware: dict[str, Any] = field(default_factory=dict)  # host, processor, cores, gpu and device
    over_parent: float | None = None  # its gain over the older best that it was written from, if it beat that one
    unbiased: list[float] = field(default_factory=list)  # those of a keep's `scores` that had no part in keeping it
    screened: bool = False  # the idea was searched for labels


@dataclass(frozen=True, kw_only=True)
class Recorded(Event):
    trial: int
    verdict: Verdict


@dataclass(frozen=True, kw_only=True)
class Cancelled(Event):
    """A submitted trial got no verdict. Its number is free again."""

    trial: int


@dataclass(frozen=True, kw_only=True)
class Restored(Event):
    """The working files were set to this trial, so it is the next idea's parent."""

    trial: int


@dataclass(frozen=True, kw_only=True)
class Tested(Event):
    trial: int
    score: float
    split: str  # the test split's fingerprint
    opening: int  # 1 the first time that any run in the workspace opened this split
    trials_before: int  # how many trials the run had by then
    details: dict[str, Any] = field(default_factory=dict)
    estimates: list[dict[str, Any]] = field(default_factory=list)  # the fields of each `Estimate`
    shared: dict[str, int] = field(default_factory=dict)  # by run: how many of the rows its test split has too


@dataclass(frozen=True, kw_only=True)
class Calibrated(Event):
    """A kept trial was scored again, on fresh seeds."""

    trial: int
    scores: list[float]


@dataclass(frozen=True)
class Spending:
    """What an agent's tool reported. None is unknown."""

    cost: float | None = None  # US dollars
    input_tokens: int | None = None  # cached ones included
    output_tokens: int | None = None


@dataclass(frozen=True, kw_only=True)
class Turn(Event):
    """An agent was asked for an idea. A turn is no trial: it uses neither an iteration nor patience."""

    agent: str
    outcome: str  # idea, refused, failed, outage or interrupted
    reason: str = ""
    repair: int = 0  # how many turns have now been spent on mending this idea
    seconds: float = 0.0
    spending: Spending = Spending()
    number: int | None = None  # in the order in which turns began, which names its log. None: its place among them


KINDS: dict[str, type[Event]] = {kind.__name__.lower(): kind for kind in Event.__subclasses__()}
