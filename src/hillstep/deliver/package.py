"""A trial's features and model in a folder that needs no workspace: writing one, and opening it again."""

import json
import shutil
import weakref
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from hillstep import files, provenance, sandbox
from hillstep.deliver import manual, sheets
from hillstep.deliver.predictor import Predictor
from hillstep.deliver.scored import Scored
from hillstep.errors import UserError
from hillstep.loop import idea
from hillstep.loop.run import Run
from hillstep.loop.state import Trial
from hillstep.loop.worker import make_task
from hillstep.tasks import Bench
from hillstep.tasks.tables.fitted import Fitted, load
from hillstep.tasks.tables.task import PREPARED

FORMAT = 2  # a later hillstep opens every earlier one
MODEL = "model"  # the folder. It is laid out as the task's cache is, without the test rows
ABOUT, PICKLE = "about.json", "final.pickle"


def write(run: Run, trial: Trial, folder: Path, table_format: str, note: Callable[[str], None]) -> None:
    with closing(Scored(run, trial, note)) as scored:
        table, model, task = scored.feature_table(), scored.model(), scored.study.task
        sheets.write(table, folder / f"features.{table_format}")
        config = {block: run.config[block] for block in ("task", "autoresearch", *task.blocks)}
        targets = provenance.targets(config["task"]) + provenance.targets(config["model"])
        own = {path.relative_to(run.root): path for path in provenance.own_files(targets, run.root)}
        copies = {Path(name): task.cache / name for name in PREPARED} | own
        for name, path in copies.items():
            with files.staged(folder / MODEL / name) as draft:
                shutil.copyfile(path, draft)
        model.save(folder / MODEL / PICKLE)
        about = {"format": FORMAT, "title": trial.idea.title, "config": config, "names": scored.features.names}
        about |= {"files": sorted(run.history.read(trial.idea.commit)), "versions": scored.versions}
        files.write(folder / MODEL / ABOUT, json.dumps(about, indent=2))
        files.write(folder / "README.md", manual.readme(scored, f"features.{table_format}"))


def _refuse(folder: Path, cause: object) -> NoReturn:
    raise UserError(
        f"{folder} is not a whole export of a run on a table ({cause}). `hillstep export -o DIR` writes one."
    ) from None


class Package:
    def __init__(self, folder: Path) -> None:
        try:
            self.about = json.loads((folder / MODEL / ABOUT).read_bytes())
            self.files = {name: (folder / "idea" / name).read_bytes() for name in self.about["files"]}
        except (OSError, ValueError) as error:
            _refuse(folder, error)
        if self.about["format"] > FORMAT:
            raise UserError(f"{folder} comes from a later hillstep. Install the versions in its README.md.")
        self.folder = folder
        task: Any = make_task(self.about["config"], folder / MODEL)
        task.cache = folder / MODEL
        task.source.private = lambda: [folder]
        task.rebuild = lambda: _refuse(folder, "its rows cannot be read")
        self.study = task.study
        self._stack = ExitStack()
        weakref.finalize(self, self._stack.close)
        self._fitted: Fitted | None = None

    def close(self) -> None:
        self._stack.close()
        vars(self).pop("predictor", None)

    @cached_property
    def predictor(self) -> Predictor:
        scratch = self._stack.enter_context(sandbox.scratch_folder())
        idea.export(scratch / "idea", self.files)
        return self._stack.enter_context(
            closing(Predictor(self.study, Bench(scratch / "idea", scratch, scratch / "log")))
        )

    def model(self) -> Fitted:
        if self._fitted is None:
            if (needed := self.about["versions"]["scikit-learn"]) != provenance.versions()["scikit-learn"]:
                raise UserError(
                    f"The fitted model works only with scikit-learn=={needed}. Install that, or fit a model of your "
                    "own on the transformer."
                )
            self._fitted = load(self.study, self.folder / MODEL / PICKLE)
        return self._fitted
