"""An idea as a set of columns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from hillstep.agents.builtin.inheriting import without_module
from hillstep.loop.idea import Files


@dataclass(frozen=True)
class Recipe:
    columns: frozenset[str] = frozenset()  # from the catalog
    module: str | None = None  # holds someone else's `featurize`, whose columns come first
    dropped: frozenset[str] = frozenset()  # those of the module's columns that are left out
    helpers: Files = field(default_factory=dict)  # every file but idea.py and idea.md
    kept: tuple[str, ...] | None = None  # in place of `dropped`: the only ones of the module's that are used

    def changed(self, add: Collection[str], remove: Collection[str]) -> "Recipe":
        columns = self.columns.difference(remove).union(add)
        if self.kept is not None:
            return replace(self, columns=columns, kept=tuple(name for name in self.kept if name not in remove))
        return replace(self, columns=columns, dropped=self.dropped | (set(remove) - self.columns))

    def only(self, names: Sequence[str]) -> "Recipe":
        """With these of its columns, and no other."""
        columns, kept = self.columns.intersection(names), tuple(name for name in names if name not in self.columns)
        if self.module and kept:
            return Recipe(columns, self.module, helpers=self.helpers, kept=kept)
        return Recipe(columns, helpers=without_module(self.helpers, self.module) if self.module else self.helpers)


def addressed(names: list[str]) -> list[str]:
    """The names by which a recipe knows an idea's columns: their own, or their positions if any two share one."""
    return names if len(set(names)) == len(names) else [f"column {position}" for position in range(len(names))]
