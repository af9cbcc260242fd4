"""Where the rows come from: the user's files, or a set that scikit-learn bundles."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hillstep import files
from hillstep.errors import UserError, suggest
from hillstep.tasks.supervised.data.source import NO_DATA, Source, package_files
from hillstep.tasks.tabular.settings import TableSettings

if TYPE_CHECKING:
    from hillstep.tasks.supervised.data.reader import Table


class Bundled(NamedTuple):
    file: str  # in sklearn/datasets/data
    target: str
    subject: str
    credit: str


DEMO = "diabetes"
BUNDLED = {
    "breast_cancer": Bundled(
        "breast_cancer.csv", "diagnosis", "whether a breast mass is malignant", "Wolberg, Street and Mangasarian"
    ),
    "diabetes": Bundled(
        "diabetes_target.csv.gz",
        "progression",
        "how far diabetes progresses in a year",
        "Efron, Hastie, Johnstone and Tibshirani",
    ),
    "digits": Bundled("digits.csv.gz", "digit", "which digit an 8 × 8 image shows", "Alpaydin and Kaynak"),
    "iris": Bundled("iris.csv", "species", "the species of an iris", "Fisher"),
    "wine": Bundled("wine_data.csv", "cultivar", "the cultivar of a wine", "Forina et al."),
}


class Tables(Source):
    settings: TableSettings

    def __init__(self, settings: TableSettings, root: Path) -> None:
        super().__init__(settings, root, DEMO)

    @property
    def bundled(self) -> Bundled | None:
        if self.files:
            return None
        if self.name not in BUNDLED:
            raise UserError(
                f"data.dataset '{self.name}' is not one of scikit-learn's sets. {suggest(self.name, BUNDLED)}"
            )
        return BUNDLED[self.name]

    def inputs(self) -> dict[str, str]:
        if not self.bundled:
            return super().inputs()
        (path,) = package_files("sklearn", f"datasets/data/{self.bundled.file}")
        return {f"scikit-learn's {self.name}": files.file_digest(path)}

    def private(self) -> list[Path]:
        """The bundled sets are denied in any run, since the user's file may be a copy of one."""
        bundled = [path for folder in package_files("sklearn", "datasets/data") for path in folder.glob("*.csv*")]
        return [*super().private(), *bundled, *package_files("sklearn", "datasets/tests/data")]

    def read(self, part: str) -> tuple[Table, str]:
        """Every column of a part, and the name of the target's."""
        if self.demo and self.settings.target_column:
            raise UserError(NO_DATA)
        if self.bundled:
            return self._load(self.bundled)
        return self.read_file(part, self.settings.named_columns, others=True)

    def _load(self, bundled: Bundled) -> tuple[Table, str]:
        from sklearn import datasets

        from hillstep.tasks.supervised.data.reader import Table

        if self.name == "diabetes":
            data = datasets.load_diabetes(scaled=False)
            labels = [repr(value) for value in data.target.tolist()]
        else:
            data = getattr(datasets, f"load_{self.name}")()
            names = [f"digit {name}" if self.name == "digits" else str(name) for name in data.target_names]
            labels = [names[index] for index in data.target]
        cells = {
            str(n): [repr(v) for v in column]
            for n, column in zip(data.feature_names, data.data.T.tolist(), strict=True)
        }
        cells[bundled.target] = labels
        target = self.settings.target_column or bundled.target
        for name in (target, *self.settings.named_columns):
            if name not in cells:
                raise UserError(f"'{self.name}' has no column '{name}'. {suggest(name, cells)}")
        return Table(Path(self.name), list(range(1, len(labels) + 1)), cells), target
