"""The descriptors task: features of a chemical composition, scored by a fixed model."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from hillstep import files
from hillstep.tasks import Bench, Exhibit, Goal, Measurement, Prepared
from hillstep.tasks.descriptors.settings import CrossValidation, DataSettings, GroupBy, OnBadRow
from hillstep.tasks.descriptors.source import Source

if TYPE_CHECKING:
    from hillstep.tasks.descriptors.study import Study
    from hillstep.tasks.tables.candidate import TableCandidate


class Descriptors:
    """The light face of the task. `Study` does the work, and loads only when there is some."""

    blocks: ClassVar[Mapping[str, type]] = {"data": DataSettings, "cv": CrossValidation, "model": dict}
    editable: ClassVar[str] = "descriptors"
    starter: ClassVar[Path] = Path(__file__).parent / "starter"
    contract: ClassVar[str] = (
        "`featurize(compositions)` returns a DataFrame, a mapping of columns or a 2-D array of finite numbers, a row "
        "for each composition. It gets a sequence of pymatgen Compositions and no labels. A row may depend on its own "
        "composition alone. `hillstep.chemistry.blocks` has fast, named descriptor blocks; pymatgen and matminer work."
    )
    seconds = 0.0

    def __init__(self, config: Mapping[str, Any], root: Path) -> None:
        self.config, self.root = config, root
        self.data = DataSettings(**config["data"] | {"on_bad_row": OnBadRow[config["data"]["on_bad_row"]]})
        self.cv = CrossValidation(config["cv"]["folds"], GroupBy[config["cv"]["group_by"]])
        self.source = Source(self.data, root)
        self.name, self.demo = self.source.name, self.source.demo

    @property
    def description(self) -> str:
        target = "the formation enthalpy of a solid, in eV per atom," if self.demo else self.data.target_column
        return f"Predict {target or self.name} from the chemical formula."

    @cached_property
    def cache(self) -> Path:
        """A folder whose name changes with anything that could change what is in it."""
        settings = [self.config[block] for block in self.blocks], self.config["autoresearch"]["metric"]
        key = files.digest([settings, self.inputs(), files.code_digest()])
        return files.cache_folder(self.root) / "descriptors" / key[:16]

    @cached_property
    def summary(self) -> dict[str, Any]:
        if not (self.cache / "summary.json").exists():
            from hillstep.tasks.descriptors.preparation import prepare

            prepare(self)
        return dict(json.loads((self.cache / "summary.json").read_bytes()))

    @cached_property
    def study(self) -> Study:
        from hillstep.tasks.descriptors.study import Study

        return Study(self)

    @property
    def goal(self) -> Goal:
        metric = self.summary["metric"]
        return Goal(f"cv_{metric}", self.summary["minimize"], f"test_{metric}", f"val_{metric}", "features")

    def inputs(self) -> dict[str, str]:
        return self.source.inputs()

    def prepare(self) -> Prepared:
        return Prepared(self.summary["facts"], self.summary["warnings"])

    def load(self, bench: Bench) -> TableCandidate:
        return self.study.candidate(bench)

    def check(self, bench: Bench) -> dict[str, Any]:
        return self.study.check(bench)

    def references(self) -> dict[str, float]:
        from hillstep.tasks.descriptors.references import references

        return references(self.study)

    def exhibits(self, benches: Mapping[str, Bench]) -> list[Exhibit]:
        return self.study.exhibits(benches)

    def test_fingerprint(self) -> str | None:
        return self.study.test_fingerprint()

    def test(self, bench: Bench, output: Path | None) -> Measurement:
        return self.study.test(bench, output)
