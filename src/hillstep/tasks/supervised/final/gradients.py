"""Backpropagation for the few operations of `network`, in NumPy, so that the default install needs no framework."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Rule = Callable[[np.ndarray], np.ndarray]  # from the gradient by an operation's result to that by one of its inputs


@dataclass(slots=True)
class Tensor:
    value: np.ndarray
    gradient: Any = None


@dataclass(frozen=True)
class Segments:
    """Rows that each own a run of sites."""

    owner: np.ndarray  # the row of each site
    total: Any  # the sparse (rows, sites) matrix that sums each row's sites


class Tape:
    """Computes, and remembers how to go back."""

    def __init__(self) -> None:
        self.steps: list[tuple[Tensor, tuple[tuple[Tensor, Rule], ...]]] = []

    def record(self, value: np.ndarray, *inputs: tuple[Tensor, Rule]) -> Tensor:
        self.steps.append((result := Tensor(value), inputs))
        return result

    def backward(self, result: Tensor, gradient: np.ndarray) -> None:
        result.gradient = gradient
        for output, inputs in reversed(self.steps):
            for tensor, rule in inputs if output.gradient is not None else ():
                gradient = rule(output.gradient)
                tensor.gradient = gradient if tensor.gradient is None else tensor.gradient + gradient

    def matmul(self, a: Tensor, b: Tensor) -> Tensor:
        return self.record(a.value @ b.value, (a, lambda g: g @ b.value.T), (b, lambda g: a.value.T @ g))

    def project(self, constant: Any, a: Tensor) -> Tensor:
        return self.record(constant @ a.value, (a, lambda g: constant.T @ g))

    def add(self, a: Tensor, b: Tensor) -> Tensor:
        """`b` may be one row for all."""
        return self.record(a.value + b.value, (a, lambda g: g), (b, lambda g: g if b.value.ndim > 1 else g.sum(axis=0)))

    def multiply(self, a: Tensor, b: Tensor) -> Tensor:
        return self.record(a.value * b.value, (a, lambda g: g * b.value), (b, lambda g: g * a.value))

    def scale(self, a: Tensor, constant: np.ndarray) -> Tensor:
        return self.record(a.value * constant, (a, lambda g: g * constant))

    def silu(self, a: Tensor) -> Tensor:
        sigmoid = 0.5 + 0.5 * np.tanh(0.5 * a.value)
        result = a.value * sigmoid
        return self.record(result, (a, lambda g: g * (sigmoid + result * (1 - sigmoid))))

    def rms_norm(self, a: Tensor) -> Tensor:
        def mean_product(x: np.ndarray, y: np.ndarray) -> np.ndarray:
            return np.asarray(np.einsum("ij,ij->i", x, y)[:, None] / x.shape[1])

        factor = (mean_product(a.value, a.value) + 1e-5) ** -0.5
        result = a.value * factor
        return self.record(result, (a, lambda g: (g - result * mean_product(g, result)) * factor))

    def spread(self, a: Tensor, rows: Segments) -> Tensor:
        """From rows to their sites."""
        return self.record(a.value[rows.owner], (a, lambda g: rows.total @ g))

    def attend(self, scores: Tensor, values: Tensor, priors: np.ndarray, rows: Segments) -> Tensor:
        """From sites to their rows: in each column, the mean of `values` with weights `priors` × exp(`scores`)."""
        weights = np.exp(scores.value.clip(-30, 30)) * priors
        weights /= (rows.total @ weights)[rows.owner]
        means = rows.total @ (weights * values.value)
        return self.record(
            means,
            (values, lambda g: g[rows.owner] * weights),
            (scores, lambda g: g[rows.owner] * weights * (values.value - means[rows.owner])),
        )
