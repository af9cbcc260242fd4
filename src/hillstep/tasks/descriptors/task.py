"""The task's parts, each loaded only when it is needed."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from hillstep.tasks.descriptors.settings import GroupBy, MaterialFoldSettings, MaterialSettings
from hillstep.tasks.descriptors.source import Materials
from hillstep.tasks.supervised.task import SupervisedTask

if TYPE_CHECKING:
    from hillstep.tasks.descriptors.data import MaterialReader
    from hillstep.tasks.descriptors.diagnosis import MaterialDiagnosis
    from hillstep.tasks.descriptors.featurize import MaterialFeaturization
    from hillstep.tasks.descriptors.rows import MaterialRows, MaterialSchema
    from hillstep.tasks.descriptors.search import BlockSpace


class Descriptors(SupervisedTask):
    blocks: ClassVar[Mapping[str, type]] = {"data": MaterialSettings, "cv": MaterialFoldSettings, "model": dict}
    editable: ClassVar[str] = "descriptors"
    starter: ClassVar[Path] = Path(__file__).parent / "starter"
    contract: ClassVar[str] = (
        "`featurize(compositions)` returns a DataFrame, a mapping of columns or a 2-D array of finite numbers, a row "
        "for each composition. It gets a sequence of pymatgen Compositions and no labels. A row may depend on its own "
        "composition alone. `hillstep.chemistry.blocks` has fast, named descriptor blocks; pymatgen and matminer work."
    )
    libraries = (*SupervisedTask.libraries, "pymatgen", "pymatgen-core", "matminer")  # for their tables of the elements
    data: MaterialSettings
    cv: MaterialFoldSettings
    source: Materials

    def __init__(self, config: Mapping[str, Any], root: Path) -> None:
        data = MaterialSettings.of(config["data"])
        cv = MaterialFoldSettings(**config["cv"] | {"group_by": GroupBy[config["cv"]["group_by"]]})
        super().__init__(config, root, Materials(data, root), cv)

    @property
    def description(self) -> str:
        target = "the formation enthalpy of a solid, in eV per atom," if self.demo else self.data.target_column
        return f"Predict {target or self.name} from the chemical formula."

    @cached_property
    def reader(self) -> MaterialReader:
        from hillstep.tasks.descriptors.data import MaterialReader

        return MaterialReader(self.source, self.cv)

    @cached_property
    def schema(self) -> MaterialSchema:
        from hillstep.tasks.descriptors.rows import MaterialSchema

        return MaterialSchema(**self.summary["schema"] | {"column": self.data.composition_column})

    @property
    def rows_class(self) -> type[MaterialRows]:
        from hillstep.tasks.descriptors.rows import MaterialRows

        return MaterialRows

    @cached_property
    def featurization(self) -> MaterialFeaturization:
        from hillstep.tasks.descriptors.featurize import MaterialFeaturization

        return MaterialFeaturization()

    @cached_property
    def diagnosis(self) -> MaterialDiagnosis:
        from hillstep.tasks.descriptors.diagnosis import MaterialDiagnosis

        return MaterialDiagnosis(self.evaluator)

    @cached_property
    def search_space(self) -> BlockSpace:
        from hillstep.tasks.descriptors.search import BlockSpace

        return BlockSpace(self.evaluator)
