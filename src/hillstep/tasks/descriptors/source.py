"""Where the materials come from: the user's files, one of matminer's named sets, or the demo."""

from __future__ import annotations

import gzip
import json
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

from hillstep import files
from hillstep.errors import UserError, suggest
from hillstep.tasks.descriptors.settings import MaterialSettings
from hillstep.tasks.supervised.data.source import NO_DATA, Source, package_files

if TYPE_CHECKING:
    from hillstep.tasks.supervised.data.reader import Table

DEMO_NAME, DEMO_TARGET = "formation_enthalpy", "formation enthalpy (eV/atom)"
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

    def inputs(self) -> dict[str, str]:
        if self.demo:
            return {"pymatgen's exp_compounds.json.gz": files.file_digest(_demo_file())}
        if self.settings.dataset:  # matminer checks its download against a hash of its own
            return {self.settings.dataset: files.digest(self.settings.dataset)}
        return super().inputs()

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

    def _named(self, name: str) -> tuple[Table, str]:
        from matminer.datasets import get_available_datasets, load_dataset

        from hillstep.tasks.supervised.data.reader import Table

        if name not in (known := get_available_datasets(print_format=None)):
            raise UserError(f"data.dataset '{name}' is not one of matminer's sets. {suggest(name, known)}")
        home = None if os.environ.get("MATMINER_DATA") else str(self.downloads)
        try:
            with redirect_stdout(sys.stderr):
                frame = load_dataset(name, data_home=home)
        except (OSError, EOFError, ValueError, UserWarning) as error:
            for partial in self.downloads.glob(f"{name}.*"):  # matminer would take it for the whole
                partial.unlink()
            raise UserError(
                f"matminer could not fetch '{name}': {error}. Check the network, or use data.file."
            ) from error
        settings = self.settings
        wanted = settings.composition_column
        stand_ins = ["formula", "structure"] if wanted == MaterialSettings.composition_column else []
        source = next((column for column in (wanted, *stand_ins) if column in frame), wanted)
        others = [str(column) for column in frame if column not in (source, *settings.other_columns)]
        target = settings.target_column or (others[0] if len(others) == 1 else None)
        if target is None:
            raise UserError(f"Set data.target_column to the column of '{name}' to predict. {suggest('', others)}")
        for column in (source, target, *settings.other_columns):
            if column not in frame:
                raise UserError(f"'{name}' has no column '{column}'. {suggest(column, map(str, frame))}")
        cells = {column: [str(value) for value in frame[column]] for column in (target, *settings.other_columns)}
        cells[wanted] = [str(getattr(value, "formula", value)) for value in frame[source]]
        return Table(Path(name), list(range(1, len(frame) + 1)), cells), target
