"""`task=gpt`: train a language model for a fixed time; the fewest bits per byte of held-out text win."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from hillstep.errors import UserError
from hillstep.files import cache_folder
from hillstep.sandbox import Limits
from hillstep.tasks import Bench, Exhibit, Goal, Measurement, Prepared, Traits
from hillstep.tasks.gpt.corpus import Corpus, CorpusSettings, Source, Split
from hillstep.tasks.gpt.corpus.paths import expand
from hillstep.tasks.gpt.settings import DEFAULT_BUDGET, DEMO_BUDGET, GPTSettings
from hillstep.tasks.travel import Pack

if TYPE_CHECKING:
    from hillstep.tasks.gpt.candidate import Trainee

CONTRACT = """\
idea.py defines build(spec) -> torch.nn.Module and train(model, spec, feed).
- The module turns token ids (B, T), any B and T <= spec.context, into logits (B, T, spec.vocab_size). hillstep builds
  it again, loads the trained state_dict and scores it. It may not see later tokens, or change, while it is scored.
- spec: vocab_size, context, device, budget_seconds, train_tokens, bos.
- feed.warmup(rows, length) gives random (inputs, targets) to compile on, untimed; the weights are then put back.
  feed.batch(rows, length) gives real ones, and its first call starts the clock.
- Train while feed.progress < 1, and call feed.record(loss) once a step. Overrunning the budget is a crash."""


class GPT:
    blocks: ClassVar[Mapping[str, type]] = {"corpus": CorpusSettings, "gpt": GPTSettings}
    editable: ClassVar[str] = "gpt"
    starter: ClassVar[Path] = Path(__file__).parent / "starter"
    contract: ClassVar[str] = CONTRACT

    def __init__(self, config: Mapping[str, Any], root: Path) -> None:
        self.root = root
        self.settings = GPTSettings(**config["gpt"])
        self.source = Source(CorpusSettings(**config["corpus"]), root)
        self.autoresearch = config["autoresearch"]

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def description(self) -> str:
        return f"Train a language model in {self.seconds:g} s to predict held-out text in the fewest bits per byte."

    @property
    def demo(self) -> bool:
        return self.source.demo

    @property
    def goal(self) -> Goal:
        return Goal(score="val_bpb", minimize=True, test="test_bpb")

    @property
    def seconds(self) -> float:
        return self.settings.budget_seconds or (DEMO_BUDGET if self.demo else DEFAULT_BUDGET)

    @property
    def traits(self) -> Traits:
        return Traits(("numpy", "torch", "tokenizers"), self.settings.device in ("auto", "cuda"), timed=True)

    def inputs(self) -> dict[str, str]:
        return self.source.inputs()

    def prepare(self) -> Prepared:
        prepared = self.corpus.prepared
        return Prepared(prepared.facts | {"budget": f"Each trial trains for {self.seconds:g} s."}, prepared.warnings)

    @cached_property
    def corpus(self) -> Corpus:
        self.settings.validate()
        metric, limit = self.autoresearch["metric"], self.autoresearch["trial_seconds"]
        if metric not in (None, "bpb", "val_bpb"):
            raise UserError(f"autoresearch.metric is '{metric}', but task=gpt is scored by bpb alone. Remove the key.")
        if limit and limit <= self.seconds:
            raise UserError(
                f"autoresearch.trial_seconds is {limit:g}, which leaves no time beyond the training budget of "
                f"{self.seconds:g} s. Raise it, remove it, or lower gpt.budget_seconds."
            )
        if missing := [name for name in ("torch", "safetensors", "tokenizers") if not find_spec(name)]:
            raise UserError(
                f"task=gpt needs {', '.join(missing)}, from the gpt extra. "
                "Run `uv sync --extra gpt` in a clone, or `pip install 'hillstep[gpt]'`."
            )
        return self.source.prepare()

    def load(self, bench: Bench) -> Trainee:
        from hillstep.tasks.gpt.candidate import Trainee
        from hillstep.tasks.gpt.workers import START_SECONDS, Enclosure

        corpus, settings = self.corpus, self.settings
        phases = START_SECONDS + settings.warmup_seconds + 2 * self.seconds + 2 * settings.scoring_seconds
        limits = Limits(self.autoresearch["trial_seconds"] or phases, self.autoresearch["memory_gb"])
        private = [self.root, bench.artifacts, corpus.train.path, corpus.validation.path, *self.source.private()]
        enclosure = Enclosure(bench, settings.device, private, limits)
        return Trainee(enclosure, corpus, settings, self.seconds, cache_folder(self.root) / "compiled")

    def pack(self, bench: Bench | None) -> Pack:
        """The tokens travel, and the text stays."""
        corpus, settings = self.corpus, self.source.settings
        splits = {"train": corpus.train.record(), "validation": corpus.validation.record()}
        tokenizer = corpus.tokenizer.relative_to(self.root).as_posix()
        notes = splits | {"tokenizer": tokenizer, "vocab_size": corpus.vocab_size, "bos": corpus.bos}
        with_test = [path for name in (settings.file, settings.test_file) if name for path in expand(name, self.root)]
        return Pack([corpus.tokenizer, corpus.train.path, corpus.validation.path], with_test, notes)

    def unpack(self, notes: dict[str, Any]) -> None:
        tokenizer = self.root / notes["tokenizer"]
        train, validation = (Split.restore(tokenizer.parent, notes[name]) for name in ("train", "validation"))
        self.corpus = Corpus(tokenizer, notes["vocab_size"], notes["bos"], train, validation, Prepared({}))

    def check(self, bench: Bench) -> dict[str, Any]:
        return self.load(bench).check()

    def references(self) -> dict[str, float]:
        from hillstep.tasks.gpt import texts

        return texts.references(self.corpus)

    def exhibits(self, benches: Mapping[str, Bench]) -> list[Exhibit]:
        from hillstep.tasks.gpt import texts

        return texts.exhibits({name: self.load(bench) for name, bench in benches.items()})

    def test_fingerprint(self) -> str | None:
        return self.source.test_fingerprint()

    def test(self, bench: Bench, output: Path | None) -> Measurement:
        from hillstep.tasks.gpt import texts

        return texts.score_documents(self.load(bench), self.source.test(), output)

    def sample(self, bench: Bench, prompt: str, tokens: int, temperature: float, seed: int) -> str:
        """The prompt, and how a trial's model goes on from it."""
        from hillstep.tasks.gpt import texts

        if tokens < 1:
            raise UserError(f"Cannot write {tokens} tokens. Ask for 1 or more.")
        if not 0 <= temperature < math.inf:
            raise UserError(f"The temperature is {temperature:g}. Give 0 for the likeliest text, or more for variety.")
        return texts.sample(self.load(bench), prompt, tokens, temperature, seed % 2**32)
