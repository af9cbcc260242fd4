"""The score, and the reasons to believe it.

A model's code runs in the process that holds the text, so no number from there can be taken on trust. Two processes
that cannot reach each other load the weights. The *scorer* reads all the text and gives each token's loss. The
*witness* is shown rows that turn into other text at a secret place, and gives the logits at that place. It has never
seen the token that comes next, so the loss that is computed here from its logits is honest. The two must agree.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from hillstep.errors import Crash
from hillstep.sandbox.channel import Channel
from hillstep.sandbox.crashes import Cheat
from hillstep.tasks.gpt.layout import Layout
from hillstep.tasks.gpt.settings import Spec
from hillstep.tasks.gpt.workers import Worker

QUICK_PROBES = 64
THOROUGH_PROBES = {"cuda": 1024, "mps": 256, "cpu": 256}  # each costs one row's forward pass
# What rounding may do to one loss, in nats: at worst, and typically. bf16 spaces logits near 16 by 1/8.
WORST_ROUNDING, TYPICAL_ROUNDING = 0.5, 0.05
# How far later tokens may move the logits on average, as a share of their spread: in float32, and in less.
FINE_DRIFT, COARSE_DRIFT = 1e-4, 1e-2

SEES_AHEAD = "Logits at a position may depend only on that row's tokens up to that position."
UNSTEADY = "A model may not learn, remember or draw random numbers while it is scored."


@dataclass(frozen=True)
class Model:
    """Saved weights, loaded in a worker."""

    channel: Channel
    vocab_size: int

    def losses(self, text: np.ndarray) -> np.ndarray:
        """Nats for each token of `text` but the first: `(B, T + 1)` to `(B, T)`."""
        self.channel.send(ask="losses", shape=text.shape)
        self.channel.send_array(text)
        return self._finite((len(text), text.shape[1] - 1))

    def logits(self, inputs: np.ndarray, places: np.ndarray) -> np.ndarray:
        """The logits at one place in each of the first rows: `(len(places), vocab_size)`."""
        self.channel.send(ask="logits", shape=inputs.shape, places=places.tolist())
        self.channel.send_array(inputs)
        return self._finite((len(places), self.vocab_size))

    def close(self) -> None:
        """Has the worker check that the weights are as they were."""
        self.channel.send(ask="close")
        self.channel.receive()

    def reopen_in_float32(self) -> None:
        self.channel.send(ask="float32")

    def _finite(self, shape: tuple[int, int]) -> np.ndarray:
        values = self.channel.receive_array(shape, "float32")
        if not np.isfinite(values).all():
            raise Crash("the model's logits hold NaN or infinity. Lower the learning rates, or cap the logits.")
        return values.astype("float64")


@contextmanager
def loaded(worker: Worker, spec: Spec, weights: Path, seconds: float) -> Iterator[Model]:
    worker.ready()
    too_slow = f"the model took more than {seconds:g} s to score. Make it faster, or raise gpt.scoring_seconds."
    with weights.open("rb") as file, worker.within(seconds, too_slow) as channel:
        channel.send(spec=asdict(spec))
        channel.send_file(file.fileno())
        yield Model(channel, spec.vocab_size)


def read(scorer: Model, layout: Layout) -> np.ndarray:
    """The scorer's claims: at `[i]`, the nats that it took to predict `layout.tokens[i]`. BOS is not predicted."""
    claims = np.zeros(len(layout.tokens))
    batches = list(layout.batches(np.arange(len(layout.starts))))
    first = scorer.losses(layout.text(batches[0]))
    for rows in batches:
        losses = scorer.losses(layout.text(rows))
        for line, start, length in zip(losses, layout.starts[rows], layout.lengths[rows], strict=False):
            claims[start + 1 : start + 1 + length] = line[:length]
    real = layout.text(batches[0])[:, 1:] != layout.bos
    change = (scorer.losses(layout.text(batches[0])) - first)[real]
    if _beyond_rounding(change) or np.abs(change).mean() > TYPICAL_ROUNDING:
        raise Crash(f"the same text got other losses the second time, by up to {np.abs(change).max():.2g}. {UNSTEADY}")
    scorer.close()
    return claims


