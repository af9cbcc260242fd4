"""Blocks that tell anions from cations."""

from collections.abc import Collection
from functools import cache

import numpy as np

from hillstep.chemistry import elements, ions, weighted
from hillstep.chemistry.blocks._block import Columns, Properties, block, chosen, listed, named
from hillstep.chemistry.compositions import Compositions

SITES = ("anion", "cation", "contrast")

_HARTREE = 27.211386  # eV
_URANIUM = 92
_FRONTIER = 5  # orbitals of each element; deeper ones are always full


def _sites(compositions: Compositions) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the anions and of the cations. An element on its own is both."""
    anion = ions.anions(compositions)
    return anion | ~anion.any(axis=1, keepdims=True), ~anion


@block
def charge_balance(compositions: Compositions) -> Columns:
    """Charge balance

    When the cations give up just the electrons that close the anions' shells, bands are full or empty and the compound
    is a stable insulator. Electrons or holes left over, or an open d shell, make it a metal or a magnet.

    Source: Ward et al., npj Comput. Mater. 2, 16028 (2016); Deml et al., Phys. Rev. B 93 (2016).
    """
    anion = ions.anions(compositions)
    cation, fractions = ~anion, compositions.fractions
    anion_share, demand = weighted.total(fractions * anion), ions.demand(compositions, anion)
    columns = {"charge_anion_share": anion_share, "charge_demand": demand}
    for name, states in {
        "lowest": ions.common_states()[:, :1],
        "highest": ions.common_states()[:, -1:],
        "common": ions.common_states(),
        "closed_shell": ions.closed_shell_states(),
    }.items():
        net = ions.net_charge(compositions, anion, states)
        columns[f"charge_net_{name}"] = net
        columns[f"charge_misfit_{name}"] = weighted.ratio(np.abs(net), 2 * demand + net, otherwise=1.0)

    states = ions.oxidation_states(compositions, anion)
    outer = elements.outer_electrons()[compositions.numbers]
    column = compositions.lookup("Column")
    transition = cation & (column >= 3) & (column <= 12) & (compositions.lookup("IsFBlock") == 0)
    kept = np.maximum(outer - states, 0) * cation
    d_count = np.minimum(kept, 10) * transition
    sp_electrons = np.where(column > 10, column - 10, np.where(column > 7, 2, outer))
    return columns | {
        "charge_net_guessed": weighted.mean(states, fractions).round(6),
        "charge_cation_mean": compositions.statistic(states, "mean", cation),
        "charge_cation_minimum": compositions.statistic(states, "minimum", cation),
        "charge_cation_maximum": compositions.statistic(states, "maximum", cation),
        "charge_anion_mean": compositions.statistic(states, "mean", anion),
        "charge_mixed_valence": weighted.mean(np.abs(states - states.round()), fractions),
        "charge_d_count": compositions.statistic(d_count, "mean", transition, empty=-1),
        "charge_open_d": weighted.mean(np.minimum(d_count, 10 - d_count), fractions),
        "charge_lone_pairs": weighted.mean(kept * (column > 12), fractions) / 2,
        "charge_electrons_per_anion": weighted.mean(sp_electrons, fractions) / np.where(anion_share, anion_share, 1),
        "charge_odd_formula": np.abs((weighted.total(compositions.amounts * outer) + 1) % 2 - 1).round(6),
        "charge_odd_electrons": weighted.mean(np.abs((kept + 1) % 2 - 1), fractions),
    }


@block
def ion_sites(
    compositions: Compositions,
    properties: Properties = ("Electronegativity", "CovalentRadius", "MendeleevNumber", "NdUnfilled", "GSvolume_pa"),
    stats: Collection[str] = ("mean", "minimum", "maximum"),
    sites: Collection[str] = SITES,
) -> Columns:
    """Anion and cation sites

    Anions make the valence band and cations the conduction band, so a property means different things on the two
    sites. An average over all atoms blurs them; here each site has its own, and the contrast is anion minus cation.

    Source: Deml et al., Phys. Rev. B 93 (2016).
    """
    sites = chosen(sites, SITES, "site")
    anion, cation = (weighted.normalised(compositions.fractions * mask) for mask in _sites(compositions))
    columns: Columns = {}
    for name, prop in named(properties).items():
        values = compositions.lookup(prop)
        for stat in listed(stats):
            on = {"anion": weighted.statistic(stat, values, anion), "cation": weighted.statistic(stat, values, cation)}
            on["contrast"] = on["anion"] - on["cation"]
            columns |= {f"{site}_{stat}_{name}": on[site] for site in sites}
    return columns


@cache
def _orbitals() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each element's highest orbitals, rising: energy in eV, angular momentum, and how many electrons they hold.

    Pymatgen's energies end at uranium, which stands in for the heavier elements.
    """
    energies, momenta = np.full((_URANIUM + 1, _FRONTIER), -1e9), np.full((_URANIUM + 1, _FRONTIER), -1)
    electrons = np.zeros(_URANIUM + 1)
    for number, symbol in enumerate(elements.symbols()[1 : _URANIUM + 1], start=1):
        levels = elements.records()[symbol]["Atomic orbitals"]
        rising = sorted((energy * _HARTREE, "spdf".index(name[-1])) for name, energy in levels.items())
        frontier = rising[-_FRONTIER:]
        energies[number, -len(frontier) :], momenta[number, -len(frontier) :] = zip(*frontier, strict=True)
        electrons[number] = number - sum(4 * momentum + 2 for _, momentum in rising[:-_FRONTIER])
    return energies, momenta, electrons


