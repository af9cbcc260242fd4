"""A project whose trials wait at gates, so that a test decides the order in which they end."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, Popen

from support.projects import Project, project
from support.workspaces import until

from hillstep.loop.run import Run

# `hillstep run` without its report, which is slow to draw.
DRIVE = """
import sys
from pathlib import Path
from types import SimpleNamespace
from hillstep.agents.driver import Driver
from hillstep.agents.team import make_team
from hillstep.cli.live import watch
from hillstep.cli.research import open_run
from hillstep.loop.selection import select
run, _ = open_run(select(Path.cwd(), sys.argv[1:]), SimpleNamespace(accept_upgrade=False))
watch(run, Driver(run, make_team(run)).drive(), sys.stdout, False)
"""

LISTED = """
import json
from hillstep.loop.idea import SECTIONS, Notes

class Listed:
    name = "listed"

    def __init__(self, run):
        self.run, self.ideas = run, json.loads((run.root.parent / "ideas.json").read_text())

    def propose(self):
        state = self.run.state
        taken = {idea.title for idea in (*state.in_flight.values(), *(trial.idea for trial in state.trials))}
        for title, (name, code) in self.ideas.items():
            if title not in taken:
                return {"idea.md": Notes(title, dict.fromkeys(SECTIONS, title)).render(), name: code.encode()}
"""


def drive(workspace, *overrides, env=None):
    command = [sys.executable, "-P", "-c", DRIVE, *overrides]
    return Popen(command, cwd=workspace.root, env=env, text=True, stdout=PIPE, stderr=PIPE, start_new_session=True)


def ended(process):
    output, errors = process.communicate(timeout=300)
    assert process.returncode == 0, output + errors
    return output


def listed(workspace, ideas):
    """The override for an agent that proposes these, given as title -> file name and code."""
    workspace.write("listed.py", LISTED)
    workspace.write("../ideas.json", json.dumps(ideas))
    return "agent._target_=listed.Listed"


@dataclass
class Crew:
    project: Project
    gates: Path
    env: dict | None = None

    @classmethod
    def make(cls, root, gates, env=None, /, **command):
        gates.mkdir(exist_ok=True)
        once = {"baseline_repeats": 1, "noise": 0, "confirm": False}  # so that each start of a scorer is a trial's
        return cls(project(root).configure(autoresearch=once, write=[str(gates)], **command), gates, env)

    def code(self, cost):
        wait = f"until [ -e '{self.gates}/open-{cost}' -o -e '{self.gates}/open' ]; do sleep 0.1; done"
        return f"echo $$ >> '{self.gates}/started-{cost}'\n{wait}\necho {cost}\n"

    def drive(self, costs, *overrides):
        agent = listed(self.project, {f"Cost {cost}": ("src/solve.sh", self.code(cost)) for cost in costs})
        return drive(self.project, agent, *overrides, env=self.env)

    def starts(self, cost):
        """The process of each start of an idea."""
        path = self.gates / f"started-{cost}"
        return list(map(int, path.read_text().split())) if path.exists() else []

    def await_start(self, *costs, times=1):
        until(lambda: all(len(self.starts(cost)) >= times for cost in costs), 120)

    def open(self, *costs):
        for cost in costs:
            (self.gates / f"open-{cost}").touch()

    def finish(self, cost):
        """Lets one trial end, and returns it once it has its verdict."""
        self.open(cost)
        return until(lambda: next((t for t in self.state.trials if t.idea.title == f"Cost {cost}"), None), 120)

    @property
    def state(self):
        return Run.open(self.project.root, "command").state
