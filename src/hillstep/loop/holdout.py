"""The test split, which is opened once."""

from dataclasses import dataclass
from pathlib import Path

from hillstep import files
from hillstep.errors import Crash, UserError
from hillstep.loop import outputs
from hillstep.loop.events import Tested
from hillstep.loop.run import Run
from hillstep.loop.state import Trial
from hillstep.tasks import Compares, Measurement


@dataclass(frozen=True)
class Result:
    trial: Trial
    tested: Tested
    stored: bool  # from an earlier opening


def open_test(run: Run, name: str | None = None, reopen: bool = False, output: Path | None = None) -> Result:
    """Scores a trial, the best by default. Asking again gives the stored result; any other opening takes `reopen`."""
    trial = run.trial(name)
    if trial.verdict.status == "crash":
        raise UserError(f"Trial {trial.number} crashed, so it cannot be tested.")
    if output:
        output = outputs.checked(run, output)
        if output.suffix.lower() != ".csv" or output.is_dir():
            raise UserError(f"--output must name a .csv file, which {output} is not.")
    split = run.task.test_fingerprint()
    tested = next((t for t in reversed(run.state.tests) if t.trial == trial.number and split in (None, t.split)), None)
    result = Result(trial, tested or _open(run, trial, split, reopen), stored=bool(tested))
    if output:
        if not files.intact(predictions(run, result.tested), _whole):
            with files.staged(predictions(run, result.tested)) as draft:
                _score(run, trial, draft)
        files.write(output, predictions(run, result.tested).read_bytes())
    return result


def _open(run: Run, trial: Trial, split: str | None, reopen: bool) -> Tested:
    if split is None:
        raise UserError(
            "There is no test split yet. Put its files where the config names them, then try again. If the config "
            f"names none (such as data.test_file or command.test), add one, then `hillstep new --from {run.name}`."
        )
    openings = [(each.name, t) for each in Run.all(run.root) for t in each.state.tests if t.split == split]
    earlier = [(run.name, t) for t in run.state.tests] or ([] if run.task.demo else openings)
    if earlier and not reopen:
        name, tested = earlier[0]
        raise UserError(
            f"The test split was already opened, for trial {tested.trial} of run {name}. Choosing between several "
            "test scores makes the chosen one look better than it is. To open it again all the same, pass --reopen: "
            "the report will say so."
        )
    draft = run.folder / ".test-predictions.csv"  # no one sees these before the journal has counted the opening
    try:
        measurement = _score(run, trial, draft)
        tested = Tested(
            trial=trial.number,
            score=measurement.score,
            split=split,
            opening=len(openings) + 1,
            trials_before=len(run.state.trials),
            details=measurement.details,
            estimates=[vars(estimate) for estimate in measurement.estimates],
            shared=measurement.shared,
        )
        run.append(tested)
        if draft.exists():
            files.write(predictions(run, tested), draft.read_bytes())
    finally:
        files.remove(draft)
    return tested


def _score(run: Run, trial: Trial, output: Path) -> Measurement:
    try:
        with run.bench(trial) as bench:
            if trial is run.state.keeps[0] or not isinstance(run.task, Compares):
                return run.task.test(bench, output)
            with run.bench(run.state.keeps[0]) as baseline:
                return run.task.compare(bench, baseline, output)
    except Crash as crash:
        raise UserError(
            f"Trial {trial.number} failed on the test split, and no opening was counted: {crash}"
        ) from crash


def predictions(run: Run, tested: Tested) -> Path:
    return run.folder / f"test-predictions-{tested.trial}-{tested.split[:8]}.csv"


def _whole(path: Path) -> bytes | None:
    content = path.read_bytes()
    return content if content.endswith(b"\n") else None
