"""The descriptors task: features of a chemical composition, scored by a fixed model."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from hillstep.tasks.descriptors.settings import CrossValidation, DataSettings, GroupBy
from hillstep.tasks.descriptors.source import Materials
from hillstep.tasks.tables.task import TableTask

if TYPE_CHECKING:
    from hillstep.tasks.descriptors.diagnosis import MaterialDiagnosis
    from hillstep.tasks.descriptors.reading import MaterialReading
    from hillstep.tasks.descriptors.study import MaterialStudy


class Descriptors(TableTask):
    blocks: ClassVar[Mapping[str, type]] = {"data": DataSettings, "cv": CrossValidation, "model": dict}
    editable: ClassVar[str] = "descriptors"
    starter: ClassVar[Path] = Path(__file__).parent / "starter"
    contract: ClassVar[str] = (
        "`featurize(compositions)` returns a DataFrame, a mapping of columns or a 2-D array of finite numbers, a row "
        "for each composition. It gets a sequence of pymatgen Compositions and no labels. A row may depend on its own "
        "composition alone. `hillstep.chemistry.blocks` has fast, named descriptor blocks; pymatgen and matminer work."
    )
    data: DataSettings
    cv: CrossValidation
    source: Materials

    def __init__(self, config: Mapping[str, Any], root: Path) -> None:
        data = DataSettings.of(config["data"])
        cv = CrossValidation(**config["cv"] | {"group_by": GroupBy[config["cv"]["group_by"]]})
        super().__init__(config, root, Materials(data, root), cv)

    @property
    def description(self) -> str:
        target = "the formation enthalpy of a solid, in eV per atom," if self.demo else self.data.target_column
        return f"Predict {target or self.name} from the chemical formula."

    @cached_property
    def reading(self) -> MaterialReading:
        from hillstep.tasks.descriptors.reading import MaterialReading

        return MaterialReading(self.source, self.cv)

    @cached_property
    def study(self) -> MaterialStudy:
        from hillstep.tasks.descriptors.study import MaterialStudy

        return MaterialStudy(self)

    @cached_property
    def diagnosis(self) -> MaterialDiagnosis:
        from hillstep.tasks.descriptors.diagnosis import MaterialDiagnosis

        return MaterialDiagnosis(self.study)
