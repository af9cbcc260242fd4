"""The keys of the `data` and `cv` blocks that every task on tables has."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, Self

from hillstep.errors import UserError
from hillstep.settings import EARLIER

SHARES = 20  # one table is split in twentieths


class OnBadRow(Enum):
    refuse = "refuse"
    skip = "skip"


@dataclass
class SupervisedSettings:
    # One source: your own splits, one file to split, or a set that the task knows by name. With none, the demo.
    dataset_dir: str | None = None
    train_file: str | None = None
    validation_file: str | None = None
    test_file: str | None = None
    file: str | None = None
    dataset: str | None = None

    target_column: str | None = None
    validation_share: float = 0.15
    test_share: float = 0.15
    on_bad_row: OnBadRow = OnBadRow.refuse
    max_features: int = 400
    edition: int = 2  # of the rules that turn a file into rows and splits. A run keeps the one that it began with

    @classmethod
    def of(cls, block: Mapping[str, Any]) -> Self:
        """From a config's `data` block, which an earlier release may have stored."""
        return cls(**{"edition": EARLIER["data.edition"], **block, "on_bad_row": OnBadRow[block["on_bad_row"]]})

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
        if self.edition not in (1, 2):
            raise UserError(f"data.edition is {self.edition}. It must be 2, or 1 for the rules of hillstep 0.1.")
        if self.max_features < 1:
            raise UserError(f"data.max_features is {self.max_features}. It must be 1 or more.")


@dataclass
class FoldSettings:
    folds: int = 3
    group_related: bool = True  # rows that are plainly not independent stay on one side, unasked

    def __post_init__(self) -> None:
        if not 2 <= self.folds <= 20:
            raise UserError(f"cv.folds is {self.folds}. It must be from 2 to 20.")
