"""What a run of a supervised task delivers: predictions, a transformer, and a model to take away."""

from hillstep.errors import UserError
from hillstep.loop.run import Run
from hillstep.loop.state import Trial
from hillstep.tasks import Samples
from hillstep.tasks.supervised.task import SupervisedTask


def delivers(run: Run, trial: Trial) -> bool:
    return isinstance(run.task, SupervisedTask) and trial.verdict.status != "crash"


def chosen(run: Run, name: str | None) -> Trial:
    """A trial that has something to deliver, the best by default."""
    if not isinstance(run.task, SupervisedTask):
        instead = "`hillstep sample` has its model write text, and " if isinstance(run.task, Samples) else ""
        raise UserError(
            f"Run {run.name} has no features and predicts no rows: only runs of supervised tasks do. "
            f"{instead}`hillstep export` writes its best idea. Pick another run with run.name=NAME."
        )
    trial = run.trial(name)
    if not delivers(run, trial):
        raise UserError(f"Trial {trial.number} crashed, so it has no features and no model. Pick another.")
    return trial


def verify(run: Run) -> None:
    """The data must be the run's. The code need not: a finished run outlives an upgrade."""
    if changed := run.fingerprints.changed_inputs(run.task, run.config, run.root):
        raise UserError(
            f"{', '.join(changed)} changed after run {run.name} began, so its model cannot be made again. Put back "
            f"the original, or score the idea on the new data with `hillstep new --from {run.name}`."
        )
