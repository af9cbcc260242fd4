"""The user's files: one table that hillstep splits, or their own splits."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from hillstep import files
from hillstep.errors import UserError, suggest
from hillstep.tasks.supervised.settings import SupervisedSettings

if TYPE_CHECKING:
    from hillstep.tasks.supervised.data.reader import Table

NO_DATA = "The config names columns but no data. Set data.file, or data.train_file and the rest."


def package_files(package: str, name: str) -> list[Path]:
    spec = find_spec(package)
    return [Path(folder) / name for folder in (spec.submodule_search_locations or [] if spec else [])]


def digest_of(path: Path, key: str) -> str:
    """Of the file that the setting `data.key` names."""
    try:
        return files.file_digest(path)
    except OSError as error:
        near = [other.name for other in path.parent.glob("*.*")]
        hint = f" {suggest(path.name, near)}" if near and not path.exists() else ""
        raise UserError(f"Cannot read data.{key}, {path}: {error.strerror}.{hint}") from error


class Source:
    """A task adds the sets that it knows by name, and its demo."""

    def __init__(self, settings: SupervisedSettings, root: Path, demo_name: str) -> None:
        self.settings, self.root, self.demo_name = settings, root, demo_name
        self.own_splits = not (settings.file or settings.dataset) and any(
            (settings.dataset_dir, settings.train_file, settings.validation_file, settings.test_file)
        )
        self.demo = not (self.own_splits or settings.file or settings.dataset)
        names = {"all": settings.file} if settings.file else {}
        if self.own_splits:
            names = {
                part: getattr(settings, f"{part}_file") or f"{part}.csv" for part in ("train", "validation", "test")
            }
        # As the user wrote them, so that messages use the user's words and a run can move.
        self.files = {part: Path(settings.dataset_dir or "") / name for part, name in names.items() if name}
        if settings.dataset_dir:
            self.files |= {part: Path(name) for part, name in names.items() if name and name.startswith("~")}
        if self.own_splits and not settings.validation_file and not self.path("validation").exists():
            del self.files["validation"]  # hillstep takes those rows from the training file

    @property
    def name(self) -> str:
        settings = self.settings
        if self.own_splits:
            return self.files["train"].parent.name or self.files["train"].name.partition(".")[0]
        return settings.dataset or Path(settings.file or self.demo_name).name.partition(".")[0]

    def path(self, part: str) -> Path:
        return self.root / self.files[part].expanduser()

    def paths(self) -> list[Path]:
        """Of all the user's data files, those that are not there yet too."""
        return list(map(self.path, self.files))

    def inputs(self) -> dict[str, str]:
        keys = {part: "file" if part == "all" else f"{part}_file" for part in sorted(self.files.keys() - {"test"})}
        return {str(self.files[part]): digest_of(self.path(part), key) for part, key in keys.items()}

    def private(self) -> list[Path]:
        """Every place that is known to hold labels."""
        return [self.root, *self.paths()]

    def read(self, part: str) -> tuple[Table, str]:
        """A part ("all", "train", "validation" or "test") as text cells, and the name of its target column."""
        raise NotImplementedError

    def read_file(self, part: str, wanted: Sequence[str], others: bool = False) -> tuple[Table, str]:
        from hillstep.tasks.supervised.data.reader import read_table

        target = self.settings.target_column
        if not target:
            rest = [name for name in read_table(self.path(part), wanted, others=True).cells if name not in wanted]
            raise UserError(f"Set data.target_column to the column to predict. {suggest('', rest)}")
        return read_table(self.path(part), [*wanted, target], others=others), target
