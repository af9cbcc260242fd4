"""The blocks as data, for a researcher that chooses among them and writes up its choice."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hillstep.chemistry import blocks, elements
from hillstep.chemistry.blocks import elemental, ionic, magnetic, pairs
from hillstep.chemistry.compositions import Compositions
from hillstep.chemistry.weighted import STATISTICS


@dataclass(frozen=True)
class Option:
    """A keyword argument that takes any selection from `values`."""

    name: str
    values: tuple[str, ...]
    default: tuple[str, ...]  # what the block does when the argument is left out


@dataclass(frozen=True)
class Block:
    name: str  # of the function in `hillstep.chemistry.blocks`
    title: str
    reason: str
    source: str
    options: tuple[Option, ...]

    def columns(self, **selection: Sequence[str]) -> tuple[str, ...]:
        """The names of the columns that the block returns with these options."""
        return tuple(getattr(blocks, self.name)(Compositions(np.zeros((0, 1)), np.zeros((0, 1))), **selection))


def _describe(function: Callable[..., object], **valid: Sequence[str]) -> Block:
    title, reason, source = (" ".join(part.split()) for part in (inspect.getdoc(function) or "").split("\n\n"))
    parameters = list(inspect.signature(function).parameters.values())[1:]
    options = tuple(Option(p.name, tuple(valid[p.name]), tuple(p.default or valid[p.name])) for p in parameters)
    return Block(function.__name__, title, reason, source.removeprefix("Source: "), options)


_PROPERTIES = elements.property_names()

CATALOG: tuple[Block, ...] = (
    _describe(blocks.stoichiometry),
    _describe(blocks.element_fractions, elements=elements.symbols()[1:]),
    _describe(blocks.statistics, properties=_PROPERTIES, stats=tuple(STATISTICS)),
    _describe(blocks.magpie, properties=elemental.MAGPIE_PROPERTIES, stats=elemental.MAGPIE_STATS),
    _describe(blocks.periodic_families, families=tuple(elemental.FAMILIES)),
    _describe(blocks.valence_orbitals, orbitals=elemental.ORBITALS),
    _describe(blocks.charge_balance),
    _describe(blocks.ion_sites, properties=_PROPERTIES, stats=tuple(STATISTICS), sites=ionic.SITES),
    _describe(blocks.pair_contrasts, properties=_PROPERTIES, contrasts=pairs.CONTRASTS),
    _describe(blocks.band_edges),
    _describe(blocks.alloy_mixing),
    _describe(blocks.magnetic_sublattices, sublattices=tuple(magnetic.SUBLATTICES)),
)
