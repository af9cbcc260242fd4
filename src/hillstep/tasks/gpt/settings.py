"""What the user sets, and what an idea is told."""

import math
import re
from dataclasses import dataclass

from hillstep.errors import UserError

DEFAULT_BUDGET, DEMO_BUDGET = 300.0, 15.0
DEFAULT_CONTEXT = {"cuda": 2048, "mps": 512, "cpu": 256}


@dataclass
class GPTSettings:
    """The `gpt` config block."""

    budget_seconds: float | None = None  # None is DEFAULT_BUDGET, or DEMO_BUDGET on the demo corpus
    context: int | None = None  # tokens that the model sees while it is scored; None is DEFAULT_CONTEXT
    device: str = "auto"
    max_vram_gb: float | None = None
    warmup_seconds: float = 600.0  # for importing, building and compiling, before the clock starts
    scoring_seconds: float = 120.0  # for each process that scores the weights

    def validate(self) -> None:
        for name in ("budget_seconds", "max_vram_gb", "warmup_seconds", "scoring_seconds"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise UserError(f"gpt.{name} is {value:g}. Give a number above 0.")
        if self.context is not None and not 16 <= self.context <= 2**16:
            raise UserError(f"gpt.context is {self.context}. Give a number of tokens from 16 to {2**16}.")
        if not re.fullmatch("auto|cuda|mps|cpu", self.device):
            raise UserError(
                f"gpt.device is '{self.device}'. Choose from: auto, cuda, mps, cpu. "
                "CUDA_VISIBLE_DEVICES picks one GPU of several."
            )


@dataclass(frozen=True)
class Spec:
    """The `spec` that `build` and `train` get."""

    vocab_size: int
    context: int  # the longest row that the model is scored on
    device: str  # "cuda", "mps" or "cpu"
    budget_seconds: float
    train_tokens: int  # the length of the training split
    bos: int  # the token that starts every document
