"""How the training table writes its values, which every later file is held to."""

from dataclasses import MISSING, dataclass, field, fields
from typing import Any

from hillstep.tasks.tables import rows


@dataclass(frozen=True, kw_only=True)
class Schema(rows.Schema):
    """Exports store it, so a new field needs a default that reads files as before."""

    edition: int = 1  # as `data.edition`
    decimal: str = ""  # the file's decimal mark, if it shows one
    units: dict[str, str] = field(default_factory=dict)  # of each column of numbers: `%`, `$`, `kg` or nothing

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A transformer that an earlier release pickled lacks the later fields."""
        later = {each.name: each.default_factory() for each in fields(self) if each.default_factory is not MISSING}
        vars(self).update(later | state)
