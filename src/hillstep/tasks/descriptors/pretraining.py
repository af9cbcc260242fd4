"""A network that has learnt the related tables. It stands in for them, for any composition."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse

from hillstep import files
from hillstep.chemistry import elements
from hillstep.progress import progress
from hillstep.tasks.supervised.final import network
from hillstep.tasks.supervised.final.members import Logarithm
from hillstep.tasks.supervised.scoring import threads

EPOCHS, FEWEST_STEPS, MOST_STEPS = 40, 400, 8000
OUTLIERS = 0.001  # the share at each end of a property that is cut back to the rest

Properties = tuple[str, sparse.csr_array, dict[str, np.ndarray]]  # a table's name, its rows' shares, and its columns


@dataclass(frozen=True)
class Pretrained:
    names: list[str]
    scales: np.ndarray  # (properties, 3): the centre, the spread, and whether those are of the logarithm
    weights: network.Weights

    def outputs(self, shares: sparse.csr_array) -> np.ndarray:
        """(rows, columns): each property in its own unit, and then the representation.

        In single precision, a row's values would depend a little on the rows that come with it.
        """
        with threads.single("blas"):
            predicted, representation = network.apply(self.weights, _mixtures(shares), np.float64)
        centre, spread, logged = self.scales.T
        predicted = centre + spread * predicted
        predicted[:, logged > 0] = np.exp(predicted[:, logged > 0].clip(max=60))
        return np.hstack([predicted, representation])

    def save(self, path: Path) -> None:
        arrays: dict = {"names": self.names, "scales": self.scales, **self.weights}
        np.savez(path, **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as saved:
            arrays = dict(saved)
        return cls(arrays.pop("names").tolist(), arrays.pop("scales"), arrays)


def _mixtures(shares: sparse.csr_array) -> network.Mixtures:
    return network.Mixtures(shares, np.empty((shares.shape[0], 0)))


def once(tables: Sequence[Properties], folder: Path) -> Pretrained:
    """It depends on the related tables alone, so every run and target in a workspace shares it."""
    content = hashlib.sha256(elements.traits().tobytes())
    for _, shares, columns in tables:
        for array in (shares.indptr, shares.indices, shares.data, *columns.values()):
            content.update(array.tobytes())
    code = [files.file_digest(Path(file)) for file in (__file__, network.__file__)]
    key = files.digest([content.hexdigest(), [[name, *columns] for name, _, columns in tables], code])[:16]
    return files.derived(folder / f"{key}.npz", Pretrained.load, lambda draft: _pretrain(tables).save(draft))


def _pretrain(tables: Sequence[Properties]) -> Pretrained:
    shares = sparse.vstack([shares for _, shares, _ in tables], format="csr")
    uses = Counter(name for _, _, columns in tables for name in columns)
    targets, start = np.full((shares.shape[0], uses.total()), np.nan, np.float32), 0
    names, scales = list[str](), list[tuple[float, float, bool]]()
    for table, own, columns in tables:
        for name, column in columns.items():
            column = column.clip(*np.nanquantile(column, [OUTLIERS, 1 - OUTLIERS]))
            logged = Logarithm.suits(column[~np.isnan(column)])
            column = np.log(column) if logged else column
            centre, spread = network.scale_of(column[~np.isnan(column)])
            targets[start : start + len(column), len(scales)] = (column - centre) / spread
            names.append(f"predicted {name}" + f" from {table}" * (uses[name] > 1))
            scales.append((centre, spread, logged))
        start += own.shape[0]
    batch, rng = network.Schedule.for_rows(len(targets)).batch, np.random.default_rng(0)
    steps = int(np.clip(EPOCHS * len(targets) / batch, FEWEST_STEPS, MOST_STEPS))
    schedule = network.Schedule(steps, batch, muon=0.006, adam=0.004, decay=0.1)
    weights, label = (
        network.initial(elements.traits(), 0, len(names), rng),
        f"Learning the {len(targets):,} rows of data.related, once",
    )
    with progress(label, steps, "step") as advance, threads.single("blas"):  # the products are small
        for _ in network.train(weights, _mixtures(shares), targets, network.absolute, schedule, rng):
            advance(1)
    return Pretrained(names, np.array(scales, float), weights)
