"""Lays held-out text out in rows, so that every token is predicted once. The idea has no say in it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

BATCH_TOKENS = {"cuda": 2**14, "mps": 2**12, "cpu": 2**10}
SHORTEST_ROW = 64


def width_for(length: int, context: int) -> int:
    """The width to which a row is padded. There are few, since a model may compile itself for each."""
    return min(context, max(SHORTEST_ROW, context // 8, 1 << (length - 1).bit_length()))


@dataclass(frozen=True)
class Layout:
    """Row `i` reads `tokens[starts[i]:][:lengths[i]]` and predicts the token after each of them.

    A document begins a row with its BOS, and takes further rows if it is longer than the context.
    """

    tokens: np.ndarray
    bos: int
    starts: np.ndarray
    lengths: np.ndarray
    widths: np.ndarray
    documents: np.ndarray  # the document that each row belongs to
    batch_tokens: int

    def batches(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Splits `rows` into groups of one width that each fit in a batch. Yields positions in `rows`."""
        for width in np.unique(self.widths[rows]):
            alike = np.flatnonzero(self.widths[rows] == width)
            size = self._batch_rows(width)
            yield from np.split(alike, range(size, len(alike), size))

    def text(self, rows: np.ndarray) -> np.ndarray:
        """One batch, `(B, width + 1)`: inputs are `[:, :-1]` and targets `[:, 1:]`. BOS fills what is left over."""
        width = self.widths[rows[0]]
        text = np.full((self._batch_rows(width), width + 1), self.bos, "int64")
        for line, start, length in zip(text, self.starts[rows], self.lengths[rows], strict=False):
            line[: length + 1] = self.tokens[start : start + length + 1]
        return text

    def _batch_rows(self, width: int) -> int:
        return max(1, self.batch_tokens // int(width))


def lay_out(tokens: np.ndarray, bos: int, context: int, device: str) -> Layout:
    firsts = np.flatnonzero(tokens == bos)
    lasts = np.append(firsts[1:], len(tokens)) - 1
    rows = [
        (start, min(context, last - start), document)
        for document, (first, last) in enumerate(zip(firsts.tolist(), lasts.tolist(), strict=True))
        for start in range(first, last, context)
    ]
    starts, lengths, documents = np.array(rows).T
    widths = np.array([width_for(length, context) for length in lengths.tolist()])
    return Layout(tokens, bos, starts, lengths, widths, documents, BATCH_TOKENS[device])
