"""The unattended loop: ask agents for ideas, have them tried, and go on until STOP.

Coding agents' turns and trials go on side by side, and end in any order. Everything else happens here, in one thread.
"""

import random
import re
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hillstep import files
from hillstep.agents import Agent, prompt, roster, usage
from hillstep.agents.prompt import Repair
from hillstep.agents.roster import Roster
from hillstep.agents.team import Team
from hillstep.agents.tool import Tool
from hillstep.errors import Crash, UserError
from hillstep.loop import authors, iteration, working
from hillstep.loop.dispatch import Dispatcher, Notice
from hillstep.loop.events import Spending, Turn
from hillstep.loop.idea import Files, Notes
from hillstep.loop.run import Run
from hillstep.loop.state import RESEARCHER, Trial
from hillstep.text import IDEA_OUTPUT, count, one_line

CRASH_OUTPUT = 1200  # bytes of a crashed idea's output that its repair is shown
LOOK_SECONDS = 5  # between looks at the stop rules while nothing happens


@dataclass(frozen=True)
class Doing:
    """Something that will take a while has begun."""

    what: str
    waiting: bool = False  # for an agent's service to come back


@dataclass(frozen=True)
class Setback:
    """A turn brought no idea."""

    turn: Turn
    log: Path


@dataclass(frozen=True, eq=False)
class _Asked:
    """A turn that has begun."""

    number: int
    agent: str
    repair: Repair | None
    parent: int | None
    began: float


Progress = Doing | Setback | Notice | Trial


