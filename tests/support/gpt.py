"""A tiny corpus and a tiny idea, for the tests of task=gpt."""

import json
import random
import textwrap
from dataclasses import asdict

from hillstep.tasks import Bench
from hillstep.tasks.gpt import GPT
from hillstep.tasks.gpt.corpus import CorpusSettings
from hillstep.tasks.gpt.settings import GPTSettings

WORDS = "the a fox crow wolf ran sang slept by under river hill café naïve 東京 🦊 🌙 and then".split()  # noqa: SIM905

# Tests append to this. It starts out predicting every token alike, and `mix` is where they put a leak.
IDEA = """
import os, time
import torch
import torch.nn.functional as F

def mix(x):
    return x

class Model(torch.nn.Module):
    def __init__(self, spec):
        super().__init__()
        self.embedding = torch.nn.Embedding(spec.vocab_size, 16)
        self.head = torch.nn.Parameter(torch.zeros(16, spec.vocab_size))

    def forward(self, tokens):
        return mix(self.embedding(tokens)) @ self.head

def build(spec):
    return Model(spec)

def step(model, inputs, targets):
    loss = F.cross_entropy(model(inputs).flatten(0, 1), targets.flatten())
    for weight, grad in zip(model.parameters(), torch.autograd.grad(loss, list(model.parameters()))):
        weight.data -= grad
    return loss

def train(model, spec, feed):
    for _ in range(30):
        feed.record(step(model, *feed.batch(8, 32)))
"""


def documents(count, seed):
    """From one word to several contexts long."""
    rng = random.Random(seed)
    return [f"{seed}.{i} " + " ".join(rng.choices(WORDS, k=rng.choice([1, 9, 40, 250]))) for i in range(count)]


def write_corpus(root):
    for seed, (name, count) in enumerate([("train", 600), ("validation", 40), ("test", 30)]):
        lines = [json.dumps({"text": text}) + "\n" for text in documents(count, seed)]
        (root / f"{name}.jsonl").write_text("".join(lines))
    return root


def make_task(root, autoresearch=(), **settings):
    files = {f"{name}_file": f"{name}.jsonl" for name in ("train", "validation", "test")}
    config = {
        "corpus": asdict(CorpusSettings(**files, vocab_size=300)),
        "gpt": asdict(GPTSettings(**{"budget_seconds": 20, "context": 128} | settings)),
        "autoresearch": {"metric": None, "trial_seconds": None, "memory_gb": None} | dict(autoresearch),
    }
    return GPT(config, root)


def make_bench(folder, changes="", idea=IDEA):
    bench = Bench(folder / "idea", folder / "artifacts", folder / "idea.log")
    bench.idea.mkdir(parents=True, exist_ok=True)
    (bench.idea / "idea.py").write_text(idea + textwrap.dedent(changes), encoding="utf-8")
    return bench
