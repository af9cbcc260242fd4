"""Fills an entry of the cache: reads the text once to choose, once for the tokenizer and once to encode."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from hillstep import files
from hillstep.errors import UserError
from hillstep.progress import size
from hillstep.tasks.gpt.corpus.documents import Documents
from hillstep.tasks.gpt.corpus.settings import CorpusSettings
from hillstep.tasks.gpt.corpus.splits import Index, divide, scan
from hillstep.tasks.gpt.corpus.store import Split
from hillstep.tasks.gpt.corpus.tokens import BOS, train_tokenizer, write_split
from hillstep.text import count

TOKENIZER_SAMPLE = 32_000_000  # bytes
LEAST_TRAINING = 4_000
LEAST_HELD_OUT = 100
SMALL_VALIDATION = 20_000


@dataclass(frozen=True)
class Selection:
    """Some of the documents in some files."""

    documents: Documents
    index: Index
    chosen: np.ndarray

    def __iter__(self) -> Iterator[str]:
        return compress(self.documents, self.chosen)

    @property
    def bytes(self) -> int:
        return self.index.size(self.chosen)

    @property
    def keys(self) -> np.ndarray:
        return np.unique(self.index.keys[self.chosen])

    def write(self, folder: Path, name: str, tokenizer: Tokenizer) -> Split:
        return write_split(folder / f"{name}.bin", self, tokenizer, f"Tokenising the {name} split", self.bytes)


def from_one_source(folder: Path, documents: Documents, settings: CorpusSettings) -> dict[str, Any]:
    index = _scan(documents, "corpus")
    if (distinct := len(index.distinct())) < 3:
        raise UserError(
            f"The corpus is too small to split: {size(index.sizes.sum())} in {count(distinct, 'distinct document')}, "
            "and each of the three splits needs its own. Add more text."
        )
    masks = divide(index, settings.held_out_share, settings.held_out_mb * 1e6)
    train, validation, test = (Selection(documents, index, mask) for mask in masks)
    record = _encode(folder, train, validation, settings, "held_out_share")
    _save(folder / "test.npy", np.flatnonzero(test.chosen))
    record["facts"]["Test"] = (
        f"{size(test.bytes)} in {count(test.chosen.sum(), 'document')}, not tokenised until the test."
    )
    if copies := len(index.keys) - distinct:
        record["facts"]["Duplicates"] = (
            f"{count(copies, 'repeated document')}. Copies stay on one side, and a held-out one is scored once."
        )
    return record | {"test": {"fingerprint": files.digest(test.keys.tolist()), "bytes": test.bytes}}


def from_own_splits(folder: Path, training: Documents, held_out: Documents, settings: CorpusSettings) -> dict[str, Any]:
    held, index = _scan(held_out, "validation split"), _scan(training, "training split")
    shared = np.isin(index.keys, held.keys)
    if shared.all():
        raise UserError(
            f"Every document of {settings.train_file} is also in {settings.validation_file}. "
            "Name separate text for each, or use corpus.file and hillstep will split it."
        )
    limit = settings.held_out_mb * 1e6
    too_long = held.sizes.sum() > limit
    scored = held.take(held.distinct(), limit) if too_long else np.ones(len(held.keys), bool)
    train, validation = Selection(training, index, ~shared), Selection(held_out, held, scored)
    record = _encode(folder, train, validation, settings, "validation_file")
    record["train"]["left_out"] = int(shared.sum())
    _save(folder / "seen.npy", np.union1d(index.keys, held.keys))
    if shared.any():
        example = next(iter(Selection(training, index, shared)))
        record["warnings"].append(
            f"Left out of training: {count(shared.sum(), 'document')} of {settings.train_file} that "
            f"{settings.validation_file} has too. The first begins {example.strip()[:60]!r}."
        )
    if not scored.all():
        record["warnings"].append(
            f"{settings.validation_file} holds {size(held.sizes.sum())}; a fixed sample of {size(validation.bytes)} "
            "is scored. Raise corpus.held_out_mb to score more."
        )
    return record


def held_back_test(folder: Path, documents: Documents, prepared: Path, total: int) -> dict[str, Any]:
    """Encodes the documents that `from_one_source` set aside."""
    positions = set(np.load(prepared / "test.npy").tolist())
    texts = (text for position, text in enumerate(documents) if position in positions)
    return write_split(folder / "test.bin", texts, _tokenizer(prepared), "Tokenising the test split", total).record()


def own_test(folder: Path, documents: Documents, prepared: Path) -> dict[str, Any]:
    """Encodes the user's test split, less what the model was trained on or chosen by."""
    index = _scan(documents, "test split")
    seen = np.isin(index.keys, np.load(prepared / "seen.npy"))
    test = Selection(documents, index, ~seen)
    if test.bytes < LEAST_HELD_OUT:
        raise UserError(
            f"The test split has only {size(test.bytes)} of text that is not also in the training or validation "
            "split. Put more text, and other text, in corpus.test_file."
        )
    return replace(test.write(folder, "test", _tokenizer(prepared)), left_out=int(seen.sum())).record()


