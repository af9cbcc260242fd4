"""The config blocks of the descriptors task."""

from dataclasses import dataclass, field
from enum import Enum

from hillstep.errors import UserError
from hillstep.tasks.supervised.settings import FoldSettings, SupervisedSettings


class GroupBy(Enum):
    composition = "composition"
    chemical_system = "chemical_system"  # the set of elements, so that scores speak of unseen chemistry


@dataclass
class MaterialSettings(SupervisedSettings):
    """`dataset` names one of matminer's sets."""

    composition_column: str = "composition"
    condition_columns: list[str] = field(default_factory=list)
    related: list[str] = field(default_factory=list)  # tables of other properties: files, or matminer's named sets
    group_column: str | None = None  # rows that share its value stay on one side of every split
    ignore_columns: list[str] = field(default_factory=list)  # no conditions, although they explain repeated formulas
    trusted_columns: list[str] = field(default_factory=list)  # real inputs, although the target follows from them
    column_types: dict[str, str] = field(default_factory=dict)  # `number` or `category`, where the cells would mislead

    @property
    def other_columns(self) -> list[str]:
        """Those that are read besides the composition and the target."""
        return list(dict.fromkeys(filter(None, [*self.condition_columns, self.group_column])))

    def __post_init__(self) -> None:
        super().__post_init__()
        names = [self.composition_column, self.target_column or "", *self.condition_columns]
        if len({name.strip().casefold() for name in names}) < len(names):
            raise UserError("The composition, the target and each condition must be different columns.")
        if len(set(self.related)) < len(self.related):
            raise UserError("data.related names a table twice.")
        for name, kind in self.column_types.items():
            if name not in self.condition_columns:
                raise UserError(f"data.column_types names '{name}', which is not among data.condition_columns.")
            if kind not in ("number", "category"):
                raise UserError(f"data.column_types cannot make '{name}' a '{kind}'. Choose number or category.")


@dataclass
class MaterialFoldSettings(FoldSettings):
    group_by: GroupBy = GroupBy.composition