class Driver:
    """It returns at STOP, after a crashed baseline, or when no agent is left. `troubles` then says why they left."""

    def __init__(self, run: Run, team: Team, after_test: bool = False) -> None:
        self.run, self.team, self.after_test = run, team, after_test
        self.roster, self.dispatcher = Roster(team.agents, team.rules), Dispatcher(run)
        self.mending: deque[tuple[str, Repair]] = deque()  # ideas that go back to their agents
        self.repairs: dict[int, int] = {}  # for each trial in flight, the turns that have been spent on mending it
        self.thinking: dict[_Asked, threading.Thread] = {}
        self.halt = threading.Event()

    @property
    def troubles(self) -> list[str]:
        return [] if self._stopped() else self.roster.dismissals()

    def drive(self) -> Generator[Progress, None, None]:
        iteration.check_launcher(self.run)
        self._settle()
        try:
            yield from self._resume()
            yield from self._loop()
        except KeyboardInterrupt:
            self.dispatcher.cancel()
            raise
        finally:
            self._end_turns()
        self.dispatcher.conclude()

    def _resume(self) -> Iterator[Progress]:
        """What an earlier command left goes first, and what stands in the folder if no one has tried it."""
        run, state = self.run, self.run.state
        for number in state.in_flight:
            self.dispatcher.add(number)
        standing = run.standing()
        untried = working.has_untried_edits(run, standing) if state.best else not state.in_flight
        if untried and self._may_begin():
            yield self._submit(standing, iteration.admit(run, standing), RESEARCHER, None)
            return
        starts = Counter(each.files for each in state.cancelled)
        for each in list(state.cancelled):  # an agent's idea has been paid for, so it gets one more start
            if each.author != RESEARCHER and starts[each.files] == 1 and self._may_begin():
                new = run.history.read(each.commit)
                with suppress(UserError):
                    yield self._submit(new, iteration.admit(run, new, parent=each.parent), each.author, each.parent)
        if state.trials and not state.in_flight:
            last = next((turn for turn in reversed(state.turns) if turn.outcome not in ("outage", "interrupted")), None)
            if last and last.outcome == "idea":  # no turn has followed the last trial
                self._mend(state.trials[-1], last.repair)

    def _loop(self) -> Iterator[Progress]:
        dispatcher, announced = self.dispatcher, None
        while True:
            dispatcher.fill()
            if dispatcher.failure:
                self._end_turns()
            available = {} if dispatcher.has_news else self._available()
            now = time.time()
            if ready := [name for name, back_at in available.items() if back_at <= now]:
                yield from self._ask(*self._next(ready))
                continue
            busy, back_at = dispatcher.active or self.thinking, min(available.values(), default=None)
            if not (busy or back_at or dispatcher.has_news):
                return
            if not busy and back_at and back_at != announced:
                announced, clock = back_at, time.strftime("%H:%M:%S", time.localtime(back_at))
                yield Doing(f"waiting until {clock} to try again", waiting=True)
            elif busy and self.run.launching.workers > 1:
                yield self._doing("")
            step = dispatcher.next(back_at and min(back_at - now, LOOK_SECONDS))
            if isinstance(step, Trial):
                self._mend(step, self.repairs.pop(step.number, 0))
            if step:
                yield step

    def _stopped(self) -> bool:
        return self.run.decision(self.after_test).stop

    def _may_begin(self) -> bool:
        """Whether there is room for one more idea. Each that is being written or scored has an iteration set aside."""
        state, limit = self.run.state, self.run.config["autoresearch"]["max_iterations"]
        promised = len(state.trials) + len(state.in_flight) + len(self.thinking)
        return not (self.dispatcher.failure or (limit and promised >= limit) or self._stopped())

    def _available(self) -> dict[str, float]:
        """The agents that could be asked for an idea, each with the time from which it may be."""
        state, launching = self.run.state, self.run.launching
        free = launching.workers - self.dispatcher.load - len(self.thinking)
        ahead = launching.workers // 2 if launching.ahead is None else launching.ahead
        if state.best is None or free + ahead <= 0 or not self._may_begin():
            return {}
        available = self.roster.available(state.best.number, len(state.trials))
        # An agent written in Python answers at once, so it is asked at the last moment, when it knows the most.
        return {name: at for name, at in available.items() if free > 0 or isinstance(self.team.agents[name], Tool)}

    def _next(self, ready: list[str]) -> tuple[str, Repair | None]:
        while self.mending:
            name, repair = self.mending.popleft()
            if name in ready and repair.count <= self.team.rules.repairs:
                return name, repair
        if len(ready) == 1:
            return ready[0], None
        state = self.run.state
        if untried := [name for name in ready if name not in state.agents]:
            asked = Counter(each.agent for each in self.thinking)
            return min(untried, key=asked.__getitem__), None
        rng = random.Random(f"{self.run.config['autoresearch']['seed']} {self._last_turn()}")
        return roster.choose(ready, authors.records(state), rng), None

    def _last_turn(self) -> int:
        return max([self.run.state.last_turn, *(each.number for each in self.thinking)])

    def _ask(self, name: str, repair: Repair | None) -> Iterator[Progress]:
        run, agent = self.run, self.team.agents[name]
        parent = repair.parent if repair else run.trial().number
        asked = _Asked(self._last_turn() + 1, name, repair, parent, time.monotonic())
        run.fingerprints.verify(run.task, run.config, run.root)  # before anything is paid for
        writing = f"{name} is {'mending' if repair else 'writing'} an idea"
        if isinstance(agent, Tool):
            turn = agent.turn(repair, self._log(asked.number, name), self.team.rules.turn_seconds, len(self.thinking))
            self.thinking[asked] = self.dispatcher.meanwhile(
                lambda: turn(self.halt), lambda idea: self.thinking.pop(asked, None) and self._answered(asked, idea)
            )
            yield self._doing(writing)
            return
        yield self._doing(writing)
        new, state = agent.propose(), run.state
        if new is None or iteration.twin(run, new):
            self.roster.out_of_ideas(name, run.trial().number, len(state.trials) if state.in_flight else None)
        else:
            yield self._answered(asked, lambda: new)

    def _answered(self, asked: _Asked, answer: Callable[[], Files]) -> Progress:
        run, name, repair = self.run, asked.agent, asked.repair
        agent, log = self.team.agents[name], self._log(asked.number, name)
        new, outcome, reason = None, "idea", ""
        try:
            new = answer()
            notes = iteration.admit(run, new, parent=asked.parent)
        except UserError as error:
            outcome, reason = "refused", one_line(prompt.refusal(str(error)), 500)
        except Crash as crash:
            output = _output(log)
            outage, said = usage.outage(output), usage.last_words(output)
            outcome, reason = ("outage", outage) if outage else ("failed", f"{crash}; it said: {said or 'nothing'}")
        mended, seconds, spent = repair.count if repair else 0, time.monotonic() - asked.began, _spending(agent, log)
        turn = Turn(
            agent=name,
            outcome=outcome,
            reason=reason,
            repair=mended,
            seconds=seconds,
            spending=spent,
            number=asked.number,
        )
        run.append(turn)
        self.roster.note(turn)
        if new and outcome == "idea":
            if spent.cost is None and run.config["autoresearch"].get("max_cost"):
                self.roster.dismiss(name, "reported no cost, so autoresearch.max_cost could not stop it (agent.price)")
            self.repairs[run.state.next_number] = mended
            return self._submit(new, notes, name, asked.parent)
        if isinstance(agent, Tool) and new:
            self.mending.append((name, Repair(new, f"hillstep refused it: {reason}", mended + 1, asked.parent)))
        elif isinstance(agent, Tool) and repair and outcome == "outage":
            self.mending.append((name, repair))
        return Setback(turn, log)

    def _submit(self, new: Files, notes: Notes, author: str, parent: int | None) -> Doing:
        run = self.run
        run.fingerprints.verify(run.task, run.config, run.root)
        self.dispatcher.add(iteration.submit(run, new, notes, author, parent))
        return self._doing(f"scoring “{one_line(notes.title, 64)}”")

    def _doing(self, what: str) -> Doing:
        if self.run.launching.workers == 1:
            return Doing(what)
        running, waiting = count(len(self.dispatcher.active), "trial"), len(self.dispatcher.waiting)
        return Doing(f"{running} running, {waiting} waiting, {count(len(self.thinking), 'idea')} being written")

    def _mend(self, trial: Trial, repairs: int) -> None:
        """Sends a trial back to its agent, if it crashed from a slip."""
        run, author = self.run, trial.idea.author
        if not (isinstance(self.team.agents.get(author), Tool) and authors.slipped(trial.verdict)):
            return
        problem = f"It crashed as trial {trial.number}: {trial.verdict.reason}"
        # A traceback names the copy that was scored, which would lead the agent into the workspace.
        scored = rf"({re.escape(str(run.root))}|/[^\s\"']*)/runs/{re.escape(run.name)}/jobs/\d+/\d+"
        if output := re.sub(scored, run.task.editable or ".", _output(run.log(trial.number))[-4 * CRASH_OUTPUT :]):
            lines = output[-CRASH_OUTPUT:].strip().splitlines()
            problem += "\n\nThe end of its output:\n\n" + "\n".join(f"    {IDEA_OUTPUT}{line}" for line in lines)
        self.mending.append(
            (author, Repair(run.history.read(trial.idea.commit), problem, repairs + 1, trial.idea.parent))
        )

    def _end_turns(self) -> None:
        if self.thinking:
            self.halt.set()
            for thread in self.thinking.values():
                thread.join()
            self.thinking.clear()
            self._settle()

    def _settle(self) -> None:
        """Records the turns that were cut short, which only their logs tell of."""
        state = self.run.state
        logs = {path.name for path in (self.run.folder / "turns").glob("*.log")}
        begun = {int(word) for name in logs if (word := name.partition("-")[0]).isdecimal()}
        for number in sorted(begun - {turn.number or place for place, turn in enumerate(state.turns, start=1)}):
            for name, agent in self.team.agents.items():
                if (log := self._log(number, name)).name in logs:
                    spent = _spending(agent, log)
                    self.run.append(Turn(agent=name, outcome="interrupted", spending=spent, number=number))

    def _log(self, number: int, name: str) -> Path:
        plain = re.sub(r"[^\w-]+", "_", name)[:60]
        suffix = "" if plain == name else f"-{files.digest(name)[:4]}"
        return self.run.folder / "turns" / f"{number}-{plain}{suffix}.log"


def _output(log: Path) -> str:
    return log.read_text("utf-8", "replace") if log.is_file() else ""


def _spending(agent: Agent | Tool, log: Path) -> Spending:
    if isinstance(agent, Tool):
        return agent.spending(_output(log))
    return Spending(0.0, 0, 0) if type(agent).__module__.startswith("hillstep.") else Spending()
