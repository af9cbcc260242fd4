"""The config blocks of the tabular task."""

import math
from dataclasses import dataclass, field

from hillstep.errors import UserError, suggest
from hillstep.tasks.supervised.settings import FoldSettings, SupervisedSettings

TEXT_KINDS = ("category", "text")
DATE_KINDS = ("date", "date_day_first", "date_month_first")
KINDS = ("number", *TEXT_KINDS, *DATE_KINDS)


@dataclass
class TableSettings(SupervisedSettings):
    """`dataset` names one of the sets that scikit-learn bundles."""

    ignore_columns: list[str] = field(default_factory=list)
    trusted_columns: list[str] = field(default_factory=list)  # real inputs, although the target follows from them
    group_column: str | None = None  # rows that share its value stay on one side of every split
    time_column: str | None = None  # every split scores rows that are later than those it fits on
    horizon: float | None = None  # how far ahead the model predicts: in days, or in the time column's own unit
    column_types: dict[str, str] = field(default_factory=dict)  # one of KINDS, where the cells would mislead

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.group_column and self.time_column:
            raise UserError(
                "data.group_column and data.time_column are both set, and one split cannot follow both. Keep the "
                "group if the model will meet new groups, or the time if it will meet the same ones later."
            )
        if self.horizon is not None and not (self.time_column and 0 < self.horizon < math.inf):
            raise UserError("data.horizon must be more than 0, and needs data.time_column. For dates it counts days.")
        if self.horizon and self.time_column in self.ignore_columns:
            raise UserError(
                f"With data.horizon, rows need their time. Take '{self.time_column}' out of data.ignore_columns."
            )
        for name, kind in self.column_types.items():
            if kind not in KINDS:
                raise UserError(f"data.column_types cannot make '{name}' a '{kind}'. {suggest(kind, KINDS)}")

    @property
    def named_columns(self) -> list[str]:
        names = [*self.ignore_columns, self.group_column, self.time_column, *self.column_types, *self.trusted_columns]
        return list(dict.fromkeys(name for name in names if name))


@dataclass
class TableFoldSettings(FoldSettings):
    group_duplicates: bool = True  # rows with the same inputs stay on one side
