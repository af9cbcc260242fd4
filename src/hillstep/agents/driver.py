"""The unattended loop: ask an agent for an idea, try it, and go on until STOP."""

import inspect
from collections.abc import Callable, Iterator

from hillstep import workspace
from hillstep.agents import Agent
from hillstep.errors import UserError, suggest
from hillstep.loop import idea, iteration, working
from hillstep.loop.run import Run
from hillstep.loop.state import Trial


def make_agent(run: Run) -> Agent:
    arguments = dict(run.config["agent"])
    kind = workspace.locate(arguments.pop("_target_", None), run.root)
    valid = list(inspect.signature(kind).parameters)[1:]
    if unknown := sorted(arguments.keys() - set(valid)):
        hint = suggest(unknown[0], valid) if valid else "This agent has no settings."
        raise UserError(f"Unknown setting 'agent.{unknown[0]}'. {hint}")
    agent: Agent = kind(run, **arguments)
    return agent


def drive(run: Run, agent: Agent, after_test: bool, on_start: Callable[[int], None]) -> Iterator[Trial]:
    """Yields each trial as it ends. It returns at STOP, after a crashed baseline, or when the agent is out of ideas."""
    standing = idea.read(run.working)
    # What stands in the folder goes first, if it is the baseline or an edit that no one has tried.
    untried = run.state.best is None or working.has_untried_edits(run, standing)
    while not run.decision(after_test).stop:
        files, author = (standing, iteration.RESEARCHER) if untried else (agent.propose(), agent.name)
        if files is None:
            return
        run.seal.verify(run.task, run.config, run.root)
        number = iteration.submit(run, files, iteration.admit(run, files), author)
        on_start(number)
        yield iteration.finish(run, number)
        untried = False
        if run.state.best is None:
            return