@dataclass(frozen=True)
class Testimony:
    """The witness's honest losses for some tokens."""

    targets: np.ndarray  # positions in the layout's tokens
    losses: np.ndarray

    def confirm(self, claims: np.ndarray) -> None:
        if claims.min() < -1e-3:
            raise Cheat("the scoring process gave a loss below zero, so the idea has tampered with it")
        gains = self.losses - claims[self.targets]
        if _beyond_rounding(gains):
            raise Cheat(
                f"the model's losses change by {gains.mean():+.3g} nats on average, and by up to "
                f"{np.abs(gains).max():.3g}, in a fresh process that is not shown the later tokens. "
                f"It sees ahead, learns while it is scored, or tampers with the scoring. {SEES_AHEAD}"
            )


@dataclass(frozen=True)
class Question:
    """A batch of rows as they are, and with other text after each row's place."""

    true: np.ndarray
    altered: np.ndarray
    places: np.ndarray
    blind: np.ndarray  # the logits that the altered rows gave


def examine(witness: Model, layout: Layout, decoys: np.ndarray, probes: int) -> Testimony:
    """Questions the witness about `probes` tokens drawn at random. `decoys` is text that is not held out."""
    random = np.random.default_rng()  # from the system, so that no idea can foresee the places
    ends = np.cumsum(layout.lengths)
    drawn = np.sort(random.choice(ends[-1], min(probes, ends[-1]), replace=False))
    rows = np.searchsorted(ends, drawn, side="right")
    places = drawn - (ends - layout.lengths)[rows]
    targets = layout.starts[rows] + places + 1
    # A row that was drawn twice is asked about from left to right, since a later question holds the earlier answer.
    turns = np.arange(len(rows)) - np.searchsorted(rows, rows)

    asked = [np.flatnonzero(turns == turn) for turn in range(turns.max() + 1)]
    batches = [chosen[batch] for chosen in asked for batch in layout.batches(rows[chosen])]
    blind = np.empty((len(rows), witness.vocab_size))
    questions = []
    for batch in batches:
        true = layout.text(rows[batch])[:, :-1]
        altered = true.copy()
        for line, place, length in zip(altered, places[batch], layout.lengths[rows[batch]], strict=False):
            hidden = np.arange(place + 1, min(length + 1, len(line)))
            line[hidden] = decoys[(random.integers(len(decoys)) + hidden) % len(decoys)]
        blind[batch] = witness.logits(altered, places[batch])
        questions.append(Question(true, altered, places[batch], blind[batch]))

    # Only now does the witness see how rows really go on. This finds leaks too faint to have changed a loss.
    again = [questions[i] for i in random.permutation(len(questions))[: max(2, len(questions) // 4)]]
    drift = _reveal(witness, again, COARSE_DRIFT)
    witness.close()
    if drift > FINE_DRIFT:  # a faint leak, or rounding that depends on later tokens: only the leak is there in float32
        witness.reopen_in_float32()
        with suppress(EOFError, ConnectionError):  # a model that cannot run so has the benefit of the doubt
            _reveal(witness, [replace(q, blind=witness.logits(q.altered, q.places)) for q in again], FINE_DRIFT)

    blind -= blind.max(axis=1, keepdims=True)
    losses = np.log(np.exp(blind).sum(axis=1)) - blind[np.arange(len(rows)), layout.tokens[targets]]
    return Testimony(targets, losses)


def _reveal(witness: Model, questions: list[Question], allowed: float) -> float:
    """How far the true rows move the logits from those that the altered rows gave."""
    sighted = [witness.logits(question.true, question.places) for question in questions]
    repeated = witness.logits(questions[0].altered, questions[0].places)
    if (drift := _drift(questions[0].blind, repeated)) > allowed:
        raise Crash(f"the same tokens gave other logits the second time, by {drift:.2%} of their spread. {UNSTEADY}")
    if (drift := _drift(np.concatenate([question.blind for question in questions]), np.concatenate(sighted))) > allowed:
        raise Cheat(f"the model sees ahead: later tokens move its logits by {drift:.2%} of their spread. {SEES_AHEAD}")
    return drift


def _beyond_rounding(differences: np.ndarray) -> bool:
    """Rounding is small and has no direction, so a shift is found even where each difference could pass for it."""
    noise = min(differences.std(), TYPICAL_ROUNDING) / np.sqrt(len(differences))
    return bool(np.abs(differences).max() > WORST_ROUNDING or abs(differences.mean()) > 1e-3 + 5 * noise)


def _drift(logits: np.ndarray, others: np.ndarray) -> float:
    return float(np.mean((logits - others).std(axis=1) / (logits.std(axis=1) + 1e-6)))
