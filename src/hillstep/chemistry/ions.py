"""Which sites are anions, and what charge each site carries: a guess in bounded time, for any amounts.

The functions take `Compositions` without padding, as a block gets them.
"""

from functools import cache

import numpy as np

from hillstep.chemistry import elements, weighted
from hillstep.chemistry.compositions import Compositions

# The elements that can be anions, in the order in which they take electrons.
ANION_FORMERS = "F O Cl N Br I S Se At Te C H P As Sb Bi Si Ge B Sn"

# Roughly what the lattice repays of the nth ionisation energy, in eV for each n. It only ranks the steps of
# different cations.
_LATTICE_GAIN = 14.0
# Cations whose states are tried in every combination. Any others, the rarest, keep their usual state.
_TRIED_CATIONS = 4
_NOISE = 9  # decimals


def _padded(states: list[list[int]]) -> np.ndarray:
    """(elements, states), with an element's last state repeated to fill its row."""
    width = max(map(len, states))
    return np.array([row + row[-1:] * (width - len(row)) for row in [[0], *states]], dtype=float)


def _positive(record: dict, *keys: str) -> list[int]:
    return sorted({state for key in keys for state in record.get(key) or () if state > 0})


@cache
def common_states() -> np.ndarray:
    """Pymatgen's three highest common cation states; the first is the usual one. An element with none is neutral."""
    return _padded([_positive(record, "Common oxidation states")[-3:] or [0] for record in elements.records().values()])


@cache
def known_states() -> np.ndarray:
    """The common cation states, and those that pymatgen lists from the ICSD."""
    keys = ("Common oxidation states", "ICSD oxidation states")
    return _padded([_positive(record, *keys) or [0] for record in elements.records().values()])


@cache
def closed_shell_states() -> np.ndarray:
    """States that leave d0, d10 or a lone pair. Elements with no such state keep their common ones."""
    states = []
    for number in range(1, elements.HEAVIEST + 1):
        column, row = (int(elements.table(name)[number]) for name in ("Column", "Row"))
        common = sorted({int(state) for state in common_states()[number]})
        if column == 11:
            states.append([1])
        elif 13 <= column <= 17 and row > 3:
            states.append([column - 12, column - 10])
        elif column <= 6 and not elements.table("IsFBlock")[number]:
            states.append([column])
        else:
            states.append(common)
    return _padded(states)


@cache
def _appetite() -> np.ndarray:
    """Higher for the element that takes electrons first; never equal for two."""
    appetite = elements.table("Electronegativity") + 1e-6 * np.arange(elements.HEAVIEST + 1)
    for rank, symbol in enumerate(ANION_FORMERS.split()):
        appetite[elements.atomic_number(symbol)] = 100 - rank
    return appetite


@cache
def _anion_charges() -> np.ndarray:
    """Electrons short of a closed shell. A metal outside the p block takes none."""
    column = elements.table("Column")
    charges = np.where(column >= 13, 8 - elements.outer_electrons(), 0.0)
    charges[1:3] = 1, 0
    return charges


def anion_charges(compositions: Compositions) -> np.ndarray:
    return _anion_charges()[compositions.numbers]


def anions(compositions: Compositions) -> np.ndarray:
    """(rows, sites) mask. Sites become anions in order of appetite, as many as best balance the charge.

    So sulfur is a cation in BaSO4 and an anion in LaCuOS. An alloy's anion is its most electronegative metal, and
    an element on its own has none.
    """
    numbers, fractions = compositions.numbers, compositions.fractions
    if numbers.shape[1] == 1:
        return np.zeros(numbers.shape, dtype=bool)
    order = np.argsort(-_appetite()[numbers], axis=1)

    def running(values: np.ndarray) -> np.ndarray:
        return np.take_along_axis(values * fractions, order, axis=1).cumsum(axis=1)

    taken = running(anion_charges(compositions))[:, :-1]  # (rows, number of anions - 1)
    least = running(np.minimum(common_states()[:, 0], closed_shell_states()[:, 0])[numbers])
    most = running(known_states()[numbers, -1])
    misfit = np.abs(taken - np.clip(taken, least[:, -1:] - least[:, :-1], most[:, -1:] - most[:, :-1]))
    possible = np.take_along_axis(compositions.among(ANION_FORMERS), order, axis=1)[:, :-1]
    count = 1 + np.where(possible, misfit.round(_NOISE), np.inf).argmin(axis=1)
    return order.argsort(axis=1) < count[:, None]


