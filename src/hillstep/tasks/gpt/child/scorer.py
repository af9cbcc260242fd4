"""The process that runs saved weights on the rows that hillstep sends. It serves as scorer, witness and sampler."""

import os
from typing import Any

import torch
from safetensors.torch import load

from hillstep.errors import Crash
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
    dtypes = watch_dtypes(model) if spec.device == "cpu" else {torch.bfloat16}  # a GPU may round float32 too

    with torch.no_grad(), no_gradients("while it is scored"), memory_advice():
        while (request := channel.receive())["ask"] != "close":
            text = torch.from_numpy(channel.receive_array(request["shape"], "int64")).to(spec.device)
            if request["ask"] == "losses":
                logits = forward(model, text[:, :-1], spec)
                answer = -gather(log_softmax(logits, -1, dtype=torch.float32), -1, text[:, 1:, None])
            else:
                answer = forward(model, text, spec)[range(len(request["places"])), request["places"]]
            channel.send_array(answer.float().cpu().numpy())

    for name, tensor in model.state_dict().items():
        if name not in weights or not torch.equal(tensor, weights[name].to(tensor)):
            raise Crash(f"the model changed its {name} after training. It may not learn while it is scored.")
    channel.send(float32=not dtypes & {torch.bfloat16, torch.float16})


def forward(model: torch.nn.Module, inputs: torch.Tensor, spec: Spec) -> torch.Tensor:
    logits = model(inputs.clone(memory_format=torch.contiguous_format))
    expected = (*inputs.shape, spec.vocab_size)
    found = tuple(logits.shape) if isinstance(logits, torch.Tensor) else f"a {type(logits).__name__}"
    if found != expected:
        raise Crash(f"the model must turn tokens {tuple(inputs.shape)} into logits {expected}, but it returned {found}")
    return logits


def watch_dtypes(model: torch.nn.Module) -> set[torch.dtype]:
    """A set that fills with the number formats of the model's weights and of what its layers return."""
    dtypes = {tensor.dtype for tensor in model.state_dict().values()}

    def note(_module: torch.nn.Module, _inputs: Any, output: Any) -> None:
        if isinstance(output, torch.Tensor):
            dtypes.add(output.dtype)

    for module in model.modules():
        if not isinstance(module, torch.jit.ScriptModule):  # which takes no hooks
            module.register_forward_hook(note)
    return dtypes
