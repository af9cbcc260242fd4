"""How a table is cut into segments."""

from collections import Counter

import numpy as np

from hillstep.tasks.supervised.diagnosis import Diagnosis, segments
from hillstep.tasks.tabular.rows import TableRows, TableSchema
from hillstep.tasks.tabular.settings import DATE_KINDS, TEXT_KINDS
from hillstep.text import one_line


class TableDiagnosis(Diagnosis):
    schema: TableSchema

    def segments(self, rows: TableRows) -> dict[str, np.ndarray]:
        """Of the columns as the data has them, so that every idea is judged on the same."""
        numbers, texts = iter(rows.numbers.T), iter(rows.texts.T)
        found: dict[str, np.ndarray] = {}
        for name, kind in self.schema.kinds.items():
            if kind in TEXT_KINDS:
                found |= _by_text(one_line(name, 40), next(texts))
            else:
                found |= segments.by_number(name, next(numbers), _date if kind in DATE_KINDS else None)
        return found


def _by_text(name: str, column: np.ndarray) -> dict[str, np.ndarray]:
    common = Counter(column.tolist()).most_common(2 * segments.LEVELS)
    levels = [level for level, size in common if size >= segments.LEAST_UNITS]
    names = [f"{name} is missing" if level is None else f"{name} = {one_line(level, 40)}" for level in levels]
    places = {level: place for place, level in enumerate(levels)}
    codes = np.array([places.get(text, -1) for text in column.tolist()])
    return segments.indices({name: codes == place for place, name in enumerate(names)})


def _date(microseconds: float) -> str:
    return str(np.datetime64(int(microseconds), "us").astype("datetime64[m]")).removesuffix("T00:00")
