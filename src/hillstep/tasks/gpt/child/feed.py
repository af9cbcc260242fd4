"""The `feed` that an idea trains from."""

import math
import time
from collections import deque
from collections.abc import Callable
from statistics import fmean

import numpy as np
import torch

from hillstep.errors import Crash
from hillstep.tasks.gpt.settings import Spec

CURVE_POINTS = 100
QUEUED_BATCHES = 2  # how far Python may run ahead of the GPU


class OutOfTime(BaseException):
    """Ends a `train` that asks for more after its budget. The weights are scored as they stand."""


class Shuffle:
    """Deals the corpus out in rows of any length, in random order, and all of it before any of it twice.

    Blocks are drawn from the whole corpus and cut into rows a pool at a time, so a change of length repeats nothing.
    """

    BLOCK, POOL = 4096, 1024

    def __init__(self, size: int, seed: int) -> None:
        self.size = size
        self.random = np.random.default_rng(seed)
        self.blocks = np.empty(0, "int64")
        self.pools: dict[int, np.ndarray] = {}

    def starts(self, rows: int, length: int) -> np.ndarray:
        pool = self.pools.get(length, np.empty(0, "int64"))
        while len(pool) < rows:
            if not len(self.blocks):  # each pass is cut at other places
                self.blocks = self.random.permutation(np.arange(0, self.size, self.BLOCK))
                self.blocks += self.random.integers(self.size)
            blocks, self.blocks = np.split(self.blocks, [self.POOL])
            fresh = np.add.outer(blocks, np.arange(0, self.BLOCK, length)).ravel()
            pool = np.concatenate([pool, self.random.permutation(fresh)])
        starts, self.pools[length] = np.split(pool, [rows])
        return starts


class Feed:
    """Batches are `(inputs, targets)`, each `(rows, length)` int64 on the device. Rows run across documents."""

    def __init__(self, spec: Spec, seed: int, seconds: float, start: Callable[[], tuple[np.ndarray, float]]) -> None:
        """`start` starts the clock. It returns the tokens, and the seconds to set aside for saving the weights."""
        self._spec, self._seconds, self._start = spec, seconds, start
        self._shuffle = Shuffle(spec.train_tokens, seed)
        self._text: np.ndarray | None = None
        self._started = self._step_ended = self._step_seconds = 0.0
        self._queue: deque[torch.cuda.Event] = deque()
        self._arriving: deque[tuple[torch.Tensor, torch.cuda.Event | None]] = deque()
        self._losses: list[float] = []
        self.tokens = self.batches = self.steps = 0
        self.curve: list[tuple[float, float]] = []

    def warmup(self, rows: int, length: int) -> tuple[torch.Tensor, torch.Tensor]:
        """Random tokens to compile on, off the clock. What they do to the weights is undone when the clock starts."""
        return self._send(np.random.default_rng(0).integers(self._spec.vocab_size, size=(rows, length + 1)))

    def batch(self, rows: int, length: int) -> tuple[torch.Tensor, torch.Tensor]:
        """Training text. The first call starts the clock."""
        if self._text is None:
            self._text, saving = self._start()
            self._started = self._step_ended = time.monotonic()
            self._seconds = max(self._seconds - saving, 1e-3)
        elif self._elapsed() > self._seconds:
            raise OutOfTime
        places = np.add.outer(self._shuffle.starts(rows, length), np.arange(length + 1)) % len(self._text)
        text = self._text[places].astype("int64")
        self.tokens += rows * length
        self.batches += 1
        self._wait_for_device()
        return self._send(text)

    @property
    def progress(self) -> float:
        """The share of the budget that is spent. It reaches 1 when another step would not fit."""
        if self._text is None:
            return 0.0
        steps_to_come = 1.5 + len(self._queue)
        return min(1.0, self._elapsed() / max(self._seconds - steps_to_come * self._step_seconds, 1e-3))

    def record(self, loss: torch.Tensor | float) -> None:
        """Call once a step with the loss in nats. It draws the curve and stops a run that has diverged."""
        if self._text is None:
            return
        now = time.monotonic()
        self.steps += 1
        self._step_seconds += (now - self._step_ended - self._step_seconds) / min(self.steps, 10)
        self._step_ended = now
        # Reading a loss now would leave the GPU idle until the next step is ordered, so it is read once it has arrived.
        cuda = self._spec.device == "cuda"
        copy = torch.as_tensor(loss).detach().to("cpu", non_blocking=cuda, copy=True)
        self._arriving.append((copy, torch.cuda.current_stream().record_event() if cuda else None))
        while self._arriving and ((event := self._arriving[0][1]) is None or event.query()):
            self._note(self._arriving.popleft()[0].item())

    def _note(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise Crash(f"the loss was {loss} by step {self.steps}. Lower the learning rates, or warm them up.")
        self._losses.append(loss)
        if not self.curve or self._elapsed() > self.curve[-1][0] + self._seconds / CURVE_POINTS:
            self.curve.append((self._elapsed(), fmean(self._losses)))
            self._losses.clear()
            if len(self.curve) % 10 == 1:
                print(f"{self.progress:4.0%}  step {self.steps}  loss {self.curve[-1][1]:.4f}")

    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    def _wait_for_device(self) -> None:
        """Keeps the device's queue short, so that `progress` tells of work done and not of work ordered."""
        if self._spec.device == "cuda":
            self._queue.append(torch.cuda.current_stream().record_event())
            if len(self._queue) >= QUEUED_BATCHES:
                self._queue.popleft().synchronize()
        elif self._spec.device == "mps":
            torch.mps.synchronize()

    def _send(self, text: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        pair = torch.from_numpy(np.stack([text[:, :-1], text[:, 1:]]))
        cuda = self._spec.device == "cuda"
        inputs, targets = (pair.pin_memory() if cuda else pair).to(self._spec.device, non_blocking=cuda)
        return inputs, targets
