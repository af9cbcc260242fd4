import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

from hillstep.chemistry import blocks, elements, ions
from hillstep.chemistry.catalog import CATALOG
from hillstep.chemistry.compositions import Compositions
from hillstep.errors import UserError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
every_block = pytest.mark.parametrize("block", CATALOG, ids=lambda block: block.name)


@pytest.fixture(scope="module")
def rows():
    """Every element alone, with oxygen and with a neighbour; mixtures full of ties; and all elements at once."""
    symbols, random = elements.symbols()[1:], np.random.default_rng(0)
    formulas = [
        *symbols,
        *(f"{symbol}2O3" for symbol in symbols),
        *map("".join, pairwise(symbols)),
    ]
    for size in random.integers(2, 14, 200):
        formulas.append("".join(f"({s}1){random.choice([1, 1, 2, 0.001])}" for s in random.permutation(symbols)[:size]))
    return Compositions.from_formulas([*formulas, "Mn48Fe48V24O200", "Fe0.7Co0.3", "".join(symbols)])


def one(block, formula, **options):
    return {name: values[0] for name, values in block(Compositions.from_formulas([formula]), **options).items()}


@every_block
def test_every_option_gives_finite_columns_as_catalogued(block, rows):
    selection = {option.name: option.values for option in block.options}
    columns = getattr(blocks, block.name)(rows, **selection)
    assert tuple(columns) == block.columns(**selection)
    assert [name for name, values in columns.items() if not np.isfinite(values).all()] == []
    assert {(values.shape, values.dtype.name) for values in columns.values()} == {((len(rows),), "float64")}


@every_block
def test_a_row_depends_on_itself_alone(block, rows):
    function = getattr(blocks, block.name)
    whole = function(rows)
    shuffled = np.random.default_rng(1).permutation(len(rows))
    for subset in (shuffled[:60], *shuffled[60:70, None]):
        for name, values in function(rows[subset]).items():
            np.testing.assert_array_equal(values, whole[name][subset], err_msg=name)


def test_the_catalog_has_every_block_and_no_name_twice():
    assert sorted(block.name for block in CATALOG) == blocks.__all__
    names = [name for b in CATALOG for name in b.columns(**{option.name: option.values for option in b.options})]
    assert len(names) == len(set(names))
    for block in CATALOG:
        assert block.columns() == block.columns(**{option.name: option.default for option in block.options})


def test_magpie_equals_matminer(rows):
    from matminer.featurizers.composition import ElementProperty

    featurizer = ElementProperty.from_preset("magpie", impute_nan=True)
    columns = blocks.magpie(rows)
    labels = [label.replace("MagpieData", "magpie").replace(" ", "_") for label in featurizer.feature_labels()]
    assert list(columns) == labels
    expected = [featurizer.featurize(composition) for composition in rows]
    np.testing.assert_allclose(np.column_stack(list(columns.values())), expected, rtol=1e-9, atol=1e-9)


def test_alloy_mixing_agrees_with_matminer():
    from matminer.featurizers.composition import YangSolidSolution

    formula = "Al0.5CoCrFeNi"
    omega, delta = YangSolidSolution(impute_nan=True).featurize(Compositions.from_formulas([formula])[0])
    found = one(blocks.alloy_mixing, formula)
    assert found["alloy_entropy_share"] == pytest.approx(omega / (1 + omega), rel=1e-4)
    assert found["alloy_size_mismatch"] == pytest.approx(delta)
    assert found["alloy_vec"] == pytest.approx((1.5 + 9 + 6 + 8 + 10) / 4.5)


@pytest.mark.parametrize("formula", ["SrTiO3", "NaCl", "GaAs", "Fe2O3", "CuAl2", "PbTe", "Al"])
def test_band_edges_agree_with_pymatgen(formula):
    from pymatgen.core.molecular_orbitals import MolecularOrbitals

    edges, found = MolecularOrbitals(formula).band_edges, one(blocks.band_edges, formula)
    assert found["band_homo"] == pytest.approx(edges["HOMO"][2] * 27.2114, rel=1e-5)
    assert found["band_lumo"] == pytest.approx(edges["LUMO"][2] * 27.2114, rel=1e-5)


