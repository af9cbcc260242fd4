"""From a table's cells to checked texts, in families."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace

import numpy as np

from hillstep.tasks.supervised.data.faults import BadRow, Faults
from hillstep.tasks.supervised.data.groups import too_coarse
from hillstep.tasks.supervised.data.meaning import with_target
from hillstep.tasks.supervised.data.reader import Table
from hillstep.tasks.supervised.data.rows import Rows, Schema, hashes
from hillstep.tasks.supervised.data.source import Source
from hillstep.text import one_line


@dataclass(frozen=True)
class StringRows(Rows):
    texts: np.ndarray
    content: np.ndarray  # a hash of each

    @property
    def identity(self) -> np.ndarray:
        return self.content


@dataclass(frozen=True)
class StringSchema(Schema):
    column: str
    typed: tuple[str, ...] = ()
    parse: Callable[[str], str] = str

    @property
    def columns(self) -> list[str]:
        return [self.column]

    @property
    def example(self) -> tuple[str, ...]:
        return self.typed

    def shown(self, rows: StringRows) -> dict[str, list[str]]:
        return {self.column: rows.texts.tolist()}

    def read(self, faults: Faults, labelled: bool = False) -> StringRows:
        texts = []
        for row, cell in enumerate(faults.table.cells[self.column]):
            try:
                texts.append(self.parse(cell))
            except ValueError as error:
                texts.append("")
                faults.note(self.column, {row: f"'{one_line(cell, 60)}': {error}"})
        target, content = faults.target(self) if labelled else np.zeros(len(texts)), hashes(texts)
        return StringRows(content, target, np.array(faults.table.lines), np.array(texts), content)[faults.good()]


@dataclass
class StringReader:
    source: Source
    column: str
    parse: Callable[[str], str]
    family: Callable[[str], Hashable]
    unit: str = field(default="family", init=False)
    identity: str = field(default="text", init=False)
    advice: str = field(default="", init=False)

    def first(self, part: str, classify: bool | None) -> tuple[Table, StringSchema, list[str]]:
        table, target = self.source.read(part)
        return table, *with_target(table, StringSchema(target, [], self.column, edition=2), classify)

    def table(self, part: str, schema: StringSchema) -> Table:
        return self.source.read(part)[0]

    def rows(self, table: Table, schema: StringSchema) -> tuple[StringRows, list[BadRow]]:
        rows = replace(schema, parse=self.parse).read(faults := Faults(table), labelled=True)
        if not too_coarse(families := self._families(rows)):
            rows = replace(rows, group=families)
        return rows[np.lexsort((rows.target, rows.content))], faults.verdict()[1]

    def relatives(self, rows: StringRows, others: StringRows) -> np.ndarray:
        return np.isin(self._families(rows), self._families(others))

    def cells(self, rows: StringRows, schema: StringSchema) -> dict[str, np.ndarray]:
        return {self.column: rows.content}

    def facts(self, schema: StringSchema, train: StringRows) -> dict[str, str]:
        return {"Data": ", ".join(self.source.inputs()), "Score": "stratified, with each family in one fold"}

    def _families(self, rows: StringRows) -> np.ndarray:
        return hashes(map(self.family, rows.texts.tolist()))
