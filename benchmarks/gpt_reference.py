"""The yardstick of `gpt.py cpu`: the `transformers` GPT-2 with AdamW, as an idea, so that it is timed and scored alike.

It is given what a careful user would give it: bf16 where that is native, the fused optimizer, a warm-up, a linear
decay and no dropout. `gpt.py` sets its size.
"""

import torch
import torch.nn.functional as F
from transformers import GPT2Config, GPT2LMHeadModel

DEPTH, WIDTH, ROWS, RATE = 2, 128, 4, 3e-3


class Reference(torch.nn.Module):
    def __init__(self, spec):
        super().__init__()
        sizes = {"vocab_size": spec.vocab_size, "n_positions": spec.context, "n_embd": WIDTH, "n_layer": DEPTH}
        self.gpt2 = GPT2LMHeadModel(
            GPT2Config(
                **sizes,
                n_head=WIDTH // 32,
                activation_function="gelu_pytorch_tanh",
                resid_pdrop=0.0,
                embd_pdrop=0.0,
                attn_pdrop=0.0,
                bos_token_id=spec.bos,
                eos_token_id=spec.bos,
                use_cache=False,
            )
        )
        self.bf16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))

    def forward(self, tokens):
        with torch.autocast("cpu", enabled=self.bf16):
            return self.gpt2(tokens).logits


def build(spec):
    return Reference(spec)


def train(model, spec, feed):
    optimizer = torch.optim.AdamW(model.parameters(), RATE, betas=(0.9, 0.95), weight_decay=0.1, fused=True)
    while (progress := feed.progress) < 1:
        inputs, targets = feed.batch(ROWS, spec.context)
        optimizer.param_groups[0]["lr"] = RATE * min(0.01 + progress / 0.05, (1 - progress) / 0.95)
        loss = F.cross_entropy(model(inputs).flatten(0, 1).float(), targets.flatten())
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        feed.record(loss)
