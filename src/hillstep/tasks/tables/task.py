"""The light face of a task on tables. Its `Reading` and its `Study` do the work, and load only when there is some."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from hillstep import files, provenance
from hillstep.tasks import SPLITS, Bench, Exhibit, Goal, Measurement, Prepared
from hillstep.tasks.tables.settings import FoldSettings, TableSettings
from hillstep.tasks.tables.source import Source
from hillstep.tasks.travel import Pack

if TYPE_CHECKING:
    from hillstep.tasks.findings import Findings
    from hillstep.tasks.tables.candidate import TableCandidate
    from hillstep.tasks.tables.dataset import Reading
    from hillstep.tasks.tables.diagnosis import Diagnosis
    from hillstep.tasks.tables.study import Study

T = TypeVar("T")
PREPARED = (
    "summary.json",
    "train.npz",
    "validation.npz",
    "exploration.npy",
)  # in the cache: all that a trial reads of the data


class TableTask:
    blocks: ClassVar[Mapping[str, type]]
    editable: ClassVar[str]
    seconds = 0.0

    def __init__(self, config: Mapping[str, Any], root: Path, source: Source, cv: FoldSettings) -> None:
        self.config, self.root, self.source, self.cv = config, root, source, cv
        self.data: TableSettings = source.settings
        self.name, self.demo = source.name, source.demo

    @cached_property
    def cache(self) -> Path:
        """A folder whose name changes with anything that could change what is in it."""
        settings = [self.config[block] for block in self.blocks], self.config["autoresearch"]["metric"]
        plugged_in = provenance.targets(self.config["task"]) + provenance.targets(self.config["model"])
        code = files.code_digest(), provenance.versions(), provenance.fingerprints(plugged_in, self.root)
        key = files.digest([settings, self.inputs(), code])
        return files.cache_folder(self.root) / self.editable / key[:16]

    @cached_property
    def summary(self) -> dict[str, Any]:
        return dict(self.prepared("summary.json", files.read_json))

    def prepared(self, name: str, load: Callable[[Path], T]) -> T:
        """What one of the cache's files holds. If it is missing or damaged, the data is prepared again."""
        if (found := files.intact(self.cache / name, load)) is not None:
            return found
        self.rebuild()
        return load(self.cache / name)

    def rebuild(self) -> None:
        from hillstep.tasks.tables.preparation import prepare

        prepare(self)

    @property
    def data_files(self) -> list[Path]:
        """With those that have a default name. No output may replace one."""
        return list(map(self.source.path, self.source.files))

    @cached_property
    def reading(self) -> Reading:
        raise NotImplementedError

    @cached_property
    def study(self) -> Study:
        raise NotImplementedError

    @cached_property
    def diagnosis(self) -> Diagnosis:
        raise NotImplementedError

    @property
    def goal(self) -> Goal:
        metric = self.summary["metric"]
        return Goal(f"cv_{metric}", self.summary["minimize"], f"test_{metric}", f"val_{metric}", "features")

    def inputs(self) -> dict[str, str]:
        return self.source.inputs()

    def prepare(self) -> Prepared:
        return Prepared(self.summary["facts"], self.summary["warnings"])

    def store_splits(self, folder: Path, inputs: Mapping[str, str], code: str) -> None:
        if not (folder / SPLITS).exists():
            from hillstep.tasks.tables.preparation import store

            store(self, folder / SPLITS, inputs, code)

    def recall_splits(self) -> None:
        summary = files.intact(self.cache / "summary.json", files.read_json)
        if summary and summary["earlier"] != self.stored_splits():
            from hillstep.tasks.tables import records

            if not records.own(self):
                files.remove(self.cache)

    def stored_splits(self) -> list[str]:
        """The runs that have stored theirs."""
        return sorted(path.parent.name for path in self.root.glob(f"runs/*/{SPLITS}"))

    def load(self, bench: Bench) -> TableCandidate:
        return self.study.candidate(bench)

    def check(self, bench: Bench) -> dict[str, Any]:
        return self.study.check(bench)

    def pack(self, bench: Bench | None) -> Pack:
        """The prepared training and validation rows travel. The user's files stay where they are."""
        self.study.exploration  # noqa: B018 (loading the rows shows that they are whole)
        with_test = [self.source.path(part) for part in ("all", "test") if part in self.source.files]
        notes = {"cache": self.cache.relative_to(self.root).as_posix()}
        return Pack([self.cache / name for name in PREPARED], with_test, notes)

    def unpack(self, notes: dict[str, Any]) -> None:
        self.cache = self.root / notes["cache"]

    def explain(self, idea: TableCandidate, rival: TableCandidate | None, kept: bool) -> Findings:
        return self.diagnosis.explain(idea, rival, kept)

    def references(self) -> dict[str, float]:
        return self.study.references()

    def exhibits(self, benches: Mapping[str, Bench]) -> list[Exhibit]:
        return []  # its findings say more

    def test_fingerprint(self) -> str | None:
        return self.study.test_fingerprint()

    def test(self, bench: Bench, output: Path | None) -> Measurement:
        return self.study.test(bench, output)

    def compare(self, bench: Bench, baseline: Bench, output: Path | None) -> Measurement:
        return self.study.test(bench, output, baseline)
