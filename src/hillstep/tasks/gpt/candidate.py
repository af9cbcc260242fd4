"""One idea on its bench: trained, scored, audited and sampled."""

import json
import math
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hillstep.files import write
from hillstep.sandbox import linux
from hillstep.tasks import Measurement
from hillstep.tasks.gpt import scoring, training
from hillstep.tasks.gpt.corpus import Corpus, Split
from hillstep.tasks.gpt.layout import Layout, lay_out, width_for
from hillstep.tasks.gpt.settings import DEFAULT_CONTEXT, GPTSettings, Spec
from hillstep.tasks.gpt.workers import Enclosure, Worker

WEIGHTS_FILE, RECORD_FILE = "weights.safetensors", "training.json"
CHECK_SECONDS, CHECK_TOKENS = 2.0, 2**14


def bits_per_byte(nats: float, size: int) -> float:
    return float(nats) / math.log(2) / size


@dataclass
class Trainee:
    """The artifacts hold the weights and the loss curve of the first seed that was measured."""

    enclosure: Enclosure
    corpus: Corpus
    settings: GPTSettings
    budget: float
    compile_cache: Path
    size: int | None = None
    fingerprint: str | None = None
    claims: np.ndarray | None = None  # what the scorer said of the weights in the artifacts

    @property
    def artifacts(self) -> Path:
        return self.enclosure.bench.artifacts

    @property
    def trained(self) -> bool:
        return (self.artifacts / RECORD_FILE).exists() and (self.artifacts / WEIGHTS_FILE).exists()

    def record(self) -> dict[str, Any]:
        return json.loads((self.artifacts / RECORD_FILE).read_text())

    def glimpses(self, seed: int) -> Iterator[Measurement]:
        return iter(())

    def measure(self, seed: int) -> Measurement:
        tokens = self.corpus.validation.array()
        if self.trained:
            claims, details = self._rehearse(seed, self.budget, tokens)
        else:
            claims, details = self._trial(seed, self.budget, tokens, self.artifacts)
            self.claims = claims
        return Measurement(bits_per_byte(claims.sum(), self.corpus.validation.bytes), details=details)

    def check(self) -> dict[str, Any]:
        return self._rehearse(0, min(CHECK_SECONDS, self.budget), self.corpus.validation.array()[:CHECK_TOKENS])[1]

    def audit(self) -> None:
        """Puts many more questions to a new witness, about the very claims that made the score."""
        if self.claims is None:
            self.score(self.corpus.validation)
            return
        spec = self._saved_spec()
        with self._reader(spec) as witness:
            layout = self._lay_out(self.corpus.validation.array(), spec)
            testimony = self._examine(witness, spec, self.artifacts, layout, scoring.THOROUGH_PROBES[spec.device])
        testimony.confirm(self.claims)

    def score(self, split: Split) -> np.ndarray:
        """The saved weights' loss on each token of a split, thoroughly checked."""
        spec = self._saved_spec()
        with self._reader(spec) as scorer, self._reader(spec) as witness:
            return self._score(
                scorer, witness, spec, self.artifacts, split.array(), scoring.THOROUGH_PROBES[spec.device]
            )

    def continue_text(self, prompt: list[int], count: int, temperature: float, seed: int) -> list[int]:
        """Up to `count` more tokens, fewer if the model ends the document."""
        spec, random = self._saved_spec(), np.random.default_rng(seed)
        text, seconds = [spec.bos, *prompt], self.settings.scoring_seconds + count
        with (
            self._reader(spec) as worker,
            scoring.loaded(worker, spec, self.artifacts / WEIGHTS_FILE, seconds) as model,
        ):
            for _ in range(count):
                seen = text[-spec.context :]
                row = np.full((1, width_for(len(seen), spec.context)), spec.bos, "int64")
                row[0, : len(seen)] = seen
                logits = model.logits(row, np.array([len(seen) - 1]))[0]
                token = int(np.argmax(logits + temperature * random.gumbel(size=len(logits))))
                if token == spec.bos:
                    break
                text.append(token)
        return text[1 + len(prompt) :]

    def _rehearse(self, seed: int, seconds: float, tokens: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        """A trial whose weights are thrown away. They lie among the artifacts meanwhile, out of any idea's reach."""
        self.artifacts.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=self.artifacts) as folder:
            return self._trial(seed, seconds, tokens, Path(folder))

    def _trial(self, seed: int, seconds: float, tokens: np.ndarray, folder: Path) -> tuple[np.ndarray, dict[str, Any]]:
        began = time.monotonic()
        with (
            Worker("trainer", self.enclosure, self.compile_cache) as trainer,
            Worker("scorer", self.enclosure) as scorer,
            Worker("scorer", self.enclosure) as witness,
        ):
            for worker in (trainer, scorer, witness):  # they load torch side by side, and none does so on the clock
                worker.ready()
            context = self.settings.context or DEFAULT_CONTEXT[trainer.device]
            corpus = self.corpus
            spec = Spec(corpus.vocab_size, context, trainer.device, self.budget, corpus.train.tokens, corpus.bos)
            result = training.train(
                trainer, spec, self.settings, corpus.train, seed=seed, seconds=seconds, weights=folder / WEIGHTS_FILE
            )
            trained = time.monotonic()
            claims = self._score(scorer, witness, spec, folder, tokens, scoring.QUICK_PROBES)
        write(folder / RECORD_FILE, json.dumps({"spec": asdict(spec), "seed": seed, "curve": result.curve}))
        ended = time.monotonic()
        times = {"training_seconds": 0.0, "scoring_seconds": ended - trained, "total_seconds": ended - began}
        details: dict[str, Any] = {name: round(value, 2) for name, value in times.items()}
        details |= training.describe(result, spec, trainer.device_name)
        details["confinement"] = linux.confinement()
        return claims, details

    def _score(
        self, scorer: Worker, witness: Worker, spec: Spec, folder: Path, tokens: np.ndarray, probes: int
    ) -> np.ndarray:
        layout = self._lay_out(tokens, spec)
        pool = ThreadPoolExecutor(2 if spec.device == "cuda" else 1)  # two on a CPU would only slow each other
        try:
            testimony = pool.submit(self._examine, witness, spec, folder, layout, probes)
            claims = pool.submit(self._read, scorer, spec, folder, layout)
            testimony.result().confirm(claims.result())
            return claims.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # the caller ends the workers, and so the threads

    def _read(self, scorer: Worker, spec: Spec, folder: Path, layout: Layout) -> np.ndarray:
        with scoring.loaded(scorer, spec, folder / WEIGHTS_FILE, self.settings.scoring_seconds) as model:
            return scoring.read(model, layout)

    def _examine(self, witness: Worker, spec: Spec, folder: Path, layout: Layout, probes: int) -> scoring.Testimony:
        with scoring.loaded(witness, spec, folder / WEIGHTS_FILE, self.settings.scoring_seconds) as model:
            return scoring.examine(model, layout, self.corpus.train.array(), probes)

    @staticmethod
    def _lay_out(tokens: np.ndarray, spec: Spec) -> Layout:
        return lay_out(tokens, spec.bos, spec.context, spec.device)

    def _saved_spec(self) -> Spec:
        if not self.trained:
            self.measure(0)
        return Spec(**self.record()["spec"])

    def _reader(self, spec: Spec) -> Worker:
        """An idea sizes its model to the device, so weights are read on the kind of device that they come from."""
        return Worker("scorer", replace(self.enclosure, device=spec.device))
