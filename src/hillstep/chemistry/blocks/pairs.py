"""Blocks on pairs of unlike atoms."""

from collections.abc import Collection
from functools import cache

import numpy as np

from hillstep.chemistry import elements, weighted
from hillstep.chemistry.blocks._block import Columns, Properties, block, chosen, named
from hillstep.chemistry.compositions import Compositions

CONTRASTS = ("mean", "closest", "host", "polar")

_GAS_CONSTANT = 8.314462618e-3  # kJ / (mol K)


def _pairs(compositions: Compositions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two sites of each pair, and the products of their fractions. A lone element pairs with itself."""
    width = compositions.numbers.shape[1]
    first, second = np.triu_indices(width, k=int(width > 1))
    return first, second, compositions.fractions[:, first] * compositions.fractions[:, second]


@block
def pair_contrasts(
    compositions: Compositions,
    properties: Properties = ("Electronegativity", "CovalentRadius", "MendeleevNumber", "MeltingT"),
    contrasts: Collection[str] = CONTRASTS,
) -> Columns:
    """Pair contrasts

    Bonds form between unlike atoms, and differences set their strength: the mean over pairs, the closest pair (which
    can share a site), the host against the rest, and whether the difference runs with the flow of charge or against it.

    Source: Ward et al., npj Comput. Mater. 2, 16028 (2016), for Pauling's ionic character.
    """
    contrasts = chosen(contrasts, CONTRASTS, "contrast")
    first, second, products = _pairs(compositions)
    weights, fractions = weighted.normalised(products), compositions.fractions
    electronegativity = compositions.lookup("Electronegativity")
    polarity = electronegativity[:, first] - electronegativity[:, second]
    ionicity = 1 - np.exp(-(polarity**2) / 4)
    host = fractions == fractions.max(axis=1, keepdims=True)
    columns = {"pair_ionic_character": weighted.mean(ionicity, products), "pair_most_ionic": ionicity.max(axis=1)}
    for name, prop in named(properties).items():
        values = compositions.lookup(prop)
        difference = values[:, first] - values[:, second]
        rest = compositions.statistic(values, "mean", ~host)
        found = {
            "mean": weighted.mean(np.abs(difference), weights),
            "closest": np.abs(difference).min(axis=1),
            "host": np.where(host.all(axis=1), 0, compositions.statistic(values, "mean", host) - rest),
            "polar": weighted.mean(difference * polarity, weights),
        }
        columns |= {f"pair_{contrast}_{name}": found[contrast] for contrast in contrasts}
    return columns


@cache
def _mixing_enthalpies() -> np.ndarray:
    """(element, element): Miedema's enthalpy of the 1:1 liquid in kJ/mol. A pair not in the table takes its mean."""
    lines = elements.matminer_file("MiedemaLiquidDeltaHf.tsv").read_text("utf-8").splitlines()[1:]
    enthalpies = np.full((elements.HEAVIEST + 1,) * 2, np.nan)
    numbers = elements.atomic_numbers()
    for one, other, enthalpy in map(str.split, filter(None, lines)):
        enthalpies[numbers[one], numbers[other]] = enthalpies[numbers[other], numbers[one]] = float(enthalpy)
    enthalpies[np.isnan(enthalpies)] = np.nanmean(enthalpies)
    np.fill_diagonal(enthalpies, 0)
    return enthalpies


@block
def alloy_mixing(compositions: Compositions) -> Columns:
    """Alloy mixing

    Entropy favours a solid solution, a negative heat of mixing favours compounds, and a mismatch of size favours a
    glass or hardens the lattice. The valence electron count picks the lattice.

    Source: Yang and Zhang, Mater. Chem. Phys. 132 (2012); Takeuchi and Inoue, Mater. Trans. 46, 2817 (2005).
    """
    numbers, fractions = compositions.numbers, compositions.fractions
    first, second, products = _pairs(compositions)
    pair_enthalpies = _mixing_enthalpies()[numbers[:, first], numbers[:, second]]
    enthalpy = 4 * weighted.mean(pair_enthalpies, products)
    entropy = -weighted.mean(np.log(fractions), fractions)  # in units of the gas constant
    thermal = compositions.statistic("MeltingT") * _GAS_CONSTANT * entropy
    radii, shear = compositions.lookup("MiracleRadius"), compositions.lookup("ShearModulus")
    radius = weighted.mean(radii, fractions)
    outer = elements.outer_electrons()[numbers]
    return {
        "alloy_entropy": entropy,
        "alloy_enthalpy": enthalpy,
        "alloy_enthalpy_lowest_pair": pair_enthalpies.min(axis=1),
        "alloy_enthalpy_highest_pair": pair_enthalpies.max(axis=1),
        "alloy_enthalpy_std": weighted.std(pair_enthalpies, weighted.normalised(products)),
        "alloy_free_energy": enthalpy - thermal,
        "alloy_entropy_share": weighted.ratio(thermal, thermal + np.abs(enthalpy)),  # Ω / (1 + Ω), which stays finite
        "alloy_size_mismatch": weighted.std(radii, fractions) / radius,
        "alloy_size_skew": weighted.mean((radii / radius[:, None] - 1) ** 3, fractions),
        "alloy_size_ratio": radii.min(axis=1) / radii.max(axis=1),
        "alloy_modulus_mismatch": weighted.std(shear, fractions) / weighted.mean(shear, fractions),
        "alloy_vec": weighted.mean(outer, fractions),
        "alloy_vec_std": weighted.std(outer, fractions),
    }
