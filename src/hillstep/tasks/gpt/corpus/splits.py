"""Which document goes where. Its content alone decides, so copies stay together and file order does not matter."""

import hashlib
from array import array
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hillstep.progress import progress


@dataclass(frozen=True)
class Index:
    """One entry for each document, in reading order. A choice of documents is a mask over these."""

    keys: np.ndarray  # equal for documents that differ at most in line endings and the space around them
    sizes: np.ndarray  # UTF-8 bytes

    def distinct(self, among: np.ndarray | None = None) -> np.ndarray:
        """The position of each document's first copy, in the order of the keys, which is as good as random."""
        if among is None:
            return np.unique(self.keys, return_index=True)[1]
        return np.flatnonzero(among)[np.unique(self.keys[among], return_index=True)[1]]

    def mask(self, positions: np.ndarray) -> np.ndarray:
        chosen = np.zeros(len(self.keys), bool)
        chosen[positions] = True
        return chosen

    def take(self, positions: np.ndarray, limit: float) -> np.ndarray:
        """The first of these documents that fit in `limit` bytes, and one more if they fill less than half of it."""
        totals = np.cumsum(self.sizes[positions], dtype=np.int64)
        count = max(np.searchsorted(totals, limit, side="right"), np.searchsorted(totals, limit / 2) + 1)
        return self.mask(positions[:count])

    def size(self, chosen: np.ndarray) -> int:
        return int(self.sizes.sum(where=chosen, dtype=np.int64))


def scan(documents: Iterable[str], label: str) -> Index:
    keys, sizes = bytearray(), array("I")
    with progress(label) as advance:
        for text in documents:
            data = text.encode()
            keys += hashlib.sha256(data.strip().replace(b"\r\n", b"\n")).digest()[:8]
            sizes.append(len(data))
            advance(len(data))
    return Index(np.frombuffer(keys, "<u8"), np.frombuffer(sizes, np.uint32))


def divide(index: Index, share: float, limit: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Masks for training, validation and test. There must be three distinct documents.

    Validation takes the lowest keys and test the highest. So when a corpus grows or the share changes, what earlier
    runs were tuned on does not turn up in the test split.
    """
    order = index.distinct()
    limit = min(limit, share * index.size(index.mask(order)))
    third = len(order) // 3
    validation, test = index.take(order[:third], limit), index.take(order[::-1][:third], limit)
    return ~np.isin(index.keys, index.keys[validation | test]), validation, test
