"""The tabular task: features for any table, scored by a fixed model."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from hillstep.tasks.tables.task import TableTask
from hillstep.tasks.tabular.settings import CrossValidation, DataSettings
from hillstep.tasks.tabular.source import BUNDLED, Tables

if TYPE_CHECKING:
    from hillstep.tasks.tabular.diagnosis import TableDiagnosis
    from hillstep.tasks.tabular.reading import TableReading
    from hillstep.tasks.tabular.study import TableStudy


class Tabular(TableTask):
    blocks: ClassVar[Mapping[str, type]] = {"data": DataSettings, "cv": CrossValidation, "model": dict}
    editable: ClassVar[str] = "tabular"
    starter: ClassVar[Path] = Path(__file__).parent / "starter"
    contract: ClassVar[str] = (
        "`featurize(rows, train)` returns a DataFrame with a row for each of `rows`, in their order. Both are pandas "
        "DataFrames without the target; `train` holds the fold's training rows, to take statistics from. A row may "
        "depend on itself and `train` alone. Numbers, categories, dates, text and missing values may all be returned. "
        "`hillstep.tasks.tabular.blocks` has group statistics, frequencies and means over neighbours."
    )
    cv: CrossValidation
    source: Tables

    def __init__(self, config: Mapping[str, Any], root: Path) -> None:
        data = DataSettings.of(config["data"])
        super().__init__(config, root, Tables(data, root), CrossValidation(**config["cv"]))

    @property
    def description(self) -> str:
        bundled = None if self.source.files else BUNDLED.get(self.name)
        return (
            f"Predict {self.data.target_column or (bundled.subject if bundled else self.name)} from the other columns."
        )

    @cached_property
    def reading(self) -> TableReading:
        from hillstep.tasks.tabular.reading import TableReading

        return TableReading(self.source, self.cv)

    @cached_property
    def study(self) -> TableStudy:
        from hillstep.tasks.tabular.study import TableStudy

        return TableStudy(self)

    @cached_property
    def diagnosis(self) -> TableDiagnosis:
        from hillstep.tasks.tabular.diagnosis import TableDiagnosis

        return TableDiagnosis(self.study)
