"""Descriptor blocks. Each takes `Compositions` and returns named columns; join them with `|`."""

from hillstep.chemistry.blocks.elemental import (
    element_fractions,
    magpie,
    periodic_families,
    statistics,
    stoichiometry,
    valence_orbitals,
)

__all__ = ["element_fractions", "magpie", "periodic_families", "statistics", "stoichiometry", "valence_orbitals"]
