"""Takes submitted trials to their verdicts, as many at a time as there are workers.

All that is written is written by the thread that calls `Dispatcher`. Other threads only wait, and post what is to be
done next.
"""

import json
import queue
import threading
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from hillstep import files, launchers
from hillstep.errors import UserError
from hillstep.launchers import Launcher
from hillstep.loop import jobs, ledger, worker, working
from hillstep.loop.events import Cancelled, Recorded
from hillstep.loop.run import Run
from hillstep.loop.state import Trial
from hillstep.text import count

T = TypeVar("T")


@dataclass(frozen=True)
class Notice:
    """Something that happened to a trial, short of a verdict."""

    trial: int
    what: str


class Dispatcher:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.waiting: deque[int] = deque()  # for a worker
        self.active: dict[int, Launcher] = {}
        self.failure: Exception | None = None  # once there is one, nothing more starts
        self._inbox: queue.SimpleQueue[Callable[[], Any]] = queue.SimpleQueue()
        self._losses: Counter[int] = Counter()
        self._inherited: set[int] = set()

    @property
    def load(self) -> int:
        return len(self.waiting) + len(self.active)

    def add(self, number: int) -> None:
        """Takes on a trial that is in flight, from wherever it stands."""
        if launcher := started_by(self.run, number):
            self._inherited.add(number)
            if launcher is not self.run.launcher:
                try:
                    launcher.check()
                except UserError:  # the user has left that cluster behind
                    launcher = self.run.launcher
            self._watch(number, launcher)
        else:
            self.waiting.append(number)

    def fill(self) -> None:
        """Starts waiting trials on free workers."""
        run = self.run
        while self.waiting and not self.failure and len(self.active) < run.launching.workers:
            number, launcher = self.waiting.popleft(), run.launcher
            try:
                self.active[number] = launcher
                job_files = jobs.write(run, number, travelling=not launcher.shares_files)
                launcher.start(worker.ENTRY, run.job(number), job_files)
            except UserError as error:
                del self.active[number]
                self._fail(number, error)
            else:
                self._watch(number, launcher)

    def meanwhile(self, work: Callable[[], T], then: Callable[[Callable[[], T]], Any]) -> threading.Thread:
        """Does `work` in a thread. A later `next` calls `then` with a function that gives its result, or raises."""

        def call() -> None:
            try:
                result = work()
            except BaseException as error:
                failure = error

                def outcome() -> T:
                    raise failure

                self._inbox.put(lambda: then(outcome))
            else:
                self._inbox.put(lambda: then(lambda: result))

        thread = threading.Thread(target=call, daemon=True)
        thread.start()
        return thread

    def next(self, seconds: float | None = None) -> Any:
        """Deals with the next thing that ends, and returns what came of it. None if nothing ends in time."""
        try:
            step = self._inbox.get(timeout=seconds)
        except queue.Empty:
            return None
        return step()

    @property
    def has_news(self) -> bool:
        return not self._inbox.empty()

    def conclude(self) -> None:
        """Raises what went wrong, if anything did, once the trials that were running have their verdicts."""
        if self.failure:
            self.cancel()
            raise self.failure

    def cancel(self) -> None:
        """A trial that did finish is left for the next command to record."""
        run = self.run
        for number, launcher in self.active.items():
            launcher.cancel(run.job(number))
        for number in (*self.active, *self.waiting):
            if number in run.state.in_flight and not (jobs.verdict(run, number) or jobs.earlier(run, number)):
                _cancel(run, number)
        self.active.clear()
        self.waiting.clear()

    def _watch(self, number: int, launcher: Launcher) -> None:
        self.active[number], job = launcher, self.run.job(number)
        self.meanwhile(lambda: launcher.wait(job), lambda waited: self._ended(number, waited))

    def _ended(self, number: int, waited: Callable[[], None]) -> Trial | Notice | None:
        run, job, launcher = self.run, self.run.job(number), self.active.pop(number)
        waited()
        inherited = number in self._inherited
        self._inherited.discard(number)
        if found := jobs.verdict(run, number):
            if not launcher.shares_files:  # the worker has checked only its copy
                try:
                    run.fingerprints.verify(run.task, run.config, run.root)
                except UserError as error:
                    return self._fail(number, error)
            if jobs.holds(run.state, found):
                verdict = jobs.completed(run.state, number, found, jobs.earlier(run, number))
                run.append(Recorded(trial=number, verdict=verdict))  # the commit point
                return tidy(run, number)
            jobs.set_aside(run, number)
            self.waiting.appendleft(number)
            return Notice(number, f"is judged again, since trial {run.trial().number} has become the best")
        if inherited:  # whatever stood in its way may have been mended since
            self.waiting.append(number)
            return Notice(number, "was left without a verdict, and starts again")
        if (refusal := job / launchers.REFUSAL).exists():
            return self._fail(number, UserError(refusal.read_text("utf-8")))
        self._losses[number] += 1
        if self._losses[number] > run.launching.retries:
            output = ""
            with suppress(FileNotFoundError):
                output = (job / launchers.WORKER_LOG).read_text("utf-8", "replace")[-2000:]
            times = count(self._losses[number], "time")
            lost = f"The worker for trial {number} was lost {times}, perhaps for lack of memory or disk.\n{output}"
            return self._fail(number, OSError(lost))
        self.waiting.appendleft(number)
        return Notice(number, "lost its worker, and starts again")

    def _fail(self, number: int, error: Exception) -> Notice | None:
        _cancel(self.run, number)
        first, self.failure = self.failure is None, self.failure or error
        waits = f"cannot be scored, so the run stops once those that are running have ended: {error}"
        return Notice(number, waits) if first and self.active else None


def started_by(run: Run, number: int) -> Launcher | None:
    """The launcher that a trial's job was given to, if it has a job."""
    if not run.job(number).exists():
        return None
    with suppress(FileNotFoundError):
        block = json.loads((run.job(number) / jobs.LAUNCHER).read_bytes())
        if block["_target_"] != run.config["launcher"]["_target_"]:
            return run.make_launcher(block)
    return run.launcher


def tidy(run: Run, number: int) -> Trial:
    """All that follows from a recorded verdict, in steps that can be repeated. The job's folder goes last."""
    trial, best = run.state.by_number[number], run.state.best
    if (found := run.job(number) / worker.FINDINGS).exists():
        files.write(run.findings(number), found.read_bytes())
    working.put_back_best(run, trial)
    if best and trial.kept:
        run.history.point("refs/heads/main", best.idea.commit)
    parent = run.state.by_number.get(trial.idea.parent or 0)
    since = parent.idea.commit if parent else None
    run.history.mirror(run.root, run.name, number, trial.idea.commit, since, trial is best)
    ledger.write(run)
    if not trial.kept:
        files.remove(run.artifacts(number))
    files.remove(run.job(number))
    return trial


def _cancel(run: Run, number: int) -> None:
    commit = run.state.in_flight[number].commit
    run.history.point(f"refs/cancelled/{commit}", commit)
    for path in (run.job(number), run.artifacts(number)):
        files.remove(path)
    run.append(Cancelled(trial=number))
