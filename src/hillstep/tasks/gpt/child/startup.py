"""What the training and the scoring processes both begin with."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, NoReturn

import torch

from hillstep.errors import Crash
from hillstep.sandbox.channel import Channel
from hillstep.sandbox.child import load_idea
from hillstep.sandbox.crashes import Cheat, OverLimit
from hillstep.tasks.gpt.settings import Spec


def greet(connection: int, device: str) -> Channel:
    """Wakes the device and tells hillstep which it is."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if device == "auto":
        device = next(name for name in present if present[name])
    elif not present[device]:
        raise Crash(f"it finds no {device} device on this machine. Set gpt.device=auto.")
    if device == "cuda":  # the first use of each library takes a moment, which is free while the workers start together
        x = torch.randn(1, 1, 64, 64, device=device, dtype=torch.float16)
        torch.nn.functional.scaled_dot_product_attention(x @ x, x, x).sum().item()
    channel = Channel(socket.socket(fileno=connection))
    channel.send(device=device, name=torch.cuda.get_device_name() if device == "cuda" else device)
    return channel


def build(folder: str, spec: Spec) -> tuple[ModuleType, torch.nn.Module]:
    with no_gradients("while it is imported or built. That time is not on the clock"):
        idea = load_idea(folder)
        for name, signature in (("build", "spec"), ("train", "model, spec, feed")):
            if not callable(getattr(idea, name, None)):
                raise Crash(f"idea.py must define {name}({signature})")
        model = idea.build(spec)
    if not isinstance(model, torch.nn.Module):
        raise Crash(f"build(spec) returned a {type(model).__name__}, not a torch.nn.Module")
    return idea, model.to(spec.device)


@contextmanager
def no_gradients(when: str) -> Iterator[None]:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise Cheat(f"an idea may not compute gradients {when}.")

    # Both `backward` and `grad` end up here. They must stay themselves, as torch.compile knows them by identity.
    original = torch.autograd._engine_run_backward
    torch.autograd._engine_run_backward = refuse
    try:
        yield
    finally:
        torch.autograd._engine_run_backward = original


@contextmanager
def memory_advice() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not any(sign in str(error) for sign in ("out of memory", "can't allocate memory")):
            raise
        raise OverLimit(
            f"the device ran out of memory, or reached gpt.max_vram_gb ({str(error)[:120]}...). "
            "Ask for fewer rows at a time and add up their gradients, or make the model smaller."
        ) from error
