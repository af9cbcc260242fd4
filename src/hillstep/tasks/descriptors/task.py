"""The task's parts, each loaded only when it is needed."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from hillstep import files
from hillstep.tasks import Prepared
from hillstep.tasks.descriptors.settings import GroupBy, MaterialFoldSettings, MaterialSettings
from hillstep.tasks.descriptors.source import Materials
from hillstep.tasks.supervised.task import SupervisedTask

if TYPE_CHECKING:
    from hillstep.tasks.descriptors.data import MaterialReader
    from hillstep.tasks.descriptors.diagnosis import MaterialDiagnosis
    from hillstep.tasks.descriptors.featurize import MaterialFeaturization
    from hillstep.tasks.descriptors.rows import MaterialRows, MaterialSchema
    from hillstep.tasks.descriptors.search import BlockSpace
    from hillstep.tasks.supervised.final.network import Parts
    from hillstep.tasks.supervised.search.expressions import Quantity

PRETRAINED = "pretrained.npz"


class Descriptors(SupervisedTask):
    blocks: ClassVar[Mapping[str, type]] = {"data": MaterialSettings, "cv": MaterialFoldSettings, "model": dict}
    editable: ClassVar[str] = "descriptors"
    starter: ClassVar[Path] = Path(__file__).parent / "starter"
    contract: ClassVar[str] = (
        "`featurize(compositions)` returns a DataFrame, a mapping of columns or a 2-D array of finite numbers, a row "
        "for each composition. It gets a sequence of pymatgen Compositions and no labels. `compositions.column(name)` "
        "gives a condition or a related prediction. A row's features may depend on that row alone. "
        "`hillstep.chemistry.blocks` has fast, named descriptor blocks; pymatgen and matminer work."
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

        own: dict[str, Any] = {"column": self.data.composition_column}
        if self.data.related:
            from hillstep.tasks.descriptors.pretraining import Pretrained

            own["pretrained"] = self.prepared(PRETRAINED, Pretrained.load)
        return MaterialSchema(**self.summary["schema"] | own)

    @property
    def prepared_files(self) -> list[str]:
        return super().prepared_files + [PRETRAINED] * bool(self.data.related)

    def prepare(self) -> Prepared:
        prepared = super().prepare()
        if self.data.related:
            self.schema  # noqa: B018 (the network is trained here, where its progress can be seen)
        return prepared

    def rebuild(self) -> None:
        """The network comes last, so that no one waits for it to hear of a mistake in the data."""
        super().rebuild()
        if self.data.related:
            from hillstep.tasks.descriptors import pretraining

            tables = [(each.name, each.rows.shares, each.properties) for each in self.reader.related]
            with files.staged(self.cache / PRETRAINED) as draft:
                pretraining.once(tables, files.cache_folder(self.root) / "related").save(draft)

    def split(self, name: str) -> MaterialRows:
        return self.schema.with_related(super().split(name))

    def mixture_parts(self) -> Parts:
        from hillstep.chemistry import elements
        from hillstep.tasks.supervised.final.network import Parts

        return Parts(elements.traits(), self.schema.pretrained and self.schema.pretrained.weights)

    def quantities(self, rows: MaterialRows) -> list[Quantity]:
        from hillstep.tasks.descriptors.quantities import quantities

        return quantities(self.schema, rows)

    def about_test(self, rows: MaterialRows) -> dict[str, Any]:
        if not self.data.related:
            return {}
        listed = {material for each in self.reader.related for material in each.rows.material.tolist()}
        return {"test_rows_in_related_data": sum(material in listed for material in rows.material.tolist())}

    @property
    def rows_class(self) -> type[MaterialRows]:
        from hillstep.tasks.descriptors.rows import MaterialRows

        return MaterialRows

    @cached_property
    def featurization(self) -> MaterialFeaturization:
        from hillstep.tasks.descriptors.featurize import MaterialFeaturization

        return MaterialFeaturization(self.schema.added, len(self.schema.conditions))

    @cached_property
    def diagnosis(self) -> MaterialDiagnosis:
        from hillstep.tasks.descriptors.diagnosis import MaterialDiagnosis

        return MaterialDiagnosis(self.evaluator)

    @cached_property
    def search_space(self) -> BlockSpace:
        from hillstep.tasks.descriptors.search import BlockSpace

        return BlockSpace(self.evaluator)
