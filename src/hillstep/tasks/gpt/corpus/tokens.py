"""The tokenizer, and the writing of tokens."""

import json
import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

from hillstep.progress import progress
from hillstep.tasks.gpt.corpus.store import Split

BOS = "<|bos|>"
BATCH = 2_000_000  # characters encoded at once; the library needs some hundred bytes for each token

# Merges stay inside these pieces. Each is bounded, since learning merges is quadratic in the length of a piece.
_PIECES = "|".join(
    [
        r"'(?i:[sdmt]|ll|ve|re)",  # an English ending
        r"[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]{1,64}",  # a word, and the space or mark before it
        r"\p{N}{1,2}",
        r" ?[^\s\p{L}\p{N}]{1,64}[\r\n]{0,8}",  # punctuation, and the end of its line
        r"\s{0,64}[\r\n]",
        r"\s{1,64}(?!\S)",  # indentation, less the space that the next word takes
        r"\s",
    ]
)


def train_tokenizer(documents: Iterable[str], vocab_size: int, total: int) -> Tokenizer:
    """A byte-level BPE with no normaliser, so that any text comes back exactly as it went in."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(_PIECES), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size,
        special_tokens=[BOS],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    # Reading first keeps errors and Ctrl-C out of the library's threads.
    sample = list(documents)
    with progress("Training the tokenizer", total) as advance:
        tokenizer.train_from_iterator((text for text in sample if advance(len(text.encode())) or True), trainer)
    # BOS keeps its id, but as no merge leads to it, and it is no added token, no text can ever be encoded as it.
    return Tokenizer.from_str(json.dumps(json.loads(tokenizer.to_str()) | {"added_tokens": []}))


def write_split(path: Path, documents: Iterable[str], tokenizer: Tokenizer, label: str, total: int) -> Split:
    dtype = np.dtype("<u2" if tokenizer.get_vocab_size() <= 2**16 else "<u4")
    bos = [tokenizer.token_to_id(BOS)]
    tokens = count = length = 0
    with path.open("wb") as file, progress(label, total) as advance:
        for batch in _batches(documents):
            encodings = tokenizer.encode_batch_fast(batch, add_special_tokens=False)
            ids = np.fromiter(chain.from_iterable(bos + encoding.ids for encoding in encodings), dtype)
            file.write(ids.tobytes())
            done = sum(len(text.encode()) for text in batch)
            tokens, count, length = tokens + len(ids), count + len(batch), length + done
            advance(done)
        file.flush()
        os.fsync(file.fileno())
    return Split(path, dtype.name, tokens, count, length)


def _batches(documents: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    length = 0
    for text in documents:
        batch.append(text)
        length += len(text) + 100  # even the shortest document costs an encoding
        if length >= BATCH:
            yield batch
            batch, length = [], 0
    if batch:
        yield batch
