"""The network over the parts of a mixture."""

import numpy as np
import pytest
from scipy import sparse

from hillstep.tasks.supervised.final import network
from hillstep.tasks.supervised.final.gradients import Tape, Tensor
from hillstep.tasks.supervised.final.network import Mixtures, Network, Parts

TRAITS = np.random.default_rng(0).normal(size=(12, 4)).astype(np.float32) / 2


def mixtures(count):
    """The shares of up to three of twelve parts and one condition, and a target in which parts interact."""
    rng, shares = np.random.default_rng(1), np.zeros((count, 12))
    np.put_along_axis(shares, rng.integers(12, size=(count, 3)), rng.uniform(0.1, 1, (count, 3)), axis=1)
    shares /= shares.sum(axis=1, keepdims=True)
    mean, condition = shares @ TRAITS, rng.uniform(300, 900, count)
    return np.column_stack([shares, condition]), mean[:, 0] + 4 * mean[:, 1] * mean[:, 2] + condition / 600


def test_every_gradient_agrees_with_a_finite_difference():
    rng, table = np.random.default_rng(2), mixtures(6)[0]
    batch = Mixtures(sparse.csr_array(table[:, :12]), table[:, 12:] / 600).batch(np.arange(6), np.float64)
    weights = {name: rng.normal(0, 0.2, each.shape) for name, each in network.initial(TRAITS, 1, 2, rng).items()}

    def run(weights):
        tape, tensors = Tape(), {name: Tensor(each) for name, each in weights.items()}
        result, _ = network.forward(tape, tensors, batch)
        tape.backward(result, 2 * result.value)
        return (result.value**2).sum(), tensors

    for name, tensor in run(weights)[1].items():
        step = 1e-6 * rng.normal(size=tensor.value.shape)
        higher, lower = (run(weights | {name: weights[name] + sign * step})[0] for sign in (1, -1))
        assert (higher - lower) / 2 == pytest.approx((tensor.gradient * step).sum(), rel=1e-4), name


@pytest.mark.parametrize("unit", [1e-9, 1e6])
def test_it_learns_interactions_and_conditions_in_any_unit(unit):
    table, target = mixtures(700)
    table[:, -1] *= unit
    model = Network(Parts(TRAITS), 0, median=True).fit(table[:400], unit * target[:400])
    predicted, line = model.predict(table[400:]), np.linalg.lstsq(mixtures(700)[0][:400], target[:400])[0]
    assert (
        np.abs(predicted / unit - target[400:]).mean() < np.abs(mixtures(700)[0][400:] @ line - target[400:]).mean() / 3
    )
    np.testing.assert_allclose(model.predict(table[400:401]), predicted[:1], rtol=1e-4)


def test_it_gives_probabilities_of_classes():
    table, target = mixtures(700)
    classes = np.digitize(target, np.quantile(target, [1 / 3, 2 / 3]))
    predicted = Network(Parts(TRAITS), 3).fit(table[:400], classes[:400]).predict(table[400:])
    assert predicted.min() > 0 and predicted.sum(axis=1) == pytest.approx(1)
    assert (predicted.argmax(axis=1) == classes[400:]).mean() > 0.8