@block
def band_edges(compositions: Compositions) -> Columns:
    """Band-edge estimates

    Filling the free atoms' orbitals with the compound's electrons shows which orbitals form the band edges and how far
    apart they lie. The geometric mean of Mulliken electronegativities places the middle of the gap.

    Source: Kotochigova et al., Phys. Rev. A 55, 191 (1997); Butler and Ginley, J. Electrochem. Soc. (1978).
    """
    numbers, fractions = np.minimum(compositions.numbers, _URANIUM), compositions.fractions
    energies, momenta, electrons = (values[numbers] for values in _orbitals())
    room = np.where(momenta < 0, 0, 4 * momenta + 2) * fractions[..., None]

    flat = (len(numbers), numbers.shape[1] * _FRONTIER)
    order = np.argsort(energies.reshape(flat), axis=1, kind="stable")
    level, momentum, room = (np.take_along_axis(a.reshape(flat), order, axis=1) for a in (energies, momenta, room))
    spare = (room.cumsum(axis=1) - weighted.mean(electrons, fractions)[:, None]).round(11)  # after each orbital
    rows, homo, lumo = np.arange(len(numbers)), (spare >= 0).argmax(axis=1), (spare > 0).argmax(axis=1)
    bound = spare[:, -1] > 0  # else every orbital is full, and the next level is the vacuum
    homo_energy, lumo_energy = level[rows, homo], np.where(bound, level[rows, lumo], 0.0)

    anion, cation = _sites(compositions)
    top = energies[..., -1]
    valence, conduction = weighted.maximum(top, anion), weighted.minimum(top, cation)
    mulliken = (compositions.lookup("FirstIonizationEnergy") + compositions.lookup("electron_affinity")) / 2
    return {
        "band_homo": homo_energy,
        "band_lumo": lumo_energy,
        "band_gap": lumo_energy - homo_energy,
        "band_homo_character": momentum[rows, homo],
        "band_lumo_character": np.where(bound, momentum[rows, lumo], -1),
        "band_homo_filling": 1 - weighted.ratio(spare[rows, homo], room[rows, homo]),
        "band_anion_level": valence,
        "band_cation_level": conduction,
        "band_transfer_gap": conduction - valence,
        "band_mean_transfer_gap": compositions.statistic(top, "mean", cation)
        - compositions.statistic(top, "mean", anion),
        "band_centre": np.exp(weighted.mean(np.log(mulliken), fractions)),
    }
