"""Driving the scripted agent. A run's report is slow to draw, so most tests drive without the command line."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

from hillstep.agents.driver import Driver
from hillstep.agents.team import make_team
from hillstep.loop import beginning
from hillstep.loop.selection import select


@dataclass
class Plan:
    path: Path

    @property
    def command(self):
        return [sys.executable, "-S", str(Path(__file__).with_name("scripted.py")), str(self.path), "{prompt}"]

    @property
    def override(self):
        return f"agent.command={json.dumps(self.command)}"

    @property
    def turns(self):
        log = self.path.with_suffix(".jsonl")
        return (
            [json.loads(line) for line in log.read_text().splitlines(True) if line[-1] == "\n"] if log.exists() else []
        )

    @property
    def prompts(self):
        return [turn["words"][0] for turn in self.turns]


def plan(workspace, *steps, name="plan"):
    return Plan(workspace.write(f"../{name}.json", json.dumps(steps)).resolve())


def configure(workspace, agent):
    workspace.write(
        "run_info.yaml", workspace.read("run_info.yaml").partition("agent:")[0] + f"agent: {json.dumps(agent)}\n"
    )


def driver(workspace, *overrides):
    run = beginning.verify(select(workspace.root, overrides))
    team = make_team(run)
    beginning.adopt(run)
    return Driver(run, team)


def drive(workspace, *overrides, trials=0):
    driven = driver(workspace, *overrides, f"autoresearch.max_iterations={trials}")
    driven.progress = list(driven.drive())
    return driven


def outcomes(driven):
    return [turn.outcome for turn in driven.run.state.turns]


def statuses(driven):
    return [trial.verdict.status for trial in driven.run.state.trials[1:]]
