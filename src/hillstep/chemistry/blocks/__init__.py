"""Descriptor blocks. Each takes `Compositions` and returns named columns; join them with `|`.

A block's docstring is its title, its physical reason and its source, which the catalog reads.
"""

from hillstep.chemistry.blocks.elemental import (
    element_fractions,
    magpie,
    periodic_families,
    statistics,
    stoichiometry,
    valence_orbitals,
)
from hillstep.chemistry.blocks.ionic import band_edges, charge_balance, ion_sites
from hillstep.chemistry.blocks.magnetic import magnetic_sublattices
from hillstep.chemistry.blocks.pairs import alloy_mixing, pair_contrasts

__all__ = [
    "alloy_mixing",
    "band_edges",
    "charge_balance",
    "element_fractions",
    "ion_sites",
    "magnetic_sublattices",
    "magpie",
    "pair_contrasts",
    "periodic_families",
    "statistics",
    "stoichiometry",
    "valence_orbitals",
]
