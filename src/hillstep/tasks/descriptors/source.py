"""Where the materials come from: the user's files, one of matminer's named sets, or the demo."""

from __future__ import annotations

import gzip
import json
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hillstep import files
from hillstep.errors import UserError, suggest
from hillstep.tasks.descriptors.settings import MaterialSettings
from hillstep.tasks.supervised.data.source import NO_DATA, Source, digest_of, package_files

if TYPE_CHECKING:
    from hillstep.tasks.supervised.data.reader import Table

DEMO_NAME, DEMO_TARGET = "formation_enthalpy", "formation enthalpy (eV/atom)"
FORMULAS = ["composition", "formula", "structure"]  # the columns of a named set that tell the composition
DEMO_CREDIT = (
    "Experimental formation enthalpies of solids as shipped with pymatgen, compiled mainly from Kim et al., "
    "Kubaschewski and the NIST-JANAF tables."
)


def _demo_file() -> Path:
    for path in package_files("pymatgen", "analysis/compatibility/exp_compounds.json.gz"):
        if path.is_file():
            return path
    raise UserError("This version of pymatgen lacks the demo data. Name your own data in run_info.yaml.")


class Materials(Source):
    settings: MaterialSettings

    def __init__(self, settings: MaterialSettings, root: Path) -> None:
        super().__init__(settings, root, DEMO_NAME)
        self.downloads = files.cache_folder(root) / "matminer"

    @property
    def related_files(self) -> dict[str, Path]:
        """A name with neither a suffix nor a folder is that of one of matminer's sets."""
        names = (name for name in self.settings.related if Path(name).stem != name)
        return {name: self.root / Path(name).expanduser() for name in names}

    def inputs(self) -> dict[str, str]:
        if self.demo:
            own = {"pymatgen's exp_compounds.json.gz": files.file_digest(_demo_file())}
        elif self.settings.dataset:  # matminer checks its download against a hash of its own
            own = {self.settings.dataset: files.digest(self.settings.dataset)}
        else:
            own = super().inputs()
        return own | self.related_inputs()

    def related_inputs(self) -> dict[str, str]:
        digests = {name: files.digest(name) for name in self.settings.related}
        return digests | {name: digest_of(path, "related") for name, path in self.related_files.items()}

    def paths(self) -> list[Path]:
        return [*super().paths(), *self.related_files.values()]

    def private(self) -> list[Path]:
        downloaded = [path for folder in package_files("matminer", "datasets") for path in folder.glob("*.gz")]
        home = [Path(os.environ["MATMINER_DATA"]).expanduser()] if os.environ.get("MATMINER_DATA") else []
        return [*super().private(), *downloaded, *home, *([_demo_file()] if self.demo else [])]

    def read(self, part: str) -> tuple[Table, str]:
        settings = self.settings
        if self.demo:
            if settings.target_column or settings.other_columns:
                raise UserError(NO_DATA)
            return self._demo(), DEMO_TARGET
        if settings.dataset:
            return self._named(settings.dataset)
        return self.read_file(part, [settings.composition_column, *settings.other_columns])

    def read_related(self, name: str) -> Table:
        from hillstep.tasks.supervised.data.reader import read_table

        if name in self.related_files:
            return read_table(self.related_files[name], [], others=True)
        frame = self._frame(name, "related")
        plain = [column for column in frame if frame[column].dtype != object or column in FORMULAS]
        return _as_table(name, frame, {str(column): column for column in plain})

    def unused(self, part: str, used: list[str]) -> dict[str, list[str]]:
        """The columns of the user's file that no setting names."""
        from hillstep.tasks.supervised.data.reader import read_table

        named = [*used, *self.settings.ignore_columns]
        table = read_table(self.path(part), named, others="all")
        typed = {name: ["" if v is None else str(v) for v in each.to_pylist()] for name, each in table.typed.items()}
        return {
            name: column for name, column in (typed | table.cells).items() if name not in named and table.header[name]
        }

    def _demo(self) -> Table:
        from pymatgen.core import Composition

        from hillstep.tasks.supervised.data.reader import Table

        entries = json.loads(gzip.decompress(_demo_file().read_bytes()))
        cells = {
            self.settings.composition_column: [entry["formula"] for entry in entries],
            DEMO_TARGET: [repr(entry["exp energy"] / Composition(entry["formula"]).num_atoms) for entry in entries],
        }
        return Table(_demo_file(), list(range(1, len(entries) + 1)), cells)

    def _frame(self, name: str, key: str) -> Any:
        from matminer.datasets import get_available_datasets, load_dataset

        if name not in (known := get_available_datasets(print_format=None)):
            raise UserError(f"data.{key} '{name}' is not one of matminer's sets. {suggest(name, known)}")
        home = None if os.environ.get("MATMINER_DATA") else str(self.downloads)
        try:
            with redirect_stdout(sys.stderr):
                return load_dataset(name, data_home=home)
        except (OSError, EOFError, ValueError, UserWarning) as error:
            for partial in self.downloads.glob(f"{name}.*"):  # matminer would take it for the whole
                partial.unlink()
            raise UserError(
                f"matminer could not fetch '{name}': {error}. Check the network, or name a file."
            ) from error

    def _named(self, name: str) -> tuple[Table, str]:
        settings, frame = self.settings, self._frame(name, "dataset")
        wanted = settings.composition_column
        stand_ins = FORMULAS if wanted == MaterialSettings.composition_column else []
        source = next((column for column in (wanted, *stand_ins) if column in frame), wanted)
        others = [str(column) for column in frame if column not in (source, *settings.other_columns)]
        target = settings.target_column or (others[0] if len(others) == 1 else None)
        if target is None:
            raise UserError(f"Set data.target_column to the column of '{name}' to predict. {suggest('', others)}")
        for column in (source, target, *settings.other_columns):
            if column not in frame:
                raise UserError(f"'{name}' has no column '{column}'. {suggest(column, map(str, frame))}")
        columns = {column: column for column in (target, *settings.other_columns)} | {wanted: source}
        return _as_table(name, frame, columns), target


def _as_table(name: str, frame: Any, columns: dict[str, Any]) -> Table:
    """A Composition or a Structure stands as its formula."""
    from hillstep.tasks.supervised.data.reader import Table

    cells = {new: [str(getattr(value, "formula", value)) for value in frame[old]] for new, old in columns.items()}
    return Table(Path(name), list(range(1, len(frame) + 1)), cells)
