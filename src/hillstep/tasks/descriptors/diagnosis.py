"""How materials are gathered into chemical families, and their features into blocks."""

import re
from collections import Counter

import numpy as np

from hillstep.chemistry import elements
from hillstep.chemistry.blocks.elemental import FAMILIES
from hillstep.tasks.descriptors.rows import MaterialRows, MaterialSchema
from hillstep.tasks.findings import Segment
from hillstep.tasks.supervised.diagnosis import Diagnosis, segments
from hillstep.tasks.supervised.scoring.candidate import SupervisedCandidate

# A compound is named after its most electronegative element.
ANIONS = {
    "oxides": "O",
    "fluorides": "F",
    "heavier halides": "Cl Br I",
    "chalcogenides": "S Se Te",
    "nitrides": "N",
    "heavier pnictides": "P As",
    "hydrides": "H",
    "carbides, borides and silicides": "C B Si",
}
NON_METALS = "H He B C N O F Ne Si P S Cl Ar As Se Br Kr Te I Xe Rn"
METALS = ("alkali", "alkaline_earth", "3d", "4d", "5d", "lanthanide", "actinide")
ORDERS = ("pure elements", "binaries", "ternaries", "quaternaries", "five or more elements")


class MaterialDiagnosis(Diagnosis):
    schema: MaterialSchema

    def segments(self, rows: MaterialRows) -> dict[str, np.ndarray]:
        numbers, symbols = rows.numbers, elements.symbols()
        order = np.minimum(np.count_nonzero(numbers, axis=1), len(ORDERS))
        anion = numbers[np.arange(len(rows)), elements.table("Electronegativity")[numbers].argmax(axis=1)]
        masks = {name: elements.membership(members)[anion] & (order > 1) for name, members in ANIONS.items()}
        masks["intermetallics"] = ~elements.membership(NON_METALS)[numbers].any(axis=1) & (order > 1)
        masks |= {name: order == size for size, name in enumerate(ORDERS, start=1)}
        for family in METALS:
            masks[f"{family.replace('_', '-')} compounds"] = elements.membership(FAMILIES[family])[numbers].any(axis=1)
        holding = _holding(rows)
        masks |= {f"{symbols[number]} compounds": mask for number, mask in holding.items()}
        found = segments.indices(masks)
        # An alloy set can have the same elements in every row, and differ only in how much.
        for number, mask in holding.items():
            if mask.mean() > 0.8:
                shares = (rows.amounts * (numbers == number)).sum(axis=1) / rows.amounts.sum(axis=1)
                found |= segments.by_number(f"share of {symbols[number]}", shares, "{:.3g}".format)
        conditions = iter(rows.conditions.T)
        for name, known in self.schema.categories.items():
            found |= segments.indices({f"{name} = {category}": next(conditions) > 0 for category in known})
            found |= {} if known else segments.by_number(name, next(conditions))
        return found

    def elements(self, rows: MaterialRows, losses: np.ndarray) -> list[Segment]:
        found = {number: (int(mask.sum()), float(losses[mask].mean())) for number, mask in _holding(rows).items()}
        return [Segment(symbol, *found.get(number, (0, 0.0))) for symbol, number in elements.atomic_numbers().items()]

    def blocks(self, idea: SupervisedCandidate) -> list[str]:
        """The library's blocks are known by their columns' names. The idea's own are gathered by their first word."""
        from hillstep.chemistry.catalog import CATALOG

        known, text = dict.fromkeys(self.schema.added, "related data"), " ".join(idea.names)
        known |= dict.fromkeys(self.schema.conditions, "conditions")
        for block in CATALOG:
            options = {o.name: [value for value in o.values if value in text] or o.values[:1] for o in block.options}
            known = dict.fromkeys(block.columns(**options), block.name) | known
        stems = {name: re.split(r"[_\s]", name)[0] for name in idea.names if name not in known}
        sizes = Counter(stems.values())
        known |= {name: f"{stem}…" if sizes[stem] > 1 else "the idea's own" for name, stem in stems.items()}
        return [known[name] for name in idea.names]


def _holding(rows: MaterialRows) -> dict[int, np.ndarray]:
    """A mask of rows for each atomic number that they have."""
    masks = np.zeros((elements.HEAVIEST + 1, len(rows)), dtype=bool)
    masks[rows.numbers, np.arange(len(rows))[:, None]] = True
    return {number: mask for number, mask in enumerate(masks) if number and mask.any()}
