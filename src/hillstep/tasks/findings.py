"""What a trial's measurements say beyond its score, as plain data. All of it comes from training rows.

This is a stored format: add fields with defaults, but never rename or remove one.
"""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Segment:
    """Rows that have something in common: a chemical family, or a range of one column."""

    name: str
    rows: int
    error: float  # their mean loss
    before: float | None = None  # the same under the idea that this one was judged against
    bias: float | None = None  # the mean of prediction less label, where that stands out


@dataclass(frozen=True)
class Case:
    row: str  # as a person knows it
    line: int  # in the data file
    label: str
    predicted: str


@dataclass(frozen=True)
class Importance:
    name: str
    rise: float  # of the mean loss when this is shuffled, as a share of it
    uncertainty: float  # one standard error
    features: int = 1


@dataclass(frozen=True)
class Twin:
    name: str
    of: str  # a feature that matters at least as much
    correlation: float


@dataclass(frozen=True)
class Parity:
    """Predictions against labels: pairs of numbers, or counts of classes."""

    labels: list[float] = field(default_factory=list)
    predicted: list[float] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    counts: list[list[int]] = field(default_factory=list)  # by label, then by predicted class


@dataclass(frozen=True)
class Findings:
    target: str
    loss: str  # what `error` is the mean of: "absolute error"
    rows: int
    error: float
    helped: list[Segment] = field(default_factory=list)
    hurt: list[Segment] = field(default_factory=list)
    hardest: list[Segment] = field(default_factory=list)  # the single rows on which that idea erred most
    # Only a keep has the rest.
    parity: Parity | None = None
    weak: list[Segment] = field(default_factory=list)
    # By symbol, in order of atomic number and without gaps. Among the weak, an element is named as in "Fe compounds".
    elements: list[Segment] = field(default_factory=list)
    worst: list[Case] = field(default_factory=list)
    suspects: list[Case] = field(default_factory=list)  # labels that look wrong, the clearest first
    features: list[Importance] = field(default_factory=list)
    blocks: list[Importance] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    redundant: list[Twin] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)  # constants and copies, which no model saw

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Findings":
        """The inverse of `dataclasses.asdict`."""
        kinds = {
            Segment: ("helped", "hurt", "hardest", "weak", "elements"),
            Case: ("worst", "suspects"),
            Importance: ("features", "blocks"),
            Twin: ("redundant",),
        }
        lists = {key: [kind(**each) for each in data.get(key, [])] for kind, keys in kinds.items() for key in keys}
        parts: dict[str, Any] = lists | {"parity": data.get("parity") and Parity(**data["parity"])}
        return cls(**data | parts)
