"""GPT pretraining. `task` is the way in; `training` keeps the clock and `scoring` the score; ideas run in `child`."""

from hillstep.tasks.gpt.task import GPT

__all__ = ["GPT"]
