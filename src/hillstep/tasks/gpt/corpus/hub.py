"""Hugging Face data sets: pinned at first sight, downloaded with resume, and verified."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from typing import Any

from hillstep import files
from hillstep.errors import UserError, suggest
from hillstep.progress import progress, size
from hillstep.tasks.gpt.corpus.settings import CorpusSettings, require_extra
from hillstep.tasks.gpt.corpus.store import writing

PRESETS = {  # name -> repository, files
    "climbmix": ("karpathy/climbmix-400b-shuffle", "shard_*.parquet"),
    "tinystories": ("karpathy/tinystories-gpt4-clean", "tinystories_gpt4_clean.parquet"),
    "folk_tales": ("merve/folk-mythology-tales", "merged_clean.txt"),
}
# A repository often holds the same text in several formats. The first that it has is read.
_FORMATS = [(".parquet",), (".jsonl", ".jsonl.gz", ".ndjson", ".json.gz"), (".txt", ".txt.gz"), (".csv", ".csv.gz")]


@dataclass(frozen=True)
class Shard:
    name: str
    size: int
    checksum: str  # the SHA-256 of a large file, or git's blob id of a small one

    def matches(self, path: Path) -> bool:
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        start = hashlib.sha256() if len(self.checksum) == 64 else hashlib.sha1(b"blob %d\0" % self.size)
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: start).hexdigest() == self.checksum


@dataclass(frozen=True)
class Pin:
    """The files to read, at one commit."""

    repository: str
    commit: str
    shards: list[Shard]
    available: int

    def __str__(self) -> str:
        names = ", ".join(shard.name for shard in self.shards[:2]) + ", ..." * (len(self.shards) > 2)
        return (
            f"{self.repository} at revision {self.commit}, {len(self.shards):,} of {self.available:,} files ({names})"
        )


def pin(settings: CorpusSettings, folder: Path) -> Pin:
    """Asks the Hub once for each data set and revision, and from then on answers from disk."""
    name = (settings.dataset or "").strip()
    repository, pattern = PRESETS.get(name.lower().replace("-", "_"), (name, None))
    if "/" not in repository:
        raise UserError(
            f"corpus.dataset: '{name}' is no preset. {suggest(name, PRESETS)} "
            "A Hugging Face data set is written owner/name, and your own text goes in corpus.file."
        )
    path = folder / f"{files.digest([repository, settings.revision])[:16]}.json"

    def choose(listing: dict[str, Any]) -> Pin:
        shards = _choose(repository, [Shard(*row) for row in listing["files"]], settings.dataset_files or pattern)
        return Pin(repository, listing["commit"], shards[: settings.max_shards or None], len(shards))

    if not path.exists():
        listing = _list(repository, settings.revision)
        choose(listing)  # a revision with nothing to read is not worth holding on to
        with writing(folder):
            if not path.exists():
                files.write(path, json.dumps(listing))
    return choose(json.loads(path.read_bytes()))


def download(pinned: Pin, folder: Path) -> list[Path]:
    """The pinned files on disk, each checked against the Hub's checksum."""
    places = [
        folder / f"{files.digest(shard.checksum)[:16]}-{PurePosixPath(shard.name).name}" for shard in pinned.shards
    ]
    with writing(folder):
        missing = {path: shard for path, shard in zip(places, pinned.shards, strict=True) if not shard.matches(path)}
        needed = sum(shard.size - _held(_part(path)) for path, shard in missing.items())
        if needed > (free := shutil.disk_usage(folder).free):
            raise UserError(
                f"Downloading {pinned.repository} needs {size(needed)}, and the disk of {folder} has {size(free)} "
                "free. Free some space, or lower corpus.max_shards."
            )
        for number, (path, shard) in enumerate(missing.items(), 1):
            _download(pinned, shard, path, f"Downloading {shard.name}, {number} of {len(missing)}")
    return places


def _list(repository: str, revision: str | None) -> dict[str, Any]:
    with _explained(repository):
        from huggingface_hub import HfApi

        info = HfApi().dataset_info(repository, revision=revision, files_metadata=True, timeout=60)
    rows = [(file.rfilename, file.size, file.lfs.sha256 if file.lfs else file.blob_id) for file in info.siblings or []]
    return {"repository": repository, "commit": info.sha, "files": sorted(rows)}


def _choose(repository: str, shards: list[Shard], pattern: str | None) -> list[Shard]:
    if pattern:
        found = [shard for shard in shards if fnmatchcase(shard.name, pattern)]
    else:
        found = next(filter(None, ([shard for shard in shards if shard.name.endswith(ends)] for ends in _FORMATS)), [])
        found = [shard for shard in found if "train" in shard.name.lower()] or found
    if not found:
        raise UserError(
            f"{repository} has no {f'file like {pattern}' if pattern else 'Parquet, JSON lines, text or CSV files'}. "
            f"Set corpus.dataset_files. {suggest(pattern or '', (shard.name for shard in shards))}"
        )
    # Folders tend to hold versions of one text, which would put near copies on both sides of the split.
    folders = sorted({str(PurePosixPath(shard.name).parent) for shard in found})
    if not pattern and len(folders) > 1:
        raise UserError(
            f"{repository} has text in {len(folders):,} folders ({', '.join(folders[:5])}). Say which files to read, "
            f"such as corpus.dataset_files='{PurePosixPath(found[0].name).with_name('*')}'."
        )
    return found


def _download(pinned: Pin, shard: Shard, path: Path, label: str) -> None:
    """Uses the client's own transfer. `hf_hub_download` would neither resume after its process ends nor verify."""
    part = _part(path)
    if _held(part) > shard.size:
        part.unlink()
    held = _held(part)
    with _explained(pinned.repository), part.open("ab") as file, progress(label, shard.size - held) as advance:
        from huggingface_hub import hf_hub_url
        from huggingface_hub.file_download import http_get
        from huggingface_hub.utils import build_hf_headers

        url = hf_hub_url(pinned.repository, shard.name, repo_type="dataset", revision=pinned.commit)
        bar: Any = lambda **_: nullcontext(SimpleNamespace(update=advance))  # noqa: E731
        http_get(url, file, resume_size=held, headers=build_hf_headers(), expected_size=shard.size, tqdm_class=bar)
    if not shard.matches(part):
        part.unlink()
        raise UserError(
            f"{shard.name} of {pinned.repository} arrived damaged: its checksum is not the Hub's. "
            "It was deleted. Run the command again."
        )
    part.replace(path)


def _part(path: Path) -> Path:
    return path.with_name(f"{path.name}.part")


def _held(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


@contextmanager
def _explained(repository: str) -> Iterator[None]:
    require_extra("huggingface_hub")
    from huggingface_hub import errors
    from huggingface_hub.utils import httpx  # whichever package this version of the client uses

    try:
        yield
    except errors.GatedRepoError:
        raise UserError(f"{repository} is gated. Accept its terms on the Hub, then run `hf auth login`.") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise UserError(
            f"The Hub has no data set {repository} that you can read. Check corpus.dataset, or run `hf auth login` "
            "if it is private. Your own text goes in corpus.file."
        ) from None
    except errors.RevisionNotFoundError:
        raise UserError(f"{repository} has no such revision. Check corpus.revision.") from None
    except (httpx.HTTPError, OSError, json.JSONDecodeError) as error:
        if isinstance(error, OSError) and error.errno:
            raise  # the disk's fault: the client's own errors have no number
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise UserError(
            f"Could not download {repository}: {cause.rstrip('.')}. "
            "Check the connection and run the command again; it goes on where it stopped."
        ) from None
