"""From a table's text cells to checked rows of materials."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from hillstep.tasks.descriptors import conditions, related
from hillstep.tasks.descriptors.families import families, systems
from hillstep.tasks.descriptors.rows import MaterialRows, MaterialSchema
from hillstep.tasks.descriptors.settings import GroupBy, MaterialFoldSettings
from hillstep.tasks.descriptors.source import DEMO_CREDIT, Materials
from hillstep.tasks.supervised.data.faults import BadRow, Faults
from hillstep.tasks.supervised.data.groups import joined, too_coarse
from hillstep.tasks.supervised.data.meaning import with_target
from hillstep.tasks.supervised.data.reader import Table


class MaterialReader:
    identity = "material"

    def __init__(self, source: Materials, cv: MaterialFoldSettings) -> None:
        self.source, self.settings, self.cv = source, source.settings, cv
        self.by_family = cv.group_related and self.settings.edition > 1 and not self.settings.group_column
        self.advice = "To split the materials one by one, set cv.group_related=false." if self.by_family else ""
        self.unit = "material family" if self.by_family else cv.group_by.value.replace("_", " ")
        self.unit = f"group of '{self.settings.group_column}'" if self.settings.group_column else self.unit

    @cached_property
    def related(self) -> list[related.RelatedTable]:
        return [related.read(self.source, name) for name in self.settings.related]

    def first(self, part: str, classify: bool | None) -> tuple[Table, MaterialSchema, list[str]]:
        table, target = self.source.read(part)
        schema, warnings = with_target(
            table, MaterialSchema(target, [], self.settings.composition_column, edition=self.settings.edition), classify
        )
        schema, notes = conditions.learn(table, schema, self.settings)
        if schema.edition > 1:
            conditions.check_repeats(self.source, part, table, schema)
        return table, schema, warnings + notes + [note for each in self.related for note in each.notes]

    def table(self, part: str, schema: MaterialSchema) -> Table:
        return self.source.read(part)[0]

    def rows(self, table: Table, schema: MaterialSchema) -> tuple[MaterialRows, list[BadRow]]:
        faults = Faults(table)
        named = faults.groups(self.settings.group_column, schema) if self.settings.group_column else None
        rows = schema.read(faults, labelled=True)
        rows = replace(rows, named=None if named is None else named[faults.good()])
        for each in self.related:
            related.refuse_labels(each, rows, schema)
        rows = replace(rows, group=self._groups(rows))
        return rows[np.lexsort((rows.target, *rows.conditions.T, rows.material))], faults.verdict()[1]

    def _groups(self, rows: MaterialRows) -> np.ndarray:
        least = systems(rows.numbers) if self.cv.group_by is GroupBy.chemical_system else rows.material
        if rows.named is not None:  # a material that every paper measures would join them all
            return rows.named if too_coarse(wider := joined(rows.named, least)) else wider
        if not (self.by_family and len(rows)):
            return least
        return joined(families(rows.numbers, rows.amounts, rows.material), least)

    def relatives(self, rows: MaterialRows, others: MaterialRows) -> np.ndarray:
        both = rows + others
        groups = families(both.numbers, both.amounts, both.material) if both.named is None else both.named
        return np.isin(groups[: len(rows)], groups[len(rows) :])

    def cells(self, rows: MaterialRows, schema: MaterialSchema) -> dict[str, np.ndarray]:
        return {"formula": rows.material}  # conditions come and go with the target, and never decide a split

    def facts(self, schema: MaterialSchema, train: MaterialRows) -> dict[str, str]:
        elements, named = np.count_nonzero(np.unique(train.numbers)), ", ".join(schema.categories)
        own = [name for name in self.source.inputs() if name not in self.settings.related]
        return {
            "Data": DEMO_CREDIT if self.source.demo else ", ".join(own),
            "Related data": " ".join(related.describe(each, train) for each in self.related),
            "Materials": f"{len(np.unique(train.material)):,} in training, of {elements} elements.",
            "Conditions": named and f"{named}: hillstep adds them to any features.",
            "Score": f"stratified, with each {self.unit} in one fold",
        }
