"""A supervised problem: its settings, its prepared data, and what a task says about its own kind of rows.

Every command imports this, `status` too, so heavy libraries load inside the methods.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from hillstep import files, provenance
from hillstep.tasks import SPLITS
from hillstep.tasks.supervised.data.source import Source
from hillstep.tasks.supervised.settings import FoldSettings, SupervisedSettings

if TYPE_CHECKING:
    from hillstep.tasks.supervised.data.dataset import Reader
    from hillstep.tasks.supervised.data.rows import Rows, Schema
    from hillstep.tasks.supervised.final.network import Parts
    from hillstep.tasks.supervised.scoring.child import Featurization
    from hillstep.tasks.supervised.search.expressions import Quantity

T = TypeVar("T")
SUMMARY, EXPLORATION = "summary.json", "exploration.npy"


class Problem:
    blocks: ClassVar[Mapping[str, type]]
    editable: ClassVar[str]
    libraries: ClassVar[tuple[str, ...]] = ("numpy", "scipy", "pandas", *provenance.ESTIMATORS)
    threaded_rows: ClassVar[int] = 0  # above which a boosting model may use several threads

    def __init__(self, config: Mapping[str, Any], root: Path, source: Source, cv: FoldSettings) -> None:
        self.config, self.root, self.source, self.cv = config, root, source, cv
        self.data: SupervisedSettings = source.settings
        self.name, self.demo = source.name, source.demo

    @cached_property
    def reader(self) -> Reader:
        raise NotImplementedError

    @cached_property
    def schema(self) -> Schema:
        """From `summary["schema"]`, which has the fields of the one that the reader made."""
        raise NotImplementedError

    @property
    def rows_class(self) -> type[Rows]:
        raise NotImplementedError

    @cached_property
    def featurization(self) -> Featurization:
        raise NotImplementedError

    @property
    def max_features(self) -> int:
        """The most columns that an idea may return."""
        return self.data.max_features

    @property
    def prepared_files(self) -> list[str]:
        """In the cache: all that a trial or an export reads of the data."""
        return [SUMMARY, "train.npz", "validation.npz", EXPLORATION]

    def mixture_parts(self) -> Parts | None:
        """Where the plain inputs begin with the shares of some parts: what a network may know of those in advance."""
        return None

    def quantities(self, rows: Any) -> list[Quantity]:
        """Those that a short formula for the target may be written in."""
        return []

    def about_test(self, rows: Any) -> dict[str, Any]:
        """Any details of the task's own that a reader of the test's result needs."""
        return {}

    def inputs(self) -> dict[str, str]:
        return self.source.inputs()

    @cached_property
    def cache(self) -> Path:
        """A folder whose name changes with anything that could change what is in it."""
        settings = [self.config[block] for block in self.blocks], self.config["autoresearch"]["metric"]
        code = (
            files.code_digest(),
            provenance.versions(self.libraries),
            provenance.fingerprints(self.plugins, self.root),
        )
        key = files.digest([settings, self.inputs(), code])
        return files.cache_folder(self.root) / self.editable / key[:16]

    @property
    def plugins(self) -> list[str]:
        metric = {provenance.OWN_METRIC: self.config["autoresearch"]["metric"]}
        return provenance.targets({block: self.config[block] for block in ("task", "model")} | metric)

    @cached_property
    def summary(self) -> dict[str, Any]:
        return dict(self.prepared(SUMMARY, files.read_json))

    def split(self, name: str) -> Any:
        return self.prepared(f"{name}.npz", self.rows_class.load)

    def prepared(self, name: str, load: Callable[[Path], T]) -> T:
        """What one of the cache's files holds. If it is missing or damaged, the data is prepared again."""
        if (found := files.intact(self.cache / name, load)) is not None:
            return found
        self.rebuild()
        return load(self.cache / name)

    def rebuild(self) -> None:
        raise NotImplementedError

    def stored_splits(self) -> list[str]:
        """The runs that have stored theirs."""
        return sorted(path.parent.name for path in self.root.glob(f"runs/*/{SPLITS}"))
