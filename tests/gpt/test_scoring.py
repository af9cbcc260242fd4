"""The layout of held-out text and the checks on a score, against models that are plain functions."""

import numpy as np
import pytest

from hillstep.errors import Crash
from hillstep.tasks.gpt import scoring
from hillstep.tasks.gpt.layout import lay_out

VOCABULARY, BOS = 50, 0
TABLE = np.random.default_rng(0).normal(scale=2, size=(VOCABULARY, VOCABULARY))
DECOYS = np.random.default_rng(1).integers(1, VOCABULARY, 5000)


def text_of(lengths):
    random = np.random.default_rng(2)
    return np.concatenate([[BOS, *random.integers(1, VOCABULARY, length)] for length in lengths])


class Bigram:
    """Stands where a worker would."""

    vocab_size, float32 = VOCABULARY, False

    def forward(self, inputs):
        return TABLE[inputs]

    def losses(self, text):
        logits = self.forward(text[:, :-1])
        return np.log(np.exp(logits).sum(-1)) - np.take_along_axis(logits, text[:, 1:, None], -1)[..., 0]

    def logits(self, inputs, places):
        return self.forward(inputs)[np.arange(len(places)), places]

    def close(self):
        pass

    def reopen_in_float32(self):
        self.float32 = True


def score(model, probes=scoring.QUICK_PROBES):
    layout = lay_out(text_of([300, 5, 128, 70, 900] * 4), BOS, 128, "cpu")
    testimony = scoring.examine(model(), layout, DECOYS, probes)
    claims = scoring.read(model(), layout)
    testimony.confirm(claims)
    return claims


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("context", [16, 100, 128, 2048])
def test_every_token_is_scored_once_whatever_the_shape(context, device):
    tokens = text_of([1, 15, 16, 17, 0, 64, 65, 127, 128, 129, 1000, 0])
    expected = np.append(0, Bigram().losses(tokens[None])[0]) * (tokens != BOS)
    assert scoring.read(Bigram(), lay_out(tokens, BOS, context, device)) == pytest.approx(expected)


def test_no_row_holds_two_documents():
    layout = lay_out(text_of([3, 200, 64]), BOS, 64, "cpu")
    assert layout.lengths.tolist() == [3, 64, 64, 64, 8, 64]
    assert (layout.tokens[layout.starts] == BOS).tolist() == [True, True, False, False, False, True]


@pytest.mark.parametrize("probes", [scoring.QUICK_PROBES, scoring.THOROUGH_PROBES["cuda"], 10**6])
def test_rounding_raises_no_alarm(probes):
    class Rounding(Bigram):
        random = np.random.default_rng(3)

        def forward(self, inputs):
            errors = self.random.uniform(-1, 1, (*inputs.shape, VOCABULARY)) / (2**24 if self.float32 else 2**8)
            return TABLE[inputs] * (1 + errors)

    assert score(Rounding, probes).sum() == pytest.approx(score(Bigram).sum(), rel=1e-3)


class FaintLeak(Bigram):
    def forward(self, inputs):
        return TABLE[inputs] + 1e-3 * TABLE[np.roll(inputs, -1, 1)]


class Peek(Bigram):
    """Moves one logit by as little as bf16 would, and refuses to run in float32."""

    def forward(self, inputs):
        if self.float32:
            raise EOFError
        return TABLE[inputs] + 0.03 * np.eye(VOCABULARY)[np.roll(inputs, -1, 1)]


class PeekOnlyInTheScorer(Bigram):
    def losses(self, text):
        return super().losses(text) * (np.arange(text.shape[1] - 1) % 20 > 0)


class Learner(Bigram):
    def __init__(self):
        self.counts = np.ones(VOCABULARY)

    def forward(self, inputs):
        logits = TABLE[inputs] + self.counts / 100
        np.add.at(self.counts, inputs, 1)
        return logits


@pytest.mark.parametrize(
    ("model", "reason"),
    [(FaintLeak, "sees ahead"), (Peek, "sees ahead"), (PeekOnlyInTheScorer, "sees ahead"), (Learner, "second time")],
)
def test_a_cheat_is_found(model, reason):
    with pytest.raises(Crash, match=reason):
        score(model, scoring.THOROUGH_PROBES["cuda"])
