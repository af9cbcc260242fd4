"""The task's parts, each loaded only when it is needed."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from hillstep.tasks.supervised.task import SupervisedTask
from hillstep.tasks.tabular.settings import TableFoldSettings, TableSettings
from hillstep.tasks.tabular.source import BUNDLED, Tables

if TYPE_CHECKING:
    from hillstep.tasks.tabular.data import TableReader
    from hillstep.tasks.tabular.diagnosis import TableDiagnosis
    from hillstep.tasks.tabular.featurize import TableFeaturization
    from hillstep.tasks.tabular.rows import TableRows, TableSchema
    from hillstep.tasks.tabular.search import FormulaSpace


class Tabular(SupervisedTask):
    blocks: ClassVar[Mapping[str, type]] = {"data": TableSettings, "cv": TableFoldSettings, "model": dict}
    editable: ClassVar[str] = "tabular"
    starter: ClassVar[Path] = Path(__file__).parent / "starter"
    contract: ClassVar[str] = (
        "`featurize(rows, train)` returns a DataFrame with a row for each of `rows`, in their order. Both are pandas "
        "DataFrames without the target; `train` holds the fold's training rows, to take statistics from. A row may "
        "depend on itself and `train` alone. Numbers, categories, dates, text and missing values may all be returned. "
        "`hillstep.tasks.tabular.blocks` has group statistics, means over neighbours, and features that "
        "hillstep computes from labels: `target_mean`, `nearby_target`, `lag` and `rolling`."
    )
    # On fewer rows, boosting's threads gain little, and on a busy machine their waiting makes a fit many times slower.
    threaded_rows = 100_000
    cv: TableFoldSettings
    source: Tables

    def __init__(self, config: Mapping[str, Any], root: Path) -> None:
        data = TableSettings.of(config["data"])
        super().__init__(config, root, Tables(data, root), TableFoldSettings(**config["cv"]))

    @property
    def description(self) -> str:
        bundled = None if self.source.files else BUNDLED.get(self.name)
        return (
            f"Predict {self.data.target_column or (bundled.subject if bundled else self.name)} from the other columns."
        )

    @property
    def max_features(self) -> int:
        """A wide table's own columns do not count, unless the user wants few."""
        limit, columns = self.data.max_features, len(self.schema.kinds)
        return limit + columns * (columns > TableSettings.max_features <= limit)

    @cached_property
    def reader(self) -> TableReader:
        from hillstep.tasks.tabular.data import TableReader

        return TableReader(self.source, self.cv)

    @cached_property
    def schema(self) -> TableSchema:
        from hillstep.tasks.tabular.rows import TableSchema

        return TableSchema(**self.summary["schema"])

    @property
    def rows_class(self) -> type[TableRows]:
        from hillstep.tasks.tabular.rows import TableRows

        return TableRows

    @cached_property
    def featurization(self) -> TableFeaturization:
        from hillstep.tasks.tabular.featurize import TableFeaturization

        schema, data = self.schema, self.source.settings
        return TableFeaturization(schema.kinds, schema.target, schema.classes, data.time_column, data.horizon)

    @cached_property
    def diagnosis(self) -> TableDiagnosis:
        from hillstep.tasks.tabular.diagnosis import TableDiagnosis

        return TableDiagnosis(self.evaluator)

    @cached_property
    def search_space(self) -> FormulaSpace:
        from hillstep.tasks.tabular.search import FormulaSpace

        return FormulaSpace(self.evaluator)
