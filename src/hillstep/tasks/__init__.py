"""What the loop asks of a task. A task knows nothing of git, the journal or stopping.

Every command imports the task's class, `status` too, so heavy libraries load inside its methods.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, runtime_checkable

if TYPE_CHECKING:
    import numpy as np

    from hillstep.tasks.findings import Findings

SPLITS = "splits.npz"  # in a run's folder


@dataclass(frozen=True)
class Goal:
    """What a run optimises, under the names that it prints."""

    score: str  # the number that decides: "cv_mae", "val_bpb"
    minimize: bool
    test: str  # the same number on the test split: "test_mae"
    validation: str | None = None  # the audit of a keep, where the score is not itself the validation score
    size: str = "tokens of code"  # what `Candidate.size` counts
    parts: bool = False  # the numbers in a measurement's details are parts of the score, for the brief to show

    def advantage(self, score: float, other: float) -> float:
        """How much better `score` is than `other`; negative when it is worse."""
        return other - score if self.minimize else score - other


@dataclass(frozen=True)
class Prepared:
    """What a person should know about the checked data."""

    facts: dict[str, str]  # label -> one sentence, for `prepare`, the brief and the report
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Bench:
    """Where one idea is evaluated. A task writes nowhere else, its own cache aside."""

    idea: Path  # an export of the trial's commit: the editable folder's files
    artifacts: Path  # stays if the trial is kept, and is deleted otherwise
    log: Path  # the idea's own output
    shared: Path | None = None  # stays with the run. Only a baseline writes to it
    baseline: bool = False  # the run has no best yet


@dataclass(frozen=True)
class Estimate:
    """One model's score on the test split. The intervals are 95%, from a bootstrap over its independent units."""

    # The tested idea's "search" or "final" model; the first idea's are "baseline" and "baseline_final".
    # "reference" is the final model with no research.
    model: str
    score: float
    low: float
    high: float
    difference: float | None = None  # the score less that of the model `against`, on the same rows
    difference_low: float | None = None
    difference_high: float | None = None
    against: str | None = None


@dataclass(frozen=True)
class Measurement:
    """One score of one idea."""

    score: float
    # One loss for each independent unit (a material), in a fixed order, where the task has them.
    # With them the loop compares two ideas in pairs; without them it measures noise by repeating.
    losses: np.ndarray | None = None
    details: dict[str, Any] = field(default_factory=dict)  # scalars, printed in the verdict's block
    complete: bool = True  # false for a glimpse that scored only some of the units
    estimates: list[Estimate] = field(default_factory=list)  # of the test split alone
    uninformed: np.ndarray | None = None  # the `losses` of a prediction that uses no input, which a keep must beat
    leak: str | None = None  # of an audit: what shows that the idea holds labels. Empty if nothing does
    # Of an audit, where the model that is delivered is another: its losses. They are dear, and a keep must lower them.
    final: Callable[[], np.ndarray] | None = None
    shared: dict[str, int] = field(default_factory=dict)  # of a test: its rows in other runs' test splits, by run


@dataclass(frozen=True)
class Exhibit:
    """Something of a task's own for the report, as data: named curves to draw, or named texts to quote."""

    title: str
    curves: dict[str, tuple[list[float], list[float]]] = field(default_factory=dict)  # name -> x values, y values
    axes: tuple[str, str] = ("", "")
    texts: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Traits:
    """What the loop must know of a task beyond its scores."""

    libraries: Sequence[str] = ("numpy", "scipy", "pandas", "scikit-learn", "torch")  # whose versions decide scores
    uses_gpu: bool = False  # if there is one
    timed: bool = False  # its score depends on the speed of the device
    data_files: Sequence[Path] = ()  # with those that have a default name. No output may replace one
    reads: Sequence[str] = ()  # those of its inputs that are paths, which a node must have too


class Candidate(Protocol):
    """An idea that is ready to be measured. Any method raises `Crash` if the idea is at fault."""

    size: int | None  # None has the loop count the idea's code
    fingerprint: str | None  # equal fingerprints are known to score alike; None where that cannot be known

    def glimpses(self, seed: int) -> Iterator[Measurement]:
        """Partial measurements with losses, cheapest first, on which a clear loser can be dropped. May be empty.

        If the last is complete, an idea must also win on such glimpses before it is measured in full.
        """

    def measure(self, seed: int) -> Measurement:
        """The score under a seed that the loop picks. One with losses is asked for again, so remember it."""

    def audit(self) -> Measurement | None:
        """The further checks that only a would-be keep pays for, and its validation score if the goal names one."""


