import numpy as np
import pytest

from hillstep.errors import Crash
from hillstep.tasks.gpt.settings import Spec

torch = pytest.importorskip("torch")

from hillstep.tasks.gpt.child.feed import Feed, Shuffle  # noqa: E402
from hillstep.tasks.gpt.child.startup import memory_advice  # noqa: E402

SIZE = 8 * Shuffle.BLOCK


def make_feed(seed=0, starts=None):
    """The corpus counts upwards, so a token tells where it came from."""

    def start():
        if starts is not None:
            starts.append(True)
        return np.arange(SIZE), 0.0

    return Feed(Spec(SIZE, 64, "cpu", 600, SIZE, 0), seed, 600, start)


def test_the_clock_starts_with_the_first_real_batch():
    feed = make_feed(starts=(starts := []))
    assert [tensor.shape for tensor in feed.warmup(3, 7)] == [(3, 7), (3, 7)]
    assert (starts, feed.progress, feed.tokens) == ([], 0, 0)
    feed.batch(3, 7)
    inputs, targets = feed.batch(5, 2 * SIZE)
    assert starts == [True]
    assert torch.equal(targets, (inputs + 1) % SIZE)


def test_a_pass_sees_every_token_once_even_as_the_rows_grow(monkeypatch):
    monkeypatch.setattr(Shuffle, "POOL", 2)
    feed = make_feed()
    seen = [feed.batch(16, length)[0].flatten() for length in [32] * 32 + [128] * 8]
    assert torch.cat(seen).sort().values.tolist() == list(range(SIZE))


def test_the_seed_decides_the_order():
    first, again, other = (make_feed(seed).batch(4, 16)[0] for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_a_nan_loss_stops_training_at_once():
    feed = make_feed()
    feed.batch(1, 8)
    with pytest.raises(Crash, match=r"loss was nan by step 1\. Lower"):
        feed.record(torch.tensor(float("nan")))


def test_running_out_of_memory_comes_with_advice():
    with pytest.raises(Crash, match="fewer rows"), memory_advice():
        torch.empty(2**60, dtype=torch.uint8)
