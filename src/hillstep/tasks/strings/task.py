"""What a task on texts says for itself, and the parts that follow from that."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from hillstep import files
from hillstep.errors import UserError
from hillstep.tasks.supervised.data.source import NO_DATA, Source
from hillstep.tasks.supervised.settings import FoldSettings, SupervisedSettings
from hillstep.tasks.supervised.task import SupervisedTask

if TYPE_CHECKING:
    from hillstep.tasks.strings.data import StringReader, StringRows, StringSchema
    from hillstep.tasks.strings.diagnosis import StringDiagnosis
    from hillstep.tasks.strings.featurize import StringFeaturization
    from hillstep.tasks.strings.search import ExpressionSpace
    from hillstep.tasks.supervised.data.reader import Table


@dataclass(frozen=True)
class Block:
    """Columns that the built-in researcher may choose from."""

    title: str
    reason: str  # why they may matter, for the hypothesis
    columns: Mapping[str, str]  # by name: a Python expression in `text`, which may use `np` and `re`


@dataclass
class StringSettings(SupervisedSettings):
    text_column: str | None = None  # the task's `column`, unless the file calls it something else


class StringTask(SupervisedTask):
    """A subclass sets `editable`, `starter`, `contract`, `column` and `example`, and overrides the static methods."""

    blocks: ClassVar[Mapping[str, type]] = {"data": StringSettings, "cv": FoldSettings, "model": dict}
    column: ClassVar[str]
    example: ClassVar[tuple[str, ...]]  # texts as a user would type them after `hillstep predict`
    source: Texts

    @staticmethod
    def parse(cell: str) -> str:
        """The one spelling of a cell that ideas get. A `ValueError` makes it a bad row, and says why."""
        return cell

    @staticmethod
    def family(text: str) -> Hashable:
        """Texts of one family stay on one side of every split. The result is known by its `repr`."""
        return text

    @staticmethod
    def segments(text: str) -> Iterable[str]:
        """The kinds that a text is of, for diagnostics to say which are predicted worst."""
        return ()

    @staticmethod
    def library() -> Iterable[Block]:
        return ()

    @staticmethod
    def demo_rows() -> Iterable[tuple[str, object]]:
        """Texts and their targets, for a run that names no data. They must be the same each time."""
        raise UserError("This task has no demo. Set data.file and data.target_column.")

    def __init__(self, config: Mapping[str, Any], root: Path) -> None:
        data = StringSettings.of(config["data"])
        source = Texts(data, root, self.editable, data.text_column or self.column, self.demo_rows)
        super().__init__(config, root, source, FoldSettings(**config["cv"]))

    @property
    def description(self) -> str:
        return f"Predict {self.data.target_column or 'the target'} from the {self.column}."

    @cached_property
    def reader(self) -> StringReader:
        from hillstep.tasks.strings.data import StringReader

        return StringReader(self.source, self.source.column, self.parse, self.family if self.cv.group_related else str)

    @cached_property
    def schema(self) -> StringSchema:
        from hillstep.tasks.strings.data import StringSchema

        return StringSchema(**self.summary["schema"] | {"typed": self.example, "parse": self.parse})

    @property
    def rows_class(self) -> type[StringRows]:
        from hillstep.tasks.strings.data import StringRows

        return StringRows

    @cached_property
    def featurization(self) -> StringFeaturization:
        from hillstep.tasks.strings.featurize import StringFeaturization

        return StringFeaturization()

    @cached_property
    def diagnosis(self) -> StringDiagnosis:
        from hillstep.tasks.strings.diagnosis import StringDiagnosis

        return StringDiagnosis(
            self.evaluator, self.segments, {name: b.title for b in self.library() for name in b.columns}
        )

    @cached_property
    def search_space(self) -> ExpressionSpace:
        from hillstep.tasks.strings.search import ExpressionSpace

        return ExpressionSpace(self.evaluator, [(each.title, each.reason, each.columns) for each in self.library()])


class Texts(Source):
    def __init__(
        self, settings: StringSettings, root: Path, name: str, column: str, rows: Callable[[], Iterable[Any]]
    ) -> None:
        super().__init__(settings, root, name)
        self.column, self.demo_rows = column, rows
        if settings.dataset:
            raise UserError("This task knows no sets by name. Set data.file in place of data.dataset.")

    def inputs(self) -> dict[str, str]:
        return {"the task's demo": files.digest(list(self.demo_rows()))} if self.demo else super().inputs()

    def read(self, part: str) -> tuple[Table, str]:
        from hillstep.tasks.supervised.data.reader import Table

        if not self.demo:
            return self.read_file(part, [self.column])
        if self.settings.target_column:
            raise UserError(NO_DATA)
        texts, targets = (list(map(str, column)) for column in zip(*self.demo_rows(), strict=True))
        return Table(Path(self.name), list(range(1, len(texts) + 1)), {self.column: texts, "target": targets}), "target"
