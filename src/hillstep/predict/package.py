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
from hillstep.config import migrated
from hillstep.errors import Crash, UserError
from hillstep.loop import fingerprints, idea
from hillstep.loop.run import Run
from hillstep.loop.state import Trial
from hillstep.loop.worker import make_task
from hillstep.predict import sheets
from hillstep.predict.predictor import Predictor
from hillstep.predict.scored import Scored
from hillstep.tasks import Bench
from hillstep.tasks.supervised.final import fitted
from hillstep.tasks.supervised.final.fitted import Fitted
from hillstep.tasks.supervised.scoring import idea_model
from hillstep.text import number, one_line

FORMAT = 2  # a later hillstep opens every earlier one. 1 had module paths in its model's file
MODEL = "model"  # the folder. It is laid out as the task's cache is, without the test rows
ABOUT, PICKLE = "about.json", "final.pickle"


def write(run: Run, trial: Trial, folder: Path, table_format: str, note: Callable[[str], None]) -> None:
    with closing(Scored(run, trial, note)) as scored:
        table, model, task = scored.feature_table(), scored.model(), scored.evaluator.task
        sheets.write(table, folder / f"features.{table_format}")
        config = {block: run.config[block] for block in ("task", "autoresearch", *task.blocks)}
        own = {path.relative_to(run.root): path for path in provenance.own_files(task.plugins, run.root)}
        copies = {Path(name): task.cache / name for name in task.prepared_files} | own
        for name, path in copies.items():
            with files.staged(folder / MODEL / name) as draft:
                shutil.copyfile(path, draft)
        fitted.save(model, folder / MODEL / PICKLE)
        about = {"format": FORMAT, "title": trial.idea.title, "config": config, "names": scored.features.names}
        about |= {"files": sorted(run.history.read(trial.idea.commit)), "versions": scored.versions}
        files.write(folder / MODEL / ABOUT, json.dumps(about, indent=2))
        files.write(folder / "README.md", readme(scored, f"features.{table_format}"))


def _refuse(folder: Path, cause: object) -> NoReturn:
    raise UserError(
        f"{folder} is not a whole export of a run on a table ({cause}). `hillstep export -o DIR` writes one."
    ) from None


class Package:
    def __init__(self, folder: Path, note: Callable[[str], None]) -> None:
        try:
            self.about = json.loads((folder / MODEL / ABOUT).read_bytes())
            self.files = {name: (folder / "idea" / name).read_bytes() for name in self.about["files"]}
        except (OSError, ValueError) as error:
            _refuse(folder, error)
        if self.about["format"] > FORMAT:
            raise UserError(f"{folder} comes from a later hillstep. Install the versions in its README.md.")
        self.folder, self.note = folder, note
        task: Any = make_task(migrated(self.about["config"]), folder / MODEL)
        task.cache = folder / MODEL
        task.source.private = lambda: [folder]
        task.rebuild = lambda: _refuse(folder, "its rows cannot be read")
        self.evaluator = task.evaluator
        self._stack = ExitStack()
        weakref.finalize(self, self._stack.close)
        self._fitted: Fitted | None = None

    def close(self) -> None:
        if self._fitted and "bench" in vars(self) and idea_model.home(self.bench.idea):
            self._fitted.close()
            self._fitted = None  # its process ran the files that are about to go
        self._stack.close()
        for name in ("bench", "predictor"):
            vars(self).pop(name, None)

    @cached_property
    def bench(self) -> Bench:
        scratch = self._stack.enter_context(sandbox.scratch_folder())
        idea.export(scratch / "idea", self.files)
        return Bench(scratch / "idea", scratch, scratch / "log")

    @cached_property
    def predictor(self) -> Predictor:
        return self._stack.enter_context(closing(Predictor(self.evaluator, self.bench)))

    def model(self) -> Fitted:
        self._fitted = self._fitted or self._stored() or self._refitted()
        return self._fitted

    def _stored(self) -> Fitted | None:
        """An estimator's file holds only for the version of its library that wrote it."""
        then, now = self.about["versions"], fingerprints.harness(self.evaluator.task).versions
        named = (name for name in provenance.ESTIMATORS if name in str(self.about["config"]["model"]))
        used = {"scikit-learn", *named, *["lightgbm"] * (self.about["format"] > 1)}
        used = now.keys() & (now if idea_model.home(self.bench.idea) else used)  # an idea's model may hold anything
        if changed := [name for name in sorted(used) if then.get(name, now[name]) != now[name]]:
            cause = f"it was made with {changed[0]} {then[changed[0]]}, and this is {now[changed[0]]}"
        else:
            try:
                stored: Fitted = fitted.load(self.evaluator, self.bench, self.folder / MODEL / PICKLE)
                return stored
            except UserError as error:
                cause = str(error)
        self.note(f"Fitting the model again from the export's rows, since {cause}. Predictions may differ a little.")
        return None

    def _refitted(self) -> Fitted:
        known = self.predictor.known
        try:
            return fitted.fit(self.evaluator, self.bench, known, self.evaluator.featurize(self.bench, known, known[:0]))
        except Crash as crash:
            raise UserError(f"The idea in {self.folder} fails on its own rows: {crash}") from crash


def readme(scored: Scored, table: str) -> str:
    run, trial, schema, versions = scored.run, scored.trial, scored.evaluator.schema, scored.versions
    needed = [name for name in versions if name != "python"]
    rows = json.dumps(schema.example if schema.example and len(schema.columns) == 1 else "new.csv")
    facts = {
        "run": run.name,
        "trial": f"{trial.number}, {trial.idea.title}",
        "problem": run.description,
        run.state.goal.score: number(trial.verdict.score),
        "inputs": ", ".join(schema.columns),
        "features": len(scored.feature_names()),
        "final model": scored.model().final.description,
    }
    listing = "\n".join(f"    {name}: {one_line(str(value), 2000)}" for name, value in facts.items())  # never markup
    return f"""\
# A hillstep export

{listing}

## Use

It needs no workspace. It opens in any later hillstep. It was made with Python {versions["python"]} and
these versions, and `idea/idea.md` names whatever else the idea imports:

    {" ".join(f"{name}=={versions[name]}" for name in needed)}

```python
import hillstep

exported = hillstep.load(".")  # this folder
exported.predict({rows})  # a DataFrame: the prediction, a 90% interval or set of classes, and a flag
```

The features alone, for a model of your own. `X` is a DataFrame with the inputs above:

```python
from sklearn.ensemble import ExtraTrees{"Classifier" if scored.evaluator.schema.classes else "Regressor"} as Forest
from sklearn.pipeline import make_pipeline

pipeline = make_pipeline(exported.transformer(), Forest()).fit(X, y)
```

The transformer holds a copy of the idea, so a pickled pipeline no longer needs this folder. It runs the idea's code
unconfined, and `predict` opens a pickle: load only exports that you trust.

## Files

| File | |
|---|---|
| `idea/` | The idea's code, and in `idea.md` the reasons for it. |
| `{table}` | The training and validation rows with their targets and features. It has no test row. |
| `model/` | The final model, and the training and validation rows that it was fitted on. |
| `experiments.json` | Every trial of the run. |
"""
