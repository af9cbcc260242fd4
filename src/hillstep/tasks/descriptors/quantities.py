"""The named quantities that formulas for a material are written in."""

import re

from hillstep.chemistry.compositions import Compositions
from hillstep.tasks.descriptors.rows import MaterialRows, MaterialSchema
from hillstep.tasks.supervised.search.expressions import Quantity
from hillstep.tasks.supervised.search.recipe import quoted

PROPERTIES = {  # Magpie's name: in words, and the unit
    "Electronegativity": ("electronegativity", ""),
    "CovalentRadius": ("covalent radius", "pm"),
    "NValence": ("number of valence electrons", "electrons"),
    "NUnfilled": ("number of unfilled valence states", "electrons"),
    "MeltingT": ("melting point", "K"),
    "AtomicWeight": ("atomic weight", "u"),
    "GSvolume_pa": ("ground-state volume per atom", "Å³"),
    "GSmagmom": ("ground-state magnetic moment", "μB"),
}
STATISTICS = {"mean": "mean", "minimum": "lowest", "maximum": "highest", "std": "deviation of the"}
ENOUGH = 5  # columns of the user's own, which are then all that a formula is written in
_WITH_UNIT = re.compile(r"(.*?)\s*(?:[(\[]([^()\[\]]+)[)\]])?", re.DOTALL)
_SYMBOL = re.compile(r"(?!log|ln|exp|sqrt)[A-Za-z][A-Za-z0-9]{0,5}")


def quantities(schema: MaterialSchema, rows: MaterialRows) -> list[Quantity]:
    """The numeric conditions, the related predictions, and statistics of the elements. `rA (Å)` has the unit Å."""
    numeric, found = [name for name, known in schema.categories.items() if not known], []
    columns = dict(zip(schema.added, schema.additions(rows).T, strict=True))
    for name in [*numeric, *schema.added[len(schema.conditions) :]]:
        stem, unit = _WITH_UNIT.fullmatch(name).groups("")  # type: ignore[union-attr]
        unit = unit or schema.units.get(name, name)  # a prediction's is unknown, so it is added to nothing else
        code = f"compositions.column({quoted(name)})"
        found.append(Quantity(name, code, unit, columns[name], stem if _SYMBOL.fullmatch(stem) else ""))
    compositions = Compositions(rows.numbers, rows.amounts)
    for prop, (words, unit) in PROPERTIES.items() if len(numeric) < ENOUGH else ():
        for stat, word in STATISTICS.items():
            code, name = (
                f'compositions.statistic("{prop}", "{stat}")',
                f"{word} {words}" + f" ({unit})" * (len(unit) in (1, 2)),
            )
            found.append(Quantity(name, code, unit, compositions.statistic(prop, stat)))
    return found
