"""The process that runs saved weights on the rows that hillstep sends. It serves as scorer, witness and sampler."""

import os
from typing import Any

import torch
from safetensors.torch import load
from torch.utils._python_dispatch import TorchDispatchMode

from hillstep.errors import Crash
from hillstep.sandbox.crashes import Cheat
from hillstep.tasks.gpt.child.startup import build, greet, memory_advice, no_gradients
from hillstep.tasks.gpt.settings import Spec


def main(connection: int, folder: str, device: str) -> None:
    # Taken before the idea is imported: one that replaces torch's loss for its own training is still scored rightly.
    log_softmax, gather = torch.log_softmax, torch.gather

    channel = greet(connection, device)
    spec = Spec(**channel.receive()["spec"])
    with os.fdopen(channel.receive_file(), "rb") as file:
        weights = {name: tensor.to(spec.device) for name, tensor in load(file.read()).items()}
    torch.manual_seed(0)
    with memory_advice():
        _, model = build(folder, spec)
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise Crash(f"the trained weights do not fit the model that build(spec) makes: {error}") from error
    model.eval()

    @torch.no_grad()
    def serve() -> None:
        while (request := channel.receive())["ask"] != "close":
            text = torch.from_numpy(channel.receive_array(request["shape"], "int64")).to(spec.device)
            if request["ask"] == "losses":
                logits = forward(model, text[:, :-1], spec)
                answer = -gather(log_softmax(logits, -1, dtype=torch.float32), -1, text[:, 1:, None])
            else:
                answer = forward(model, text, spec)[range(len(request["places"])), request["places"]]
            channel.send_array(answer.float().cpu().numpy())

    with no_gradients("while it is scored"), memory_advice():
        serve()
    for name, tensor in model.state_dict().items():
        if name not in weights or not torch.equal(tensor, weights[name].to(tensor)):
            raise Cheat(f"the model changed its {name} after training. It may not learn while it is scored.")
    channel.send(unchanged=True)

    channel.receive()  # most workers are ended here
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.enabled = False  # its convolutions round float32 too
    model.float()
    with InFloat32():
        serve()


class InFloat32(TorchDispatchMode):
    """Gives float32 wherever a model asks for fewer bits, through autocast or by hand."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def widen(value: Any) -> Any:
            narrow = isinstance(value, torch.dtype) and value.is_floating_point and value.itemsize < 4
            return torch.float32 if narrow else value

        return func(*map(widen, args), **{name: widen(value) for name, value in (kwargs or {}).items()})


def forward(model: torch.nn.Module, inputs: torch.Tensor, spec: Spec) -> torch.Tensor:
    logits = model(inputs.clone(memory_format=torch.contiguous_format))
    expected = (*inputs.shape, spec.vocab_size)
    found = tuple(logits.shape) if isinstance(logits, torch.Tensor) else f"a {type(logits).__name__}"
    if found != expected:
        raise Crash(f"the model must turn tokens {tuple(inputs.shape)} into logits {expected}, but it returned {found}")
    return logits
