"""hillstep from Python: `hillstep.open(workspace)` for a run, and `hillstep.load(folder)` for an export."""

from __future__ import annotations

import os
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from hillstep import workspace
from hillstep.errors import UserError
from hillstep.loop.run import Run
from hillstep.loop.selection import named_run, select
from hillstep.predict import chosen, verify

if TYPE_CHECKING:
    import pandas as pd

    from hillstep.predict.package import Package
    from hillstep.predict.scored import Scored
    from hillstep.predict.transformer import Transformer

TrialName = int | str | None  # a number, title or commit; the best if None
_SKIP = "Correct them, or pass skip=True to go on without them."


def open(folder: str | os.PathLike[str] = ".", run: str | None = None) -> OpenRun:
    """The current run of the workspace that holds `folder`, or the run of that name."""
    start = Path(folder).expanduser().resolve()
    if not start.exists():
        raise UserError(f"There is no {start}. Name the folder that holds {workspace.RUN_INFO}.")
    root = workspace.find(start)
    return OpenRun(root, (named_run(root, run) if run else select(root, []).existing()).name)


def load(folder: str | os.PathLike[str]) -> Exported:
    """What `hillstep export` wrote for a run on a table."""
    from hillstep.predict.package import Package

    return Exported(Package(Path(folder).expanduser().resolve(), _note))


class _Closing:
    """A process that runs the idea stays between predictions. It ends with `close`, `with`, or this object."""

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class OpenRun(_Closing):
    """Each call sees the run as it stands then, so this works while the run goes on."""

    def __init__(self, root: Path, name: str) -> None:
        self.root, self.name = root, name
        self._lock = threading.RLock()
        self._last: Scored | None = None

    def __repr__(self) -> str:
        return f"hillstep.open({str(self.root)!r}, run={self.name!r})"

    def trials(self) -> pd.DataFrame:
        """A row for each trial, by its number, with the fields of `hillstep train --json`."""
        import pandas as pd

        trials = [trial.as_dict() for trial in self._run().state.trials]
        return pd.DataFrame(trials, columns=None if trials else ["trial"]).set_index("trial")

    def predict(self, rows: Any, trial: TrialName = None, skip: bool = False) -> pd.DataFrame:
        """`rows`, with the prediction, a 90% interval or set of classes, and a flag for the unfamiliar.

        `rows` is a file, a DataFrame, or formulas. With `skip`, a bad row stays, with its cause and no prediction.
        """
        with self._lock:
            return _predict(self._scored(trial), rows, skip)

    def features(self, rows: Any = None, trial: TrialName = None) -> pd.DataFrame:
        """The features of `rows`; without any, the table of the training and validation rows that `export` writes."""
        import pandas as pd

        from hillstep.predict import sheets

        with self._lock:
            scored = self._scored(trial)
            if rows is None:
                return sheets.frame(scored.feature_table())
            table, frame = _read(scored, rows)
            values = scored.predictor.features(table, scored.features, "Correct them, or leave them out.")
            return pd.DataFrame(values, None if frame is None else frame.index, scored.feature_names())

    def transformer(self, trial: TrialName = None) -> Transformer:
        """The idea as a scikit-learn transformer, which needs no workspace."""
        from hillstep.predict.transformer import Idea, Transformer

        with self._lock:
            scored = self._scored(trial)
            idea, files = scored.trial.idea, dict(scored.run.history.read(scored.trial.idea.commit))
            return Transformer(Idea.of(scored.evaluator, idea.title, files, scored.features.names))

    def export(
        self, folder: str | os.PathLike[str] | None = None, trial: TrialName = None, format: str = "csv"
    ) -> Path:
        """As `hillstep export` does. Returns the folder."""
        from hillstep.publish import export

        if format not in ("csv", "parquet"):
            raise UserError(f"The features can be 'csv' or 'parquet', not '{format}'.")
        run, target = self._run(), None if folder is None else Path(folder).expanduser().absolute()
        with self._lock:
            return export.write(run, run.trial(_name(trial)), target, format, _note)

    def close(self) -> None:
        with self._lock:
            if self._last:
                self._last.close()
            self._last = None

    def _run(self) -> Run:
        return select(self.root, [f"run.name={self.name}"]).existing()

    def _scored(self, name: TrialName) -> Scored:
        from hillstep.predict.scored import Scored

        run = self._run()
        trial = chosen(run, _name(name))
        if self._last and (self._last.trial, self._last.run.state.started) == (trial, run.state.started):
            verify(run)
        else:
            self.close()
            self._last = Scored(run, trial, _note)
        return self._last


class Exported(_Closing):
    def __init__(self, package: Package) -> None:
        self._package, self._lock = package, threading.RLock()

    def __repr__(self) -> str:
        return f"hillstep.load({str(self._package.folder)!r})"

    def predict(self, rows: Any, skip: bool = False) -> pd.DataFrame:
        """As the run itself predicts."""
        with self._lock:
            return _predict(self._package, rows, skip)

    def transformer(self) -> Transformer:
        """The idea as a scikit-learn transformer, which no longer needs the folder."""
        from hillstep.predict.transformer import Idea, Transformer

        package = self._package
        return Transformer(Idea.of(package.evaluator, package.about["title"], package.files, package.about["names"]))

    def close(self) -> None:
        with self._lock:
            self._package.close()


def _read(source: Scored | Package, rows: Any) -> tuple[Any, Any]:
    """As a table of text, and as a DataFrame unless they are in a file."""
    from hillstep.predict import given

    schema = source.evaluator.schema
    if given.is_file(rows, schema):
        return given.from_file(rows, schema), None
    frame = given.as_frame(rows, schema)
    return given.from_frame(frame, schema), frame


def _predict(source: Scored | Package, rows: Any, skip: bool) -> pd.DataFrame:
    import pandas as pd

    from hillstep.predict import sheets

    table, frame = _read(source, rows)
    columns = source.predictor.predict(table, source.model, skip, _SKIP)
    if frame is None:
        return sheets.frame(sheets.beside(table, columns))
    kept = frame.set_axis(sheets.making_way(list(frame.columns), columns), axis=1)
    return pd.concat([kept, sheets.frame(list(columns.items())).set_axis(frame.index)], axis=1)


def _name(trial: TrialName) -> str | None:
    return None if trial is None else str(trial)


def _note(message: str) -> None:
    print(message, file=sys.stderr)
