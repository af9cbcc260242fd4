"""The unattended loop: ask an agent for an idea, try it, and go on until STOP."""

import random
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hillstep import files
from hillstep.agents import Agent, bandit, prompt, reports
from hillstep.agents.prompt import Repair
from hillstep.agents.roster import Roster
from hillstep.agents.team import Team
from hillstep.agents.tool import Tool
from hillstep.errors import Crash, UserError
from hillstep.loop import authors, iteration, working
from hillstep.loop.events import Spending, Turn
from hillstep.loop.idea import Files, Notes
from hillstep.loop.run import Run
from hillstep.loop.state import Trial
from hillstep.text import one_line

CRASH_OUTPUT = 1200  # bytes of a crashed idea's output that its repair is shown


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


Progress = Doing | Setback | Trial


class Driver:
    """It returns at STOP, after a crashed baseline, or when no agent is left. `troubles` then says why they left."""

    def __init__(self, run: Run, team: Team, after_test: bool = False) -> None:
        self.run, self.team, self.after_test = run, team, after_test
        self.roster = Roster(team.agents, team.rules)
        self.refused: tuple[str, Repair] | None = None  # an agent, and its idea that was just sent back

    @property
    def troubles(self) -> list[str]:
        return [] if self._stopped() else self.roster.dismissals()

    def drive(self) -> Iterator[Progress]:
        run = self.run
        self._settle()
        standing = run.standing()
        # What stands in the folder goes first, if it is the baseline or an edit that no one has tried.
        if not self._stopped() and (run.state.best is None or working.has_untried_edits(run, standing)):
            yield from self._try(standing, iteration.admit(run, standing), iteration.RESEARCHER)
        elif not self._stopped() and (cancelled := self._cancelled()):
            yield from self._try(*cancelled)
        while run.state.best and not self._stopped() and (available := self.roster.available(run.state.best.number)):
            now = time.time()
            if ready := [name for name, back_at in available.items() if back_at <= now]:
                yield from self._turn(*self._next(ready))
            else:
                yield from self._wait(min(available.values()))

    def _stopped(self) -> bool:
        return self.run.decision(self.after_test).stop

    def _next(self, ready: list[str]) -> tuple[str, Repair | None]:
        state, mending = self.run.state, self.refused or self._crashed()
        self.refused = None
        if mending and mending[0] in ready and mending[1].count <= self.team.rules.repairs:
            return mending
        if len(ready) == 1:
            return ready[0], None
        rng = random.Random(f"{self.run.config['autoresearch']['seed']} {len(state.turns)}")
        return bandit.choose(ready, authors.records(state), rng), None

    def _turn(self, name: str, repair: Repair | None) -> Iterator[Progress]:
        run, agent, log, began = self.run, self.team.agents[name], self._log(name), time.monotonic()
        run.seal.verify(run.task, run.config, run.root)  # before anything is paid for
        yield Doing(f"{name} is {'mending' if repair else 'writing'} an idea")
        new, outcome, reason = None, "idea", ""
        if not isinstance(agent, Tool) and (new := agent.propose()) is None:
            self.roster.out_of_ideas(name, run.trial().number)
            return
        try:
            if isinstance(agent, Tool):
                new = agent.work(repair, log, self.team.rules.turn_seconds)
            notes = iteration.admit(run, new or {})
        except UserError as error:
            outcome, reason = "refused", one_line(prompt.refusal(str(error)), 500)
        except Crash as crash:
            output = _output(log)
            outage, said = reports.outage(output), reports.last_words(output)
            outcome, reason = ("outage", outage) if outage else ("failed", f"{crash}; it said: {said or 'nothing'}")
        except KeyboardInterrupt:
            self._settle()
            raise
        count, seconds = repair.count if repair else 0, time.monotonic() - began
        spent = _spending(agent, log)
        turn = Turn(agent=name, outcome=outcome, reason=reason, repair=count, seconds=seconds, spending=spent)
        run.append(turn)
        self.roster.note(turn)
        if new and outcome == "idea":
            if spent.cost is None and run.config["autoresearch"].get("max_cost"):
                self.roster.dismiss(name, "reported no cost, so autoresearch.max_cost could not stop it (agent.price)")
            yield from self._try(new, notes, name)
            return
        if isinstance(agent, Tool) and new:
            self.refused = name, Repair(new, f"hillstep refused it: {reason}", count + 1)
        elif isinstance(agent, Tool) and repair and outcome == "outage":
            self.refused = name, repair
        yield Setback(turn, log)

    def _try(self, new: Files, notes: Notes, author: str) -> Iterator[Progress]:
        run = self.run
        run.seal.verify(run.task, run.config, run.root)
        number = iteration.submit(run, new, notes, author)
        yield Doing(f"scoring “{one_line(run.state.in_flight[number].title, 64)}”")
        yield iteration.finish(run, number)

    def _wait(self, until: float) -> Iterator[Progress]:
        yield Doing(f"waiting until {time.strftime('%H:%M:%S', time.localtime(until))} to try again", waiting=True)
        while (left := until - time.time()) > 0 and not self._stopped():
            time.sleep(min(left, 5))

    def _crashed(self) -> tuple[str, Repair] | None:
        """The last trial, if it crashed from a slip and no turn has followed it."""
        run, trial = self.run, self.run.state.trials[-1]
        turns = [turn for turn in run.state.turns if turn.outcome not in ("outage", "interrupted")]
        by_a_tool = isinstance(self.team.agents.get(trial.idea.author), Tool)
        if not (by_a_tool and authors.slipped(trial.verdict) and turns and turns[-1].outcome == "idea"):
            return None
        problem = f"It crashed as trial {trial.number}: {trial.verdict.reason}"
        # A traceback names the copy that was scored, which would lead the agent into the workspace.
        scored = rf"{re.escape(str(run.folder))}/jobs/\d+/\d+"
        if output := re.sub(scored, run.task.editable or ".", _output(run.log(trial.number)))[-CRASH_OUTPUT:].strip():
            problem += "\n\nThe end of its output:\n\n" + "\n".join(f"    {line}" for line in output.splitlines())
        return trial.idea.author, Repair(run.history.read(trial.idea.commit), problem, turns[-1].repair + 1)

    def _cancelled(self) -> tuple[Files, Notes, str] | None:
        """An agent's idea whose scoring was interrupted. It has been paid for, so it gets one more start."""
        cancelled = self.run.state.cancelled
        for last in cancelled[-1:]:
            if last.author != iteration.RESEARCHER and [each.files for each in cancelled].count(last.files) == 1:
                new = self.run.history.read(last.commit)
                with suppress(UserError):
                    return new, iteration.admit(self.run, new), last.author
        return None

    def _settle(self) -> None:
        """Records a turn that was cut short, which only its log tells of."""
        logs = {self._log(name): agent for name, agent in self.team.agents.items()}
        for log, agent in logs.items():
            if log.exists():
                self.run.append(Turn(agent=agent.name, outcome="interrupted", spending=_spending(agent, log)))

    def _log(self, name: str) -> Path:
        plain = re.sub(r"[^\w-]+", "_", name)[:60]
        suffix = "" if plain == name else f"-{files.digest(name)[:4]}"
        return self.run.folder / "turns" / f"{len(self.run.state.turns) + 1}-{plain}{suffix}.log"


def _output(log: Path) -> str:
    return log.read_text("utf-8", "replace") if log.is_file() else ""


def _spending(agent: Agent | Tool, log: Path) -> Spending:
    if isinstance(agent, Tool):
        return agent.spending(_output(log))
    return Spending(0.0, 0, 0) if type(agent).__module__.startswith("hillstep.") else Spending()
