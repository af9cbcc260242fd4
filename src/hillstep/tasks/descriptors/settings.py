"""The config blocks of the descriptors task."""

from dataclasses import dataclass, field
from enum import Enum

from hillstep.errors import UserError
from hillstep.tasks.tables.settings import FoldSettings, TableSettings


class GroupBy(Enum):
    composition = "composition"
    chemical_system = "chemical_system"  # the set of elements, so that scores speak of unseen chemistry


@dataclass
class DataSettings(TableSettings):
    """`dataset` names one of matminer's sets."""

    composition_column: str = "composition"
    condition_columns: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        super().__post_init__()
        names = [self.composition_column, self.target_column or "", *self.condition_columns]
        if len({name.strip().casefold() for name in names}) < len(names):
            raise UserError("The composition, the target and each condition must be different columns.")


@dataclass
class CrossValidation(FoldSettings):
    group_by: GroupBy = GroupBy.composition
