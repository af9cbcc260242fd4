"""A coding agent that is a program: started afresh for each turn, in a scratch copy of one idea."""

import math
import os
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Event
from typing import Any

from hillstep import git, sandbox
from hillstep.agents import prompt, usage
from hillstep.agents.settings import check_amount, text, words
from hillstep.errors import Crash, UserError, suggest
from hillstep.loop import idea
from hillstep.loop.events import Spending
from hillstep.loop.idea import Files
from hillstep.loop.run import Run

PROMPT_FILE = "PROMPT.md"
PROMPT_FILE_IN_TREE = "HILLSTEP_PROMPT.md"  # the user may have a PROMPT.md
LOG_BYTES = 32 << 20  # some tools report their cost step by step, so the middle of the output counts too
_PLACEHOLDER = re.compile(r"\{(prompt|prompt_file|model|budget|folder|files|workspace)\}")
_WORKSPACE_HINTS = ("OLDPWD", *git.ELSEWHERE)  # they would lead a tool out of the copy


class Tool:
    def __init__(
        self,
        run: Run,
        command: Any = None,
        model: Any = None,
        name: Any = None,
        env: Any = None,
        usage: str | None = None,
        price: Any = None,
    ) -> None:
        self.run, self.usage, self.price = run, usage, price
        self.command, self.model = words("command", command), None if model is None else text(model)
        if not self.command or not isinstance(self.command[0], str):
            raise UserError("agent.command must start with a program, as in [my-tool, '{prompt}'].")
        program = self.command[0]
        self.name = ":".join(filter(None, [Path(program).name if name is None else text(name), self.model]))
        if not isinstance(env or {}, dict):
            raise UserError("agent.env must be a block of variables, such as agent.env.NAME=value.")
        self.env = {key: text(value) for key, value in (env or {}).items() if value is not None}
        self._check()
        self.command[0] = self._find(program)
        for script in self.command[1:2]:  # as in [python, my_agent.py]: the turn starts in another folder
            path = run.root / str(script)
            if os.path.isfile(path) and not (run.task.editable and path.is_relative_to(run.working)):  # noqa: PTH113 (may be too long)
                self.command[1] = str(path)

    def turn(self, repair: prompt.Repair | None, log: Path, seconds: float, writing: int) -> Callable[[Event], Files]:
        """Reads all that a turn needs from the run, and returns the turn, which any thread can take or stop.

        That raises `Crash` if the tool fails or edits nothing, and `UserError` if what it leaves is no idea.
        """
        run, editable, shared = self.run, self.run.editable, self.run.shared
        start = repair.files if repair else run.history.read(run.trial().idea.commit)
        request, reading = prompt.write(run, repair, writing)
        log.parent.mkdir(parents=True, exist_ok=True)
        log.with_suffix(".md").write_text(request, "utf-8")
        given = {editable.prefix + name: content for name, content in start.items()}
        prompt_file = PROMPT_FILE_IN_TREE if editable.in_tree else PROMPT_FILE
        reading[prompt_file] = request.encode()
        limits = sandbox.Limits(seconds, math.inf, "agent.turn_seconds sets that.", "the agent", False, LOG_BYTES)
        known, inherited = self._values(request), {k: v for k, v in os.environ.items() if k not in _WORKSPACE_HINTS}

        def work(stop: Event) -> Files:
            with sandbox.scratch_folder() as scratch:
                if task := editable.in_tree:
                    task.surround(shared, scratch)
                idea.export(scratch, reading | given)
                values = known | {"prompt_file": str(scratch / prompt_file)}
                env = inherited | {key: value for key, word in self.env.items() for value in _filled([word], values)}
                command = [word for entry in self.command for word in _filled(_group(entry), values, list(given))]
                sandbox.supervise(command, scratch, log=log, limits=limits, env=env | {"PWD": str(scratch)}, stop=stop)
                if (scratch / editable.task.editable).is_symlink():
                    raise UserError(f"{editable.task.editable}/ must be a plain folder.")
                left = editable.read(scratch)
            ours = reading.keys() - given.keys()
            files = {name: content for name, content in left.items() if editable.prefix + name not in ours}
            if files == start:
                raise Crash("the agent ended without an edit")
            return files

        return work

    def _values(self, request: str) -> dict[str, str | None]:
        cap = self.run.config["autoresearch"].get("max_cost")
        return {
            "prompt": request,
            "model": self.model,
            "budget": f"{max(cap - self.run.state.cost, 0.01):.2f}" if cap else None,
            "folder": self.run.task.editable or ".",
            "files": "{files}",  # as a word of its own, it becomes one for each file
            "workspace": str(self.run.root),
        }

    def spending(self, output: str) -> Spending:
        spent = usage.READERS[self.usage](output) if self.usage else Spending()
        if self.price and spent.input_tokens is not None and spent.output_tokens is not None:
            cost = (spent.input_tokens * self.price["input"] + spent.output_tokens * self.price["output"]) / 1e6
            return Spending(cost, spent.input_tokens, spent.output_tokens)
        return spent

    def _check(self) -> None:
        used = set(_PLACEHOLDER.findall(str([self.command, self.env])))
        if self.model and "model" not in used:
            raise UserError("agent.model is set, but agent.command has no {model} to pass it on.")
        bare = _PLACEHOLDER.findall(" ".join(word for word in self.command if isinstance(word, str)))
        capped = self.run.config["autoresearch"].get("max_cost")
        for key, setting, value in (("model", "agent.model", self.model), ("budget", "autoresearch.max_cost", capped)):
            if key in bare and not value:
                raise UserError(f"agent.command uses {{{key}}}, so set {setting}.")
        if self.usage not in (None, *usage.READERS):
            raise UserError(f"agent.usage is '{self.usage}'. {suggest(str(self.usage), usage.READERS)}")
        if self.price is not None:
            if not isinstance(self.price, dict) or self.price.keys() != {"input", "output"}:
                raise UserError("Set both agent.price.input and agent.price.output, in dollars for a million tokens.")
            for key, value in self.price.items():
                check_amount(f"price.{key}", value)
        if capped and (not self.usage or (self.usage in usage.WITHOUT_COST and not self.price)):
            fix = "Set agent.price.input and agent.price.output" if self.usage else "Set agent.usage if it can"
            raise UserError(
                f"{self.name} reports no cost, so autoresearch.max_cost could not stop it. "
                f"{fix}, or limit the run with autoresearch.max_iterations and set autoresearch.max_cost=0."
            )

    def _find(self, program: str) -> str:
        typed = os.path.expanduser(program.replace("{workspace}", str(self.run.root)))  # noqa: PTH111 (it keeps ./)
        found = shutil.which(self.run.root / typed if os.sep in typed else typed, path=self.env.get("PATH"))
        if found is None:
            where = "is not an executable file" if os.sep in typed else "is not installed, or not on the PATH"
            raise UserError(f"The agent's program '{program}' {where}. Install it, or correct agent.command.")
        return str(Path(found).absolute())


def _group(entry: str | list[Any]) -> list[str]:
    return [entry] if isinstance(entry, str) else [word for each in entry for word in _group(each)]


def _filled(group: list[str], values: dict[str, str | None], files: Sequence[str] = ()) -> list[str]:
    """Each placeholder is filled once. The whole group is left out when one of them has no value."""
    if not all(values[key] for key in _PLACEHOLDER.findall(" ".join(group))):
        return []
    filled = []
    for word in group:
        if word == "{files}":
            filled += [f"./{name}" for name in files]
        else:
            filled.append(_PLACEHOLDER.sub(lambda found: values[found[1]] or "", word))
    return filled