def _scan(documents: Documents, name: str) -> Index:
    index = scan(documents, f"Reading the {name}")
    if not len(index.keys):
        first, others = documents.paths[0], len(documents.paths) - 1
        where = f"{first} or the {count(others, 'file')} with it" if others else first
        raise UserError(f"The {name} is empty: there is no text in {where}. Add text, or name other files.")
    return index


def _encode(
    folder: Path, train: Selection, validation: Selection, settings: CorpusSettings, validation_key: str
) -> dict[str, Any]:
    for name, part, least in (("training", train, LEAST_TRAINING), ("validation", validation, LEAST_HELD_OUT)):
        if part.bytes < least:
            raise UserError(
                f"The corpus is too small: its {name} split has {size(part.bytes)} of text, "
                f"and needs at least {size(least)}. Add more text."
            )
    sample = replace(train, chosen=train.index.take(train.index.distinct(train.chosen), TOKENIZER_SAMPLE))
    tokenizer = train_tokenizer(sample, settings.vocab_size, sample.bytes)
    files.write(folder / "tokenizer.json", tokenizer.to_str())
    vocab_size = tokenizer.get_vocab_size()
    splits = {
        name: part.write(folder, name, tokenizer) for name, part in (("train", train), ("validation", validation))
    }

    facts = {
        label: f"{size(split.bytes)} in {count(split.documents, 'document')}, {split.tokens:,} tokens."
        for label, split in zip(("Training", "Validation"), splits.values(), strict=True)
    }
    facts["Tokenizer"] = (
        f"Byte-level BPE of {vocab_size:,} tokens, learnt from {size(sample.bytes)} of the training split; "
        f"{validation.bytes / splits['validation'].tokens:.2f} bytes per validation token."
    )
    warnings = []
    if vocab_size < settings.vocab_size:
        warnings.append(f"The training text is too small for {settings.vocab_size:,} tokens; it gave {vocab_size:,}.")
    if validation.bytes < SMALL_VALIDATION:
        warnings.append(
            f"The validation split has only {size(validation.bytes)}, so a gain on it may not hold on other text. "
            f"Add text, or change corpus.{validation_key}."
        )
    if skipped := sorted(train.documents.passed_over | validation.documents.passed_over):
        names = ", ".join(path.name for path in skipped[:3]) + ", ..." * (len(skipped) > 3)
        warnings.append(f"Passed over as not text: {count(len(skipped), 'file')} ({names}).")
    record = {"vocab_size": vocab_size, "bos": tokenizer.token_to_id(BOS), "facts": facts, "warnings": warnings}
    return record | {name: split.record() for name, split in splits.items()}


def _tokenizer(prepared: Path) -> Tokenizer:
    return Tokenizer.from_file(str(prepared / "tokenizer.json"))


def _save(path: Path, values: np.ndarray) -> None:
    buffer = io.BytesIO()  # NumPy's own writing does not say why it failed
    np.save(buffer, values)
    files.write(path, buffer.getvalue())
