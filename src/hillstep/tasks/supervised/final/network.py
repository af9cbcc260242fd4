"""A small neural network for mixtures, such as compounds of elements. docs/final.md says when it is used.

Each part of a row is a site, which starts from what is known of that part and from its share. Layer by layer, attention
gathers the sites into a context, and the context changes each site. So the network learns what a part is, and how that
depends on its company.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from hillstep.tasks.supervised.final.gradients import Segments, Tape, Tensor
from hillstep.tasks.supervised.scoring.models import smoothed

WIDTH, HIDDEN, LAYERS = 64, 128, 3
SHARE_FEATURES = 18
BLOCK = 256  # rows at once in prediction
FRESH = ("output", "direct", "bias", "conditions")  # the weights that belong to one target, and never carry over

Weights = dict[str, np.ndarray]
Slope = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of a loss, from the outputs and the targets


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    muon: float = 0.02  # the learning rate of the hidden matrices
    adam: float = 0.01  # and of the other weights
    decay: float = 0.05

    @classmethod
    def for_rows(cls, rows: int, **rates: float) -> Self:
        """About 45 passes over the rows, and fewer over very many."""
        batch = int(np.clip(rows // 32, 128, 512))
        return cls(int(np.clip(45 * rows / batch, 120, 3000)), batch, **rates)


@dataclass(frozen=True)
class Batch:
    rows: Segments
    parts: sparse.csr_array  # (sites, parts): a 1 for the part at each site
    shares: np.ndarray  # (sites, 1)
    encoded: np.ndarray  # (sites, SHARE_FEATURES)
    conditions: np.ndarray  # (rows, conditions)


@dataclass(frozen=True)
class Mixtures:
    shares: sparse.csr_array  # (rows, parts)
    conditions: np.ndarray  # (rows, conditions), standardised

    def __len__(self) -> int:
        return len(self.conditions)

    def batch(self, rows: np.ndarray, dtype: type = np.float32) -> Batch:
        chosen = self.shares[rows]
        sites, shares, ones = np.arange(chosen.nnz + 1), chosen.data[:, None], np.ones(chosen.nnz, dtype)
        owner = np.repeat(np.arange(len(rows)), np.diff(chosen.indptr))
        majors = np.exp(-(((shares - np.linspace(0, 1, 11)) / 0.1) ** 2))
        traces = np.exp(-(((np.log(shares) - np.linspace(-8, -2, 5)) / 1.5) ** 2))
        encoded = np.hstack([2 * shares - 1, 2 * np.sqrt(shares) - 1, majors, traces])
        return Batch(
            Segments(owner, sparse.csr_array((ones, sites[:-1], chosen.indptr), (len(rows), chosen.nnz))),
            sparse.csr_array((ones, chosen.indices, sites), (chosen.nnz, chosen.shape[1])),
            *(each.astype(dtype) for each in (shares, encoded * (encoded**2 > 1e-12), self.conditions[rows])),
        )


def initial(traits: np.ndarray, conditions: int, outputs: int, rng: np.random.Generator) -> Weights:
    """`traits` is (parts, traits), with rows of about unit length."""

    def matrix(rows: int, columns: int, gain: float = 1) -> np.ndarray:
        return rng.normal(0, gain / max(rows, 1) ** 0.5, (rows, columns))

    weights = {"traits": traits, "part": rng.normal(0, 0.7, (traits.shape[1], WIDTH))}
    weights |= {"share": rng.normal(0, 0.3, (SHARE_FEATURES, WIDTH)), "conditions": matrix(conditions, WIDTH, 0.5)}
    for n in range(LAYERS):
        weights |= {f"{name} {n}": matrix(WIDTH, HIDDEN) for name in ("site", "context", "gate")}
        weights |= {f"scores {n}": matrix(WIDTH, WIDTH, 0.1), f"back {n}": matrix(HIDDEN, WIDTH, 0.3)}
        weights |= {f"context {n} bias": np.zeros(HIDDEN), f"gate {n} bias": np.ones(HIDDEN)}
    weights |= {
        "scores": matrix(WIDTH, WIDTH, 0.1),
        "head": matrix(WIDTH, 2 * HIDDEN),
        "head bias": np.zeros(2 * HIDDEN),
    }
    weights |= {
        "output": matrix(2 * HIDDEN, outputs, 0.1),
        "direct": matrix(WIDTH, outputs, 0.1),
        "bias": np.zeros(outputs),
    }
    return {name: each.astype(np.float32) for name, each in weights.items()}


def forward(tape: Tape, weights: dict[str, Tensor], batch: Batch) -> tuple[Tensor, Tensor]:
    """The outputs (rows, outputs), and the representation (rows, WIDTH) that they are read from."""

    def linear(x: Tensor, name: str) -> Tensor:
        product, bias = tape.matmul(x, weights[name]), weights.get(f"{name} bias")
        return tape.add(product, bias) if bias else product

    rows = batch.rows
    sites = tape.project(batch.parts, linear(weights["traits"], "part"))  # (sites, WIDTH)
    sites = tape.add(sites, tape.project(batch.encoded, weights["share"]))
    sites = tape.add(sites, tape.spread(tape.project(batch.conditions, weights["conditions"]), rows))
    for n in range(LAYERS):
        normed = tape.rms_norm(sites)
        context = tape.attend(linear(normed, f"scores {n}"), normed, batch.shares, rows)  # (rows, WIDTH)
        hidden = tape.silu(tape.add(linear(normed, f"site {n}"), tape.spread(linear(context, f"context {n}"), rows)))
        hidden = tape.multiply(hidden, tape.spread(linear(context, f"gate {n}"), rows))
        sites = tape.add(sites, linear(hidden, f"back {n}"))
    pooled = tape.attend(linear(tape.rms_norm(sites), "scores"), sites, batch.shares, rows)
    mean = tape.project(rows.total, tape.scale(sites, batch.shares))  # for the rule of mixtures
    outputs = tape.add(linear(tape.silu(linear(pooled, "head")), "output"), linear(mean, "direct"))
    return tape.add(outputs, weights["bias"]), pooled


def apply(weights: Weights, mixtures: Mixtures, dtype: type = np.float32) -> tuple[np.ndarray, np.ndarray]:
    """As `forward`, for any number of rows."""
    tensors = {name: Tensor(each.astype(dtype, copy=False)) for name, each in weights.items()}
    blocks = np.array_split(np.arange(len(mixtures)), len(mixtures) // BLOCK + 1)
    found = [forward(Tape(), tensors, mixtures.batch(rows, dtype)) for rows in blocks]
    outputs, pooled = (np.vstack([each.value for each in part], dtype=float) for part in zip(*found, strict=True))
    return outputs, pooled


def train(
    weights: Weights,
    mixtures: Mixtures,
    targets: np.ndarray,
    slope: Slope,
    schedule: Schedule,
    rng: np.random.Generator,
) -> Iterator[None]:
    """Changes `weights`, and yields after each step: of Muon (Jordan et al. 2024) for hidden matrices, or of Adam."""
    momenta, squares = ({name: np.zeros_like(each) for name, each in weights.items()} for _ in range(2))
    batches: list[np.ndarray] = []
    for step in range(1, schedule.steps + 1):
        batches = batches or np.array_split(rng.permutation(len(targets)), round(len(targets) / schedule.batch) or 1)
        rows, tape, tensors = batches.pop(), Tape(), {name: Tensor(each) for name, each in weights.items()}
        outputs, _ = forward(tape, tensors, mixtures.batch(rows))
        tape.backward(outputs, (slope(outputs.value, targets[rows]) / len(rows)).astype(np.float32))
        pace = min(20 * step / schedule.steps, 1, 1.25 * (1 - step / schedule.steps) + 0.01)
        for name in weights.keys() - {"traits"}:
            weight, gradient, momentum, square = weights[name], tensors[name].gradient, momenta[name], squares[name]
            momentum += 0.1 * (gradient - momentum)
            if weight.ndim == 2:
                weight *= 1 - pace * schedule.muon * schedule.decay
            if weight.ndim == 2 and name not in ("part", "share", *FRESH):
                weight -= pace * schedule.muon * _orthogonal(momentum + 0.1 * (gradient - momentum))
            else:
                square += 0.01 * (gradient * gradient - square)
                weight -= (
                    pace * schedule.adam * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step) * momentum / (square**0.5 + 1e-8)
                )
        yield


def _orthogonal(matrix: np.ndarray) -> np.ndarray:
    """With its singular values brought near 1 by Newton-Schulz steps, and scaled to its shape."""
    rows, columns = matrix.shape
    wide = (matrix.T if rows > columns else matrix) / (np.linalg.norm(matrix) + 1e-9)
    for _ in range(4):
        gram = wide @ wide.T
        wide = 3.4445 * wide + (2.0315 * gram @ gram - 4.775 * gram) @ wide
    return np.asarray(wide.T if rows > columns else wide * (columns / rows) ** 0.5)


def absolute(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The slope of the absolute error, rounded off near 0. A missing target has none."""
    return np.nan_to_num((20 * (outputs - targets)).clip(-1, 1))


