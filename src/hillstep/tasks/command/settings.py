"""The `command` block."""

from dataclasses import dataclass
from typing import Any

from hillstep.errors import UserError
from hillstep.sandbox.printed import NAME
from hillstep.settings import Reach, listed


@dataclass
class CommandSettings(Reach):
    editable: Any = None  # like the other lists, one entry may stand alone
    protect: Any = None
    run: str | None = None
    metric: str = "score"
    minimize: bool | None = None
    timed: bool | None = None  # whether the score depends on the machine's speed. None goes by the metric's name
    setup: str | None = None
    validation: str | None = None
    test: str | None = None
    held_out: Any = None
    exclude: Any = None
    outputs: Any = None  # files that the scorer writes, and that are kept with each keep

    def __post_init__(self) -> None:
        super().__post_init__()
        for key in ("editable", "protect", "held_out", "exclude", "outputs"):
            setattr(self, key, listed(f"command.{key}", getattr(self, key)))

    def require(self) -> None:
        """What a run needs. Not checked earlier, so that `status` works in a workspace that is not filled in."""
        if not self.editable:
            raise UserError("command.editable is empty. List the files, folders or globs that an idea may change.")
        if not (self.run or "").strip():
            raise UserError(f"command.run is not set. Give the command that prints `{self.metric}: NUMBER`.")
        if not NAME.fullmatch(self.metric):
            raise UserError(f"command.metric is '{self.metric}'. Give the name alone, as in `seconds` or `pass_rate`.")
        if self.minimize is None and self.metric != "score":
            raise UserError(f"Is a lower {self.metric} better? Set command.minimize to true or false.")
