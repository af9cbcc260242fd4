"""The `corpus` block of the config."""

from dataclasses import dataclass
from importlib.util import find_spec

from hillstep.errors import UserError


@dataclass
class CorpusSettings:
    """Name one source: `file`, the split files or `dataset`. With none, the corpus is the offline demo."""

    file: str | None = None  # a file, folder or glob that hillstep splits
    train_file: str | None = None
    validation_file: str | None = None
    test_file: str | None = None  # need not exist until the final test
    dataset: str | None = None  # a preset, or the id of a Hugging Face data set
    dataset_files: str | None = None  # which of the data set's files to read, as a glob
    revision: str | None = None  # a branch, tag or commit of the data set
    max_shards: int = 10  # the most files to download; 0 means no limit
    text_column: str = "text"
    vocab_size: int = 8192
    held_out_share: float = 0.05  # of the text, for validation and again for test
    held_out_mb: float = 4.0  # the most text in either, so that scoring stays quick


def check(settings: CorpusSettings) -> None:
    """Refuses settings that are out of range or contradict each other."""
    own = [key for key in ("train_file", "validation_file", "test_file") if getattr(settings, key)]
    sources = [key for key in ("file", "dataset") if getattr(settings, key)] + own[:1]
    if len(sources) > 1:
        raise UserError(f"corpus.{sources[0]} and corpus.{sources[1]} each name a corpus. Remove one of them.")
    if own and (missing := [key for key in ("train_file", "validation_file") if key not in own]):
        raise UserError(
            f"corpus.{own[0]} is set but corpus.{missing[0]} is not. "
            "Name both training and validation text, or use corpus.file and hillstep will split it."
        )
    for key in ("dataset_files", "revision"):
        if getattr(settings, key) and not settings.dataset:
            raise UserError(f"corpus.{key} is set but corpus.dataset is not. Name the data set, or remove the key.")
    for key, valid, wanted in [
        ("vocab_size", 257 <= settings.vocab_size <= 2**20, "from 257 (every byte and BOS) to 1048576"),
        ("held_out_share", 0 < settings.held_out_share <= 0.25, "above 0 and at most 0.25"),
        ("held_out_mb", settings.held_out_mb > 0, "above 0"),
        ("max_shards", settings.max_shards >= 0, "of 1 or more, or 0 for no limit"),
    ]:
        if not valid:
            raise UserError(f"corpus.{key} is {getattr(settings, key)}. Give a number {wanted}.")


def require_extra(module: str) -> None:
    if find_spec(module) is None:
        raise UserError(
            f"Preparing text needs {module}, from the `gpt` extra. "
            "Run `uv sync --extra gpt`, or `pip install 'hillstep[gpt]'`."
        )
