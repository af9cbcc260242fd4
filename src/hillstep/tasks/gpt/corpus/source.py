"""Where a run's text comes from, and the way from there to its tokens."""

import re
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from hillstep import files
from hillstep.errors import UserError
from hillstep.progress import say
from hillstep.tasks import Prepared
from hillstep.tasks.gpt.corpus import hub, paths
from hillstep.tasks.gpt.corpus.documents import Documents
from hillstep.tasks.gpt.corpus.settings import CorpusSettings, check, require_extra
from hillstep.tasks.gpt.corpus.store import Corpus, Split, cached
from hillstep.text import count

FORMAT = 1  # raise it when the same text and settings would give other tokens
MANY_FILES = 20  # from here on there are enough text files to split by file


class Source:
    """Making one reads nothing."""

    def __init__(self, settings: CorpusSettings, root: Path) -> None:
        self.settings, self.root = settings, root
        self._tokens = files.cache_folder(root) / "corpus" / "tokens"
        self._downloads = self._tokens.with_name("downloads")
        self._own_splits = bool(settings.train_file or settings.validation_file or settings.test_file)
        self.demo = not (settings.file or settings.dataset or self._own_splits)

    @property
    def name(self) -> str:
        named = self.settings.dataset or self.settings.file or self.settings.train_file or "stdlib"
        stems = (part.split(".")[0] for part in reversed(Path(named).parts) if not re.search(r"[*?\[]", part))
        words = (re.sub(r"[^\w-]+", "-", stem).strip("-") for stem in stems)
        return next((word for word in words if word and word.lower() not in ("train", "training")), "corpus")

    def inputs(self) -> dict[str, str]:
        """A fingerprint of the content of each training and validation file; one in all for many files."""
        if self.settings.dataset:
            return {self.settings.dataset: files.digest(self._contents())}
        found = {}
        for name, group in self._files().items():
            digests = paths.digests(group, self.root)
            if len(group) >= MANY_FILES:
                found[name] = files.digest(digests)
            else:
                found |= {self._shown(path): value for path, value in zip(group, digests, strict=True)}
        return found

    def private(self) -> list[Path]:
        """The raw text, which an idea must not read. The demo's is the code that every Python process runs."""
        settings = self.settings
        if settings.dataset:
            return [self._downloads]
        found = []
        for name in filter(None, (settings.file, settings.train_file, settings.validation_file, settings.test_file)):
            place = paths.locate(name, self.root).resolve()
            whole = place.is_dir() and not self.root.resolve().is_relative_to(place)
            found += [place] * whole
            targets = (path.resolve() for path in paths.expand(name, self.root))
            found += [path for path in targets if not (whole and path.is_relative_to(place))]
        return found

    def prepare(self) -> Corpus:
        folder, record = self._prepared()
        settings = self.settings
        own = settings.file or f"{settings.train_file} and {settings.validation_file}"
        named = self._pin() if settings.dataset else own
        about = "The source of Python's standard library, as a demo: any program can read it, so none is truly held out"
        facts = {"Corpus": f"{about if self.demo else named}."} | record["facts"]
        return Corpus(
            tokenizer=folder / "tokenizer.json",
            vocab_size=record["vocab_size"],
            bos=record["bos"],
            train=Split.restore(folder, record["train"]),
            validation=Split.restore(folder, record["validation"]),
            prepared=Prepared(facts, record["warnings"]),
        )

    def test_fingerprint(self) -> str | None:
        if not self._own_splits:
            return self._prepared()[1]["test"]["fingerprint"]
        found = self._test_files()
        return files.digest(sorted(paths.digests(found, self.root))) if found else None

    def test(self) -> Split:
        """The test split, tokenised on first need."""
        if self._own_splits and not self.settings.test_file:
            raise UserError("There is no test split. Name its text in corpus.test_file.")
        contents = self._contents()
        prepared, record = self._prepared()

        def make(draft: Path) -> dict[str, Any]:
            build = _builder()
            if name := self.settings.test_file:
                return build.own_test(draft, self._documents(paths.require("test_file", name, self.root)), prepared)
            documents = self._documents(*self._files().values())
            return build.held_back_test(draft, documents, prepared, record["test"]["bytes"])

        folder = prepared.with_name(f"{prepared.name}-test-{files.digest(self.test_fingerprint())[:12]}")
        split = Split.restore(folder, self._cached(folder, make, contents))
        if split.left_out:
            say(
                f"Left out of the test: {count(split.left_out, 'document')} of {self.settings.test_file} that the "
                f"training or validation split has too. That leaves {split.documents:,}."
            )
        return split

    def _prepared(self) -> tuple[Path, dict[str, Any]]:
        settings, contents = self.settings, self._contents()

        def make(draft: Path) -> dict[str, Any]:
            build = _builder()
            parts = [self._documents(group) for group in self._files().values()]
            return (build.from_own_splits if self._own_splits else build.from_one_source)(draft, *parts, settings)

        choices = [settings.text_column, settings.vocab_size, settings.held_out_share, float(settings.held_out_mb)]
        folder = self._tokens / files.digest([FORMAT, choices, contents])[:16]
        return folder, self._cached(folder, make, contents)

    def _cached(self, folder: Path, make: Callable[[Path], dict[str, Any]], contents: list[Any]) -> dict[str, Any]:
        """Keeps nothing if the text changed under `make`, whose passes would then disagree about the split."""

        def checked(draft: Path) -> dict[str, Any]:
            record = make(draft)
            if self._contents() != contents:
                raise UserError("The corpus changed while it was being read. Try again once nothing is writing to it.")
            return record

        return cached(folder, checked)

    def _pin(self) -> hub.Pin:
        check(self.settings)
        return hub.pin(self.settings, self._downloads)

    def _contents(self) -> list[Any]:
        if self.settings.dataset:
            return [(shard.name, shard.checksum) for shard in self._pin().shards]
        groups = self._files().items()
        return [(name, [path.name for path in group], paths.digests(group, self.root)) for name, group in groups]

    def _files(self) -> dict[str, list[Path]]:
        """The files to split, or else those for training and those for validation, by the names they were given."""
        settings = self.settings
        check(settings)
        if settings.dataset:
            return {settings.dataset: hub.download(self._pin(), self._downloads)}
        if settings.file:
            return {settings.file: paths.require("file", settings.file, self.root)}
        if not (settings.train_file and settings.validation_file):
            if found := paths.standard_library():
                return {"Python's standard library": found}
            raise UserError("This Python has no source files to use as the demo corpus. Name text in corpus.file.")
        # A folder or glob may well take in the files of a later split, which belong to that split alone.
        groups: dict[str, list[Path]] = {}
        taken = {path.resolve() for path in self._test_files()}
        for key, name in (("validation_file", settings.validation_file), ("train_file", settings.train_file)):
            group = [path for path in paths.require(key, name, self.root) if path.resolve() not in taken]
            if not group:
                raise UserError(
                    f"corpus.{key} names only files that another split has too ({name}). "
                    "Name separate text for each, or use corpus.file and hillstep will split it."
                )
            groups = {name: group} | groups
            taken.update(path.resolve() for path in group)
        return groups

    def _test_files(self) -> list[Path]:
        return paths.expand(self.settings.test_file, self.root) if self.settings.test_file else []

    def _documents(self, group: list[Path]) -> Documents:
        # The user's own splits are all cut by one rule, however many files each has, or overlap would go unseen.
        return Documents(group, self.settings.text_column, whole=not self._own_splits and len(group) >= MANY_FILES)

    def _shown(self, path: Path) -> str:
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)


def _builder() -> ModuleType:
    require_extra("tokenizers")
    from hillstep.tasks.gpt.corpus import build

    return build
