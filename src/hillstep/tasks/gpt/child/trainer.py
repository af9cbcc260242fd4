"""The training process. It has no text until it asks hillstep to start the clock, and never has held-out text."""

import mmap
import random
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from hillstep.errors import Crash
from hillstep.tasks.gpt.child.feed import Feed, OutOfTime
from hillstep.tasks.gpt.child.startup import build, greet, memory_advice
from hillstep.tasks.gpt.settings import Spec


def main(connection: int, folder: str, device: str) -> None:
    weights = Path("weights.safetensors").absolute()
    channel = greet(connection, device)
    order = channel.receive()
    spec, seed = Spec(**order["spec"]), order["seed"] % 2**32
    for seed_with in (random.seed, np.random.seed, torch.manual_seed):
        seed_with(seed)
    if spec.device == "cuda" and order["max_vram_gb"]:
        share = order["max_vram_gb"] * 2**30 / torch.cuda.mem_get_info()[1]
        torch.cuda.set_per_process_memory_fraction(min(share, 1.0))

    def start() -> tuple[np.ndarray, float]:
        model.load_state_dict(snapshot.tensors)
        rehearsed = time.monotonic()
        snapshot.save(model, weights)
        saving = time.monotonic() - rehearsed
        weights.unlink()
        channel.send(ask="start")
        tokens = mmap.mmap(channel.receive_file(), 0, access=mmap.ACCESS_READ)
        return np.frombuffer(tokens, order["dtype"]), 1.2 * saving

    with memory_advice():
        idea, model = build(folder, spec)
        snapshot = Snapshot(model, pinned=spec.device == "cuda")
        feed = Feed(spec, seed, order["seconds"], start)
        with suppress(OutOfTime):
            idea.train(model.train(), spec, feed)
        if not feed.batches:
            raise Crash("train(model, spec, feed) returned without having called feed.batch(rows, length)")
        snapshot.save(model, weights)

    tally = {
        "tokens": feed.tokens,
        "steps": feed.steps or feed.batches,
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "flops_per_token": getattr(model, "flops_per_token", None) or matrix_flops(model),
        "peak_vram_mb": peak_bytes(spec.device) / 2**20,
    }
    channel.send(tally=tally, curve=feed.curve)
    channel.receive()  # hillstep takes the file and ends this process


class Snapshot:
    """A copy of the weights in main memory: first as they were built, then on their way to the disk."""

    def __init__(self, model: torch.nn.Module, pinned: bool) -> None:
        self.pinned = pinned
        self.tensors: dict[str, torch.Tensor] = {}
        self.take(model)

    def take(self, model: torch.nn.Module) -> None:
        old, self.tensors = self.tensors, {}
        for name, tensor in model.state_dict().items():
            if name not in old or (old[name].shape, old[name].dtype) != (tensor.shape, tensor.dtype):
                old[name] = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu", pin_memory=self.pinned)
            self.tensors[name] = old[name].copy_(tensor)

    def save(self, model: torch.nn.Module, path: Path) -> None:
        self.take(model)
        save_file(self.tensors, path)


def matrix_flops(model: torch.nn.Module) -> int:
    """Six for each weight of a linear layer: a product and a sum on the way forward, and twice that on the way back."""
    return 6 * sum(module.weight.numel() for module in model.modules() if isinstance(module, torch.nn.Linear))


def peak_bytes(device: str) -> int:
    if device == "cuda":
        return torch.cuda.max_memory_reserved()
    return torch.mps.driver_allocated_memory() if device == "mps" else 0
