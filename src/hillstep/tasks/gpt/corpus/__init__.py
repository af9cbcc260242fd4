"""From the user's text to memory-mapped tokens. Importing this loads nothing heavy."""

from hillstep.tasks.gpt.corpus.settings import CorpusSettings
from hillstep.tasks.gpt.corpus.source import Source
from hillstep.tasks.gpt.corpus.store import Corpus, Split

__all__ = ["Corpus", "CorpusSettings", "Source", "Split"]
