"""The clock. It runs here, outside the idea's process, from the handing over of the tokens to the saved weights."""

import math
import os
import shutil
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hillstep.files import staged
from hillstep.sandbox.crashes import OverLimit
from hillstep.tasks.gpt.corpus import Split
from hillstep.tasks.gpt.settings import GPTSettings, Spec
from hillstep.tasks.gpt.workers import Worker
from hillstep.text import count

# Dense bf16 TFLOP/s from the makers' data sheets. The first name that occurs in the device's name counts.
PEAK_TFLOPS = {
    "H100 PCIe": 756,
    "H100 NVL": 835,
    "H200 NVL": 835,
    "H100": 989,
    "H200": 989,
    "B200": 2250,
    "A100": 312,
    "L40S": 362,
}
FEW_STEPS = 20
MANY_PASSES = 4  # beyond this, repeated text teaches much less than fresh text would


@dataclass(frozen=True)
class Tally:
    """What the training process says of itself. It is shown, and has no part in the score."""

    tokens: float
    steps: float
    parameters: float
    flops_per_token: float
    peak_vram_mb: float


@dataclass(frozen=True)
class Training:
    seconds: float
    tally: Tally
    curve: list[tuple[float, float]]  # seconds, mean loss since the point before


def leeway(seconds: float, device: str) -> float:
    """The feed aims to have the weights saved within the budget. This much is forgiven, for a busy machine's sake."""
    return (0.5 if device == "cuda" else 1.5) + 0.01 * seconds


def train(
    worker: Worker, spec: Spec, settings: GPTSettings, split: Split, *, seed: int, seconds: float, weights: Path
) -> Training:
    """Trains for `seconds`, ends the worker and leaves its weights at `weights`."""
    slow_start = (
        f"the idea asked for no real batch within {settings.warmup_seconds:g} s. "
        "Build and compile faster, or raise gpt.warmup_seconds."
    )
    with worker.within(settings.warmup_seconds, slow_start) as channel:
        channel.send(spec=asdict(spec), seed=seed, seconds=seconds, dtype=split.dtype, max_vram_gb=settings.max_vram_gb)
        channel.receive()

    overrun = f"the idea overran its budget of {seconds:g} s. `train` must return once feed.progress reaches 1."
    with split.path.open("rb") as tokens, worker.within(seconds + leeway(seconds, spec.device), overrun) as channel:
        started = time.monotonic()
        channel.send_file(tokens.fileno())
        report = channel.receive()
        tally = Tally(**{name: _number(value) for name, value in dict(report["tally"]).items()})
        curve = [(_number(at), _number(loss)) for at, loss in report["curve"]]
        saved = os.open(worker.child.output("weights.safetensors"), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        elapsed = time.monotonic() - started

    with os.fdopen(saved, "rb") as source:
        worker.end()  # before the file is read, so that nothing can go on improving it
        if settings.max_vram_gb and tally.peak_vram_mb > settings.max_vram_gb * 1024:
            raise OverLimit(f"the idea used {tally.peak_vram_mb / 1024:.3g} GB on the GPU, more than gpt.max_vram_gb")
        with staged(weights) as draft, draft.open("wb") as target:
            shutil.copyfileobj(source, target, 1 << 24)
    return Training(elapsed, tally, curve)


def describe(training: Training, spec: Spec, device_name: str) -> dict[str, Any]:
    """The lines that a trial prints."""
    tally = training.tally
    details: dict[str, Any] = {"training_seconds": round(training.seconds, 2)}
    details["peak_vram_mb"] = round(tally.peak_vram_mb, 1)
    if peak := next((tflops for name, tflops in PEAK_TFLOPS.items() if name in device_name), None):
        details["mfu_percent"] = round(100 * tally.flops_per_token * tally.tokens / training.seconds / peak / 1e12, 1)
    details["total_tokens_M"] = round(tally.tokens / 1e6, 3)
    details["num_steps"] = int(tally.steps)
    details["num_params_M"] = round(tally.parameters / 1e6, 3)
    details["device"] = device_name
    if (passes := tally.tokens / spec.train_tokens) > MANY_PASSES:
        details["note"] = (
            f"training went round the corpus {passes:.0f} times, so ideas are judged mostly on how little they "
            "memorise. Use more text or a shorter gpt.budget_seconds."
        )
    elif tally.steps < FEW_STEPS:
        details["note"] = (
            f"training made only {count(int(tally.steps), 'step')}, so the score says little about the idea. If other "
            "programs are using this device, stop them; otherwise raise gpt.budget_seconds or shrink the batch."
        )
    return details


def _number(value: Any) -> float:
    if not math.isfinite(value):
        raise ValueError(f"{value} is not a finite number")
    return float(value)
