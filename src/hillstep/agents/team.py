"""From the `agent` block to the agents that it names."""

import inspect
from dataclasses import dataclass, fields
from typing import Any

from hillstep import config, workspace
from hillstep.agents import PRUNER, Agent
from hillstep.agents.settings import Supervision, words
from hillstep.agents.tool import Tool
from hillstep.errors import UserError, suggest
from hillstep.loop.run import Run
from hillstep.loop.state import RESEARCHER

BUILTIN, TOOL = "hillstep.agents.builtin.Builtin", "hillstep.agents.tool.Tool"
_SHARED = [field.name for field in fields(Supervision)]


@dataclass(frozen=True)
class Team:
    agents: dict[str, Agent | Tool]  # by name
    rules: Supervision


def make_team(run: Run) -> Team:
    """Refuses whatever is known not to work, before any turn is spent."""
    block = dict(run.config["agent"])
    rules = Supervision(**{key: block.pop(key) for key in _SHARED if key in block})
    if (members := block.pop("team", None)) is None:
        blocks = [block]
    else:
        replaced = ("command", "usage", "env") if block.pop("_target_", None) == TOOL else ()  # a preset's own
        if stray := [key for key, value in block.items() if key not in replaced and value is not None]:
            raise UserError(
                f"agent.{stray[0]} does not apply to a whole agent.team. Set it in a member, or set agent.team=null."
            )
        blocks = [_member(run, entry) for entry in (members if isinstance(members, list) else words("team", members))]
    agents: dict[str, Agent | Tool] = {}
    for agent in (_make(run, each) for block in blocks for each in _for_each_model(block)):
        if agent.name in (*agents, RESEARCHER, PRUNER):
            raise UserError(f"The name '{agent.name}' is taken. Give each agent a `name` of its own.")
        agents[agent.name] = agent
    if not agents:
        raise UserError("agent.team is empty. Name its members, as in agent.team=[claude,codex].")
    return Team(agents, rules)


def _member(run: Run, entry: Any) -> dict[str, Any]:
    """An entry is `preset`, `preset:model`, or a block of settings that may name a `preset` to start from."""
    if not isinstance(entry, dict):
        preset, _, model = str(entry).partition(":")
        entry = {"preset": preset} | ({"model": model} if model else {})
    own = dict(entry)
    if shared := [key for key in _SHARED if key in own]:
        raise UserError(f"{shared[0]} holds for the whole team. Set it as agent.{shared[0]}.")
    if "preset" not in own:
        return own
    preset = config.compose(run.root, {}, [f"agent={own.pop('preset')}"])["agent"]
    env = {"env": preset["env"] | own["env"]} if "env" in preset and isinstance(own.get("env"), dict) else {}
    return {key: value for key, value in preset.items() if key not in _SHARED} | own | env


def _for_each_model(block: dict[str, Any]) -> list[dict[str, Any]]:
    models = block.get("model")
    return [block | {"model": model} for model in models] if isinstance(models, list) and models else [block]


def _make(run: Run, block: dict[str, Any]) -> Agent | Tool:
    arguments = dict(block)
    target = arguments.pop("_target_", TOOL)
    if target == BUILTIN and "command" in arguments:  # the default gives way to a command
        target = TOOL
    kind = workspace.locate(target, run.root)
    valid = list(inspect.signature(kind).parameters)[1:]
    if unknown := sorted(arguments.keys() - set(valid)):
        needs_a_tool = target == BUILTIN and unknown[0] in inspect.signature(Tool).parameters
        hint = suggest(unknown[0], [*valid, *_SHARED, "team", "command"])
        hint = "The built-in researcher has no such setting: add agent=claude or another." if needs_a_tool else hint
        raise UserError(f"Unknown setting 'agent.{unknown[0]}'. {hint}")
    agent: Agent | Tool = kind(run, **arguments)
    return agent
