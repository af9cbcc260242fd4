"""The config blocks of the descriptors task."""

from dataclasses import dataclass, field
from enum import Enum

from hillstep.errors import UserError

SHARES = 20  # one table is split in twentieths


class OnBadRow(Enum):
    refuse = "refuse"
    skip = "skip"


class GroupBy(Enum):
    composition = "composition"
    chemical_system = "chemical_system"  # the set of elements, so that scores speak of unseen chemistry


@dataclass
class DataSettings:
    # One source: three files, one file that hillstep splits, or one of matminer's sets. With none, the demo.
    dataset_dir: str | None = None
    train_file: str | None = None
    validation_file: str | None = None
    test_file: str | None = None
    file: str | None = None
    dataset: str | None = None

    composition_column: str = "composition"
    target_column: str | None = None
    condition_columns: list[str] = field(default_factory=list)
    validation_share: float = 0.15
    test_share: float = 0.15
    on_bad_row: OnBadRow = OnBadRow.refuse
    max_features: int = 400

    def __post_init__(self) -> None:
        sources = [key for key in ("train_file", "file", "dataset") if getattr(self, key)]
        if len(sources) > 1:
            raise UserError(f"data.{sources[0]} and data.{sources[1]} are both set. Name one source of data.")
        if (self.file or self.dataset) and (self.validation_file or self.test_file):
            raise UserError(f"hillstep splits data.{sources[0]} itself. With your own splits, name data.train_file.")
        validation, test = round(self.validation_share * SHARES), round(self.test_share * SHARES)
        if not (validation >= 1 and test >= 0 and validation + test <= 0.8 * SHARES):
            raise UserError(
                "data.validation_share must be 0.05 or more, data.test_share 0 or more, and their sum 0.8 or less."
            )
        if self.max_features < 1:
            raise UserError(f"data.max_features is {self.max_features}. It must be 1 or more.")
        names = [self.composition_column, self.target_column or "", *self.condition_columns]
        if len({name.strip().casefold() for name in names}) < len(names):
            raise UserError("The composition, the target and each condition must be different columns.")


@dataclass
class CrossValidation:
    folds: int = 3
    group_by: GroupBy = GroupBy.composition

    def __post_init__(self) -> None:
        if not 2 <= self.folds <= 20:
            raise UserError(f"cv.folds is {self.folds}. It must be from 2 to 20.")