def demand(compositions: Compositions, anion: np.ndarray) -> np.ndarray:
    """Electrons per atom that would close the anions' shells."""
    return weighted.total(compositions.fractions * anion * anion_charges(compositions))


def net_charge(compositions: Compositions, anion: np.ndarray, states: np.ndarray) -> np.ndarray:
    """The charge per atom nearest to zero that is left when each cation takes one of its `states`."""
    shares = compositions.fractions * ~anion
    order = np.argsort(-shares, axis=1, kind="stable")
    charges = np.take_along_axis(states[compositions.numbers] * shares[..., None], order[..., None], axis=1)
    totals = (weighted.total(charges[:, _TRIED_CATIONS:, 0]) - demand(compositions, anion))[:, None]
    for site in range(min(_TRIED_CATIONS, shares.shape[1])):
        totals = np.concatenate([totals + charge[:, None] for charge in charges[:, site].T], axis=1)
    totals = totals.round(_NOISE)
    return totals[np.arange(len(totals)), np.abs(totals).argmin(axis=1)]


@cache
def _step_costs() -> np.ndarray:
    """(elements, steps): a rank for each step between known states, never falling along one element.

    Steps up to the usual state come first, then those up to the highest common one; then ionisation energy decides.
    """
    states, common = known_states().astype(int), common_states()
    energies = np.zeros((len(states), states.max() + 1))
    for number, record in enumerate(elements.records().values(), start=1):
        for charge, energy in enumerate((record.get("Ionization energies") or [])[: states.max()], start=1):
            energies[number, charge] = energy - _LATTICE_GAIN * charge if energy else 0.0
    spent = np.take_along_axis(energies.cumsum(axis=1), states, axis=1)
    tier = (states[:, 1:] > common[:, :1]).astype(float) + (states[:, 1:] > common[:, -1:])
    tier[elements.membership("B C N Si P S Cl")] = 0  # oxo-anions form first: LiFePO4 has P5+ and Fe2+
    return np.maximum.accumulate(1000 * tier + weighted.ratio(np.diff(spent), np.diff(states)), axis=1)


def oxidation_states(compositions: Compositions, anion: np.ndarray) -> np.ndarray:
    """(rows, sites): cations rise from their lowest known state, cheapest step first, until the anions are served.

    A step left half taken is mixed valence, as in Fe3O4. If the cations run out, the anions share the shortfall, as
    in Na2O2. Where the anions take nothing, as in an alloy or an element, every state is 0.
    """
    numbers, shares = compositions.numbers, compositions.fractions * ~anion
    states, wanted = known_states()[numbers], demand(compositions, anion)
    rises = np.diff(states)  # (rows, sites, steps)
    flat = (len(numbers), rises.shape[1] * rises.shape[2])
    order = np.argsort(_step_costs()[numbers].reshape(flat), axis=1, kind="stable")
    supply = np.take_along_axis((rises * shares[..., None]).reshape(flat), order, axis=1)
    missing = (wanted - weighted.total(shares * states[..., 0]))[:, None] - (supply.cumsum(axis=1) - supply)
    taken = np.take_along_axis(np.clip(weighted.ratio(missing, supply), 0, 1), order.argsort(axis=1), axis=1)
    cations = states[..., 0] + (rises * taken.reshape(rises.shape)).cumsum(axis=2)[..., -1]
    served = np.minimum(weighted.ratio(weighted.total(shares * cations), wanted), 1)[:, None]
    guess = np.where(anion, -anion_charges(compositions) * served, cations)
    return np.where(wanted[:, None] > 0, guess, 0.0).round(_NOISE)
