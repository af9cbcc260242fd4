"""A task on tables travels as its prepared training and validation rows. The user's files stay where they are."""

from dataclasses import dataclass
from typing import Any

from hillstep.tasks import Bench
from hillstep.tasks.tables.task import TableTask
from hillstep.tasks.travel import Pack


@dataclass(frozen=True)
class PreparedSplits:
    task: TableTask

    def pack(self, bench: Bench | None) -> Pack:
        task = self.task
        task.prepare()
        prepared = [task.cache / name for name in ("summary.json", "train.npz", "validation.npz")]
        with_test = [task.source.path(part) for part in ("all", "test") if part in task.source.files]
        return Pack(prepared, with_test, {"cache": task.cache.relative_to(task.root).as_posix()})

    def unpack(self, notes: dict[str, Any]) -> None:
        self.task.cache = self.task.root / notes["cache"]
