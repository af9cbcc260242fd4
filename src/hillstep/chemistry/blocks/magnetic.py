"""The block for magnets."""

from collections.abc import Collection
from functools import cache

import numpy as np

from hillstep.chemistry import elements, weighted
from hillstep.chemistry.blocks._block import Columns, block, chosen
from hillstep.chemistry.compositions import Compositions

SUBLATTICES = {
    "3d": "V Cr Mn Fe Co Ni",
    "FeCo": "Fe Co",
    "CrMn": "Cr Mn",
    "4f": "Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er Tm Yb",
    "5f": "U Np Pu Am Cm",
}


@cache
def _hund() -> tuple[np.ndarray, np.ndarray]:
    """Tables of the de Gennes factor (g-1)²J(J+1) and the moment gJ of the 4f ions: Eu is 2+, the others 3+."""
    de_gennes, moment = np.zeros((2, elements.HEAVIEST + 1))
    for symbol in SUBLATTICES["4f"].split():
        number = elements.atomic_number(symbol)
        electrons = number - elements.atomic_number("La") + (symbol == "Eu")
        unpaired = min(electrons, 14 - electrons)
        spin, orbit = unpaired / 2, unpaired * (7 - unpaired) / 2
        j = orbit + spin if electrons >= 7 else orbit - spin
        g = 1.5 + (spin * (spin + 1) - orbit * (orbit + 1)) / (2 * j * (j + 1))
        de_gennes[number], moment[number] = (g - 1) ** 2 * j * (j + 1), g * j
    return de_gennes, moment


@block
def magnetic_sublattices(compositions: Compositions, sublattices: Collection[str] = ("3d", "FeCo", "4f")) -> Columns:
    """Magnetic sublattices

    Exchange between 3d atoms is strong and depends on their spacing and band filling; between 4f ions it is weak and
    follows the de Gennes factor. The other atoms dilute the moments and fill the d band.

    Source: Hund's rules, the de Gennes factor and the Slater-Pauling curve, on Magpie's volumes and moments.
    """
    numbers, fractions = compositions.numbers, compositions.fractions
    volumes = compositions.lookup("GSvolume_pa")
    volume, outer = weighted.mean(volumes, fractions), elements.outer_electrons()[numbers]
    metal = compositions.lookup("IsMetal") > 0
    columns: Columns = {}
    for name in chosen(sublattices, SUBLATTICES, "sublattice"):
        sites = compositions.among(SUBLATTICES[name])
        share = weighted.total(fractions * sites)
        columns |= {
            f"magnetic_{name}_share": share,
            f"magnetic_{name}_share_of_metals": weighted.ratio(share, weighted.total(fractions * metal)),
            f"magnetic_{name}_density": share / volume,
            f"magnetic_{name}_number": compositions.statistic("Number", "mean", sites),
        }

    d_sites = compositions.among(SUBLATTICES["3d"])
    d_share = weighted.total(fractions * d_sites)
    de_gennes, moment_4f = (weighted.mean(values[numbers], fractions) for values in _hund())
    d_electrons = compositions.statistic(outer, "mean", d_sites)
    # The Slater-Pauling curve: moments rise from Cr with the electron count, then fall as the minority band fills.
    slater_pauling = np.maximum(np.minimum(d_electrons - 6, 10.6 - d_electrons), 0)
    return columns | {
        "magnetic_de_gennes": de_gennes,
        "magnetic_4f_moment": moment_4f,
        "magnetic_3d_moment": slater_pauling * d_share,
        "magnetic_3d_exchange": slater_pauling**2 * d_share**2 / volume,
        "magnetic_3d_4f_coupling": slater_pauling * d_share * np.sqrt(de_gennes),
        "magnetic_3d_electron_spread": compositions.statistic(outer, "std", d_sites),
        "magnetic_moment_density": compositions.statistic("GSmagmom") / volume,
        "magnetic_donated_electrons": weighted.ratio(weighted.mean(outer * (metal & ~d_sites), fractions), d_share),
    }