@pytest.mark.parametrize(
    ("formula", "states"),
    {
        "Fe3O4": {"Fe": 8 / 3, "O": -2},
        "BaSO4": {"Ba": 2, "S": 6, "O": -2},
        "LaCuOS": {"La": 3, "Cu": 1, "O": -2, "S": -2},
        "LiFePO4": {"Li": 1, "Fe": 2, "P": 5, "O": -2},
        "FeTiO3": {"Fe": 2, "Ti": 4, "O": -2},
        "La0.7Sr0.3MnO3": {"La": 3, "Sr": 2, "Mn": 3.3, "O": -2},
        "Na2O2": {"Na": 1, "O": -1},
        "NH4Cl": {"N": -3, "H": 1, "Cl": -1},
        "Fe0.7Co0.3": {"Fe": 0, "Co": 0},
    }.items(),
)
def test_oxidation_states(formula, states):
    row = Compositions.from_formulas([formula])
    guess = ions.oxidation_states(row, ions.anions(row))[0]
    assert dict(zip(map(str, row[0]), guess, strict=True)) == pytest.approx(states)


def test_charge_balance_tells_closed_shells_from_spare_electrons():
    assert one(blocks.charge_balance, "CuInSe2")["charge_net_closed_shell"] == 0
    assert one(blocks.charge_balance, "TiO")["charge_net_closed_shell"] == 1
    assert one(blocks.charge_balance, "TiO")["charge_d_count"] == 2


def test_sites_and_pairs():
    assert one(blocks.ion_sites, "SrTiO3", properties=["Number"], stats=["mean"]) == pytest.approx(
        {"anion_mean_Number": 8, "cation_mean_Number": 30, "contrast_mean_Number": -22}
    )
    found = one(blocks.pair_contrasts, "SrTiO3", properties=["Number"])
    assert found["pair_closest_Number"] == 14
    assert found["pair_host_Number"] == pytest.approx(-22)
    assert found["pair_mean_Number"] == pytest.approx((3 * 14 + 3 * 30 + 16) / 7)


@pytest.mark.parametrize(("symbol", "de_gennes", "moment"), [("Gd", 15.75, 7), ("Dy", 85 / 12, 10), ("Pr", 0.8, 3.2)])
def test_hunds_rules(symbol, de_gennes, moment):
    found = one(blocks.magnetic_sublattices, symbol)
    assert (found["magnetic_de_gennes"], found["magnetic_4f_moment"]) == pytest.approx((de_gennes, moment))


def test_statistics_of_the_users_own_property():
    found = one(blocks.statistics, "Fe3Ni", properties={"spin": {"Fe": 2, "Ni": 1}}, stats=["mean", "minority"])
    assert found == {"mean_spin": 1.75, "minority_spin": 1}


@pytest.mark.parametrize(
    ("block", "options", "meant"),
    [
        (blocks.statistics, {"properties": ["electronegativty"]}, "Electronegativity"),
        (blocks.ion_sites, {"stats": ["maximun"]}, "maximum"),
        (blocks.ion_sites, {"sites": ["anions"]}, "anion"),
        (blocks.element_fractions, {"elements": ["fe"]}, "Fe"),
    ],
)
def test_a_typo_gets_the_nearest_name(block, options, meant):
    with pytest.raises(UserError, match=f"Did you mean '{meant}'"):
        one(block, "NaCl", **options)


def test_blocks_load_no_heavy_library():
    script = """
import sys
from hillstep.chemistry import blocks
from hillstep.chemistry.catalog import CATALOG
from hillstep.chemistry.compositions import Compositions
for block in CATALOG:
    getattr(blocks, block.name)(Compositions([[8, 26]], [[3, 2]]))
print(sorted({"matminer", "pymatgen.core", "pandas", "sklearn", "scipy", "matplotlib"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"