def scale_of(target: np.ndarray) -> tuple[float, float]:
    """A centre and a spread that outliers move little."""
    centre = float(np.median(target))
    return centre, 1.25 * float(np.abs(target - centre).mean()) or 1.0


@dataclass(frozen=True)
class Parts:
    """What is known of the parts before any label of the target."""

    traits: np.ndarray
    pretrained: Weights | None = None


@dataclass
class Network:
    """A member of the final model. Its features are the share of each part, and then any conditions."""

    parts: Parts
    classes: int
    median: bool = False

    def fit(self, features: np.ndarray, target: np.ndarray) -> Self:
        conditions, start = features[:, len(self.parts.traits) :], self.parts.pretrained or {}
        self.origin = conditions.mean(axis=0)
        self.unit = np.where(np.ptp(conditions, axis=0) > 0, conditions.std(axis=0), np.inf)
        rng = np.random.default_rng(np.argsort(target, kind="stable")[:64])  # so that each fold has its own seed
        self.weights = initial(self.parts.traits, conditions.shape[1], self.classes or 1, rng)
        self.weights |= {name: each.copy() for name, each in start.items() if name not in FRESH}
        slope: Any = absolute if self.median else np.subtract
        if self.classes:
            targets, slope = np.eye(self.classes)[target], lambda outputs, right: softmax(outputs, axis=1) - right
        else:
            (self.centre, self.spread), self.ends = scale_of(target), (target.min(), target.max())
            targets = (target[:, None] - self.centre) / self.spread
        schedule = Schedule.for_rows(len(target), **{"muon": 0.005, "adam": 0.004} if start else {})
        for _ in train(self.weights, self._mixtures(features), targets, slope, schedule, rng):
            pass
        return self

    def predict(self, features: np.ndarray) -> np.ndarray:
        outputs, _ = apply(self.weights, self._mixtures(features))
        if self.classes:
            return smoothed(softmax(outputs, axis=1))
        return np.asarray(self.centre + self.spread * outputs[:, 0]).clip(
            self.ends[0] - self.spread, self.ends[1] + self.spread
        )

    def _mixtures(self, features: np.ndarray) -> Mixtures:
        shares, conditions = np.hsplit(features, [len(self.parts.traits)])
        return Mixtures(sparse.csr_array(shares), ((conditions - self.origin) / self.unit).clip(-5, 5))
