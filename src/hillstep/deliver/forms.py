"""What differs between the tasks when an idea meets new rows."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Protocol

import numpy as np

from hillstep.tasks import Bench
from hillstep.tasks.descriptors import Descriptors
from hillstep.tasks.tables.faults import Faults
from hillstep.tasks.tables.features import Features
from hillstep.tasks.tables.reader import Table
from hillstep.tasks.tables.study import Study


class Confined(Protocol):
    """An idea in a child that stays. It was given the rows that are known."""

    overhead: int  # known rows that every call featurizes again

    def start(self) -> None: ...

    def __call__(self, anchors: np.ndarray, rows: Any, names: list[str]) -> tuple[np.ndarray, dict[int, str]]:
        """The features of some known rows, by index, and then of `rows`; and the cause for each that has none."""

    def close(self) -> None: ...


class Form(Protocol):
    """Plain data, so that a transformer can carry it. It takes and gives its task's own kind of `Rows`."""

    parameters: ClassVar[str]  # of `featurize`
    formulas: ClassVar[bool]  # whether the first column holds them

    @property
    def columns(self) -> list[str]:
        """Those that an input must have."""

    @property
    def added(self) -> list[str]:
        """The features that hillstep adds to every idea's."""

    def additions(self, rows: Any) -> np.ndarray: ...

    def rows(self, faults: Faults) -> Any:
        """The good rows, in the table's order."""

    def strangers(self, known: Any, rows: Any, table: Table, places: np.ndarray) -> Iterator[tuple[int, str]]:
        """Each row that holds something which no known row does, with what. `places` are the rows' in the table."""

    def confined(self, study: Study, bench: Bench, known: Any) -> Confined: ...

    def learn(self, featurize: Callable[..., Any], train: Any) -> tuple[Any, list[str] | None]:
        """In this process: what to remember of the rows to fit on, and the names of the features if those set them."""

    def apply(self, featurize: Callable[..., Any], learnt: Any, rows: Any) -> Features:
        """In this process."""


def form_of(study: Any) -> Form:
    """Each form is imported only for its own task, since one needs pandas and the other the elements."""
    if isinstance(study.task, Descriptors):
        from hillstep.deliver.materials import MaterialForm

        return MaterialForm(study.task.data.composition_column, study.schema)
    from hillstep.deliver.tables import TableForm

    return TableForm(study.schema)
