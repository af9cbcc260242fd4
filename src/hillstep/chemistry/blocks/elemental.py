"""Blocks that treat every atom alike: amounts, families and averages of element properties."""

from collections.abc import Collection

import numpy as np

from hillstep.chemistry import weighted
from hillstep.chemistry.blocks._block import Columns, Properties, block, chosen, listed, named
from hillstep.chemistry.compositions import Compositions
from hillstep.chemistry.elements import atomic_number, symbols

MAGPIE_PROPERTIES = (
    *("Number", "MendeleevNumber", "AtomicWeight", "MeltingT", "Column", "Row", "CovalentRadius", "Electronegativity"),
    *("NsValence", "NpValence", "NdValence", "NfValence", "NValence"),
    *("NsUnfilled", "NpUnfilled", "NdUnfilled", "NfUnfilled", "NUnfilled"),
    *("GSvolume_pa", "GSbandgap", "GSmagmom", "SpaceGroupNumber"),
)
MAGPIE_STATS = ("minimum", "maximum", "range", "mean", "avg_dev", "mode")
ORBITALS = ("s", "p", "d", "f")

FAMILIES = {
    "hydrogen": "H",
    "alkali": "Li Na K Rb Cs Fr",
    "alkaline_earth": "Be Mg Ca Sr Ba Ra",
    "early_transition": "Sc Ti V Y Zr Nb Hf Ta",
    "middle_transition": "Cr Mn Mo Tc W Re",
    "late_transition": "Fe Co Ni Ru Rh Pd Os Ir Pt",
    "coinage": "Cu Ag Au",
    "3d": "Sc Ti V Cr Mn Fe Co Ni Cu Zn",
    "4d": "Y Zr Nb Mo Tc Ru Rh Pd Ag Cd",
    "5d": "Hf Ta W Re Os Ir Pt Au Hg",
    "lanthanide": "La Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er Tm Yb Lu",
    "actinide": "Ac Th Pa U Np Pu Am Cm Bk Cf Es Fm Md No Lr",
    "post_transition": "Al Zn Ga Cd In Sn Hg Tl Pb Bi",
    "metalloid": "B Si Ge As Sb Te",
    "triel": "B Al Ga In Tl",
    "tetrel": "C Si Ge Sn Pb",
    "pnictogen": "N P As Sb Bi",
    "oxygen": "O",
    "heavy_chalcogen": "S Se Te Po",
    "halogen": "F Cl Br I At",
    "noble_gas": "He Ne Ar Kr Xe Rn",
}


@block
def stoichiometry(compositions: Compositions) -> Columns:
    """Stoichiometry

    How many elements there are and how evenly they share the atoms tells a line compound from a doped host or a
    many-component solution, whatever the elements.

    Source: Ward et al., npj Comput. Mater. 2, 16028 (2016).
    """
    fractions = compositions.fractions
    return {
        "element_count": compositions.present.sum(axis=1).astype(float),
        **{f"norm_{p}": weighted.total(fractions**p) ** (1 / p) for p in (2, 3, 5, 7, 10)},
        "formula_atoms": weighted.total(compositions.amounts),
        "largest_fraction": fractions.max(axis=1),
        "smallest_fraction": fractions.min(axis=1),
    }


@block
def element_fractions(compositions: Compositions, elements: Collection[str] | None = None) -> Columns:
    """Element fractions

    Some effects belong to one element and follow no periodic trend. Each element's share of the atoms lets a model
    learn them directly.

    Source: Meredig et al., Phys. Rev. B 89, 094104 (2014).
    """
    wanted = symbols()[1:] if elements is None else listed(elements)
    shares = np.zeros((len(symbols()), len(compositions)))
    np.add.at(shares, (compositions.numbers, np.arange(len(compositions))[:, None]), compositions.fractions)
    return {f"fraction_{symbol}": shares[atomic_number(symbol)] for symbol in wanted}


def _summarise(compositions: Compositions, properties: Properties, stats: Collection[str], prefix: str) -> Columns:
    columns = {}
    for name, prop in named(properties).items():
        values = compositions.lookup(prop)
        for stat in listed(stats):
            columns[f"{prefix}{stat}_{name}"] = weighted.statistic(stat, values, compositions.fractions)
    return columns


@block
def statistics(
    compositions: Compositions,
    properties: Properties = ("FirstIonizationEnergy", "ElectronAffinity", "Polarizability", "HeatVaporization"),
    stats: Collection[str] = ("mean", "minimum", "maximum", "std"),
) -> Columns:
    """Element property statistics

    A compound inherits much from its elements. The mean of a property is the rule of mixtures, its extremes find the
    element that dominates, and its spread measures the mismatch that drives bonding.

    Source: Ward et al., npj Comput. Mater. 2, 16028 (2016).
    """
    return _summarise(compositions, properties, stats, "")


@block
def magpie(
    compositions: Compositions, properties: Collection[str] = MAGPIE_PROPERTIES, stats: Collection[str] = MAGPIE_STATS
) -> Columns:
    """Magpie statistics

    Position in the periodic table, size, electronegativity, shell filling and each element's own ground state give a
    broad first picture of any inorganic material.

    Source: Ward et al., npj Comput. Mater. 2, 16028 (2016).
    """
    properties = chosen(properties, MAGPIE_PROPERTIES, "property of the Magpie preset (`statistics` takes any)")
    return _summarise(compositions, properties, chosen(stats, MAGPIE_STATS, "Magpie statistic"), "magpie_")


@block
def periodic_families(compositions: Compositions, families: Collection[str] = tuple(FAMILIES)) -> Columns:
    """Periodic families

    Elements of one family stand in for each other in a structure, so a family's share of the atoms carries what was
    learnt from common elements over to rare ones.

    Source: the periodic table; Deml et al., Phys. Rev. B 93 (2016), use the share of transition metals.
    """
    return {f"family_{name}": compositions.fraction_of(FAMILIES[name]) for name in chosen(families, FAMILIES, "family")}


@block
def valence_orbitals(compositions: Compositions, orbitals: Collection[str] = ORBITALS) -> Columns:
    """Valence orbitals

    Whether the valence electrons are s, p, d or f, and how full those shells are, sets the character and width of the
    bands at the Fermi level.

    Source: Ward et al., npj Comput. Mater. 2, 16028 (2016).
    """
    valence = compositions.statistic("NValence")
    columns = {}
    for orbital in chosen(orbitals, ORBITALS, "orbital"):
        electrons, holes = compositions.statistic(f"N{orbital}Valence"), compositions.statistic(f"N{orbital}Unfilled")
        columns[f"valence_{orbital}_share"] = weighted.ratio(electrons, valence)
        columns[f"valence_{orbital}_filling"] = weighted.ratio(electrons, electrons + holes)
    return columns