class Task(Protocol):
    """Config names one by `task._target_`. Making one must be cheap: it reads no data before `prepare`."""

    blocks: ClassVar[Mapping[str, type]]  # its top-level config blocks, and the dataclass that validates each
    # The workspace folder that the researcher edits: then the task is also `InFolder`. If it is "", it is `InTree`.
    editable: ClassVar[str]

    def __init__(self, config: Mapping[str, Any], root: Path) -> None:
        """`config` is the whole validated config as plain data, and `root` the workspace."""

    @property
    def name(self) -> str:
        """The run's name when `task.name` gives none. It never raises."""

    @property
    def description(self) -> str:
        """The problem in a sentence, when `task.description` gives none."""

    @property
    def contract(self) -> str:
        """What an idea's code must do, in a few lines for the brief."""

    @property
    def demo(self) -> bool:
        """Whether the data is the demo's, whose test split needs no protection."""

    @property
    def goal(self) -> Goal: ...

    @property
    def seconds(self) -> float:
        """The least that one `measure` is known to take, so that a long trial can say so; 0 if unknown."""

    def inputs(self) -> dict[str, str]:
        """A fingerprint for each training and validation input, by the name that a user knows it by. Must be quick."""

    def prepare(self) -> Prepared:
        """Check the settings and the data, and fill the cache, or raise `UserError`. Quick once cached."""

    def load(self, bench: Bench) -> Candidate:
        """The idea on this bench. The loop loads earlier keeps too, with the artifacts that they left."""

    def check(self, bench: Bench) -> dict[str, Any]:
        """Smoke-test an idea without scoring it. Returns details to print, or raises `Crash`."""

    def references(self) -> dict[str, float]:
        """Validation scores of standard methods, by name, for the report to compare with. May be slow; is cached."""

    def exhibits(self, benches: Mapping[str, Bench]) -> list[Exhibit]:
        """What the report should show of kept trials, given by name ("baseline", "best")."""

    def test_fingerprint(self) -> str | None:
        """Identifies the test split's content, or None while there is no test split."""

    def test(self, bench: Bench, output: Path | None) -> Measurement:
        """Score a trial on the test split, and write a CSV of its predictions to `output`."""


@runtime_checkable
class Explains(Protocol):
    """What a task may add, to give `brief`, `show` and the report more than a score."""

    def explain(self, idea: Any, rival: Any | None, kept: bool) -> Findings:
        """Called after a verdict, with the task's own candidates: the idea, and the best that it was judged against.

        A researcher reads the result, so it must come from training data alone. Unless `kept`, it must be quick.
        """


@runtime_checkable
class Compares(Protocol):
    """What a task may add, to hold a trial against the baseline in the one opening of the test split."""

    def compare(self, bench: Bench, baseline: Bench, output: Path | None) -> Measurement:
        """As `Task.test`, with estimates for both."""


@runtime_checkable
class HasTraits(Protocol):
    @property
    def traits(self) -> Traits: ...


def traits(task: Task) -> Traits:
    return task.traits if isinstance(task, HasTraits) else Traits(timed=task.seconds > 0)


@runtime_checkable
class Samples(Protocol):
    """What a task adds whose model writes text."""

    def sample(self, bench: Bench, prompt: str, tokens: int, temperature: float, seed: int) -> str: ...


@runtime_checkable
class Exports(Protocol):
    """What a task may add, to put files of its own into an export."""

    def export(self, artifacts: Path, folder: Path) -> None:
        """`artifacts` is the trial's, and is gone unless the trial was kept."""


@runtime_checkable
class StoresSplits(Protocol):
    """What a task adds that splits the data itself, so that a row keeps its split from one run to the next."""

    def store_splits(self, folder: Path, inputs: Mapping[str, str]) -> None:
        """Into a run's folder, unless they are there. The run began on these inputs."""

    def recall_splits(self) -> None:
        """Before a new run is prepared, since other runs may have begun since its data was last read."""


class InFolder(Protocol):
    """What a task adds whose idea is `idea.md`, `idea.py` and their helpers, in a folder of their own."""

    starter: ClassVar[Path]  # the folder that holds the shipped idea


class InTree(Protocol):
    """What a task adds whose idea is `idea.md` at the workspace's root, and some of the user's own files.

    It ships no idea, and its candidates are `InCopy`.
    """

    run_info: ClassVar[str]  # what `hillstep init` writes

    def idea_files(self, folder: Path) -> list[str]:
        """The plain files that are the idea's code, in the workspace or in a copy of it."""

    def surround(self, shared: Path, folder: Path) -> None:
        """Fills an agent's scratch folder with what it may read of the rest of the tree."""


@runtime_checkable
class InCopy(Protocol):
    """What a candidate adds that runs in a copy of the user's tree."""

    def shell(self, line: Any) -> str:
        """Runs a guard's `Line` there, and gives its standard output."""

    def unread(self) -> dict[str, bytes]:
        """The baseline's files that no command read. Nothing would notice their loss, so it is no simplification."""
