"""What needs the tokens as text again: samples, the score of each document, and a compressor to compare with."""

import csv
import io
import lzma
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from hillstep.errors import Crash, UserError
from hillstep.files import write
from hillstep.tasks import Exhibit, Measurement
from hillstep.tasks.gpt.candidate import Trainee, bits_per_byte
from hillstep.tasks.gpt.corpus import Corpus, Split

SAMPLE_FILE = "sample.txt"
COUNTED_TOKENS = 2**24  # enough to know how common each token is


def sample(trainee: Trainee, prompt: str, tokens: int, temperature: float, seed: int) -> str:
    tokenizer = _tokenizer(trainee.corpus)
    start = tokenizer.encode(prompt, add_special_tokens=False).ids
    return prompt + tokenizer.decode(trainee.continue_text(start, tokens, temperature, seed))


def exhibits(trainees: Mapping[str, Trainee]) -> list[Exhibit]:
    """Loss curves, and how each model goes on from the same opening. A trial that left no weights is left out."""
    curves, samples = {}, {}
    for name, trainee in trainees.items():
        if not trainee.trained:
            continue
        if points := trainee.record()["curve"]:
            curves[name] = ([seconds for seconds, _ in points], [loss for _, loss in points])
        cached = trainee.artifacts / SAMPLE_FILE
        try:
            if not cached.exists():
                opening = _tokenizer(trainee.corpus).decode(trainee.corpus.train.array()[1:9].tolist())
                write(cached, sample(trainee, opening, tokens=120, temperature=0.8, seed=0))
            samples[name] = cached.read_bytes().decode()
        except (Crash, UserError) as error:  # such as weights from a GPU, on a machine without one
            samples[name] = f"No sample: {error}"
    shown = [
        Exhibit("Training loss", curves=curves, axes=("seconds of training", "nats per token")),
        Exhibit("Samples", texts=samples),
    ]
    return [exhibit for exhibit in shown if exhibit.curves or exhibit.texts]


def score_documents(trainee: Trainee, split: Split, output: Path | None) -> Measurement:
    losses = trainee.score(split)
    if output:
        firsts = np.flatnonzero(split.array() == trainee.corpus.bos)
        table = io.StringIO()
        writer = csv.writer(table, lineterminator="\n")
        writer.writerow(["document", "bytes", "bpb"])
        documents = zip(_documents(trainee.corpus, split), np.add.reduceat(losses, firsts), strict=True)
        for number, (text, nats) in enumerate(documents, 1):
            writer.writerow([number, len(text), f"{bits_per_byte(nats, max(len(text), 1)):.6f}"])
        write(output, table.getvalue())
    details = {"documents": split.documents, "bytes": split.bytes}
    return Measurement(bits_per_byte(losses.sum(), split.bytes), details=details)


def references(corpus: Corpus) -> dict[str, float]:
    validation, size = corpus.validation.array(), corpus.validation.bytes
    counts = np.bincount(corpus.train.array()[:COUNTED_TOKENS], minlength=corpus.vocab_size) + 1
    nats = -np.log(counts / counts.sum())[validation[validation != corpus.bos]].sum()
    compressed = lzma.compress(b"".join(_documents(corpus, corpus.validation)))
    return {"token frequencies alone": bits_per_byte(nats, size), "xz": 8 * len(compressed) / size}


def _documents(corpus: Corpus, split: Split) -> list[bytes]:
    tokens = split.array()
    pieces = np.split(tokens, np.flatnonzero(tokens == corpus.bos)[1:])
    return [text.encode() for text in _tokenizer(corpus).decode_batch([piece[1:].tolist() for piece in pieces])]


def _tokenizer(corpus: Corpus) -> Tokenizer:
    return Tokenizer.from_file(str(corpus.tokenizer))
