"""An idea as a set of columns."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from hillstep.loop.idea import Files


@dataclass(frozen=True)
class Recipe:
    columns: frozenset[str] = frozenset()  # from the catalog
    module: str | None = None  # holds someone else's `featurize`, whose columns come first
    dropped: frozenset[str] = frozenset()  # those of the module's columns that are left out
    helpers: Files = field(default_factory=dict)  # every file but idea.py and idea.md

    def changed(self, add: Collection[str], remove: Collection[str]) -> "Recipe":
        dropped = self.dropped | (set(remove) - self.columns)
        return replace(self, columns=self.columns.difference(remove).union(add), dropped=dropped)
