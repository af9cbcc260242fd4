import pickle

import numpy as np
import pytest
from pymatgen.core import Composition, Element

from hillstep.chemistry import elements
from hillstep.chemistry.compositions import Compositions
from hillstep.errors import UserError


@pytest.fixture
def rows():
    return Compositions.from_formulas(["Fe4O6", "Ne", "SrTiO3"])


def test_it_reads_as_pymatgen_compositions(rows):
    assert list(rows) == [Composition("Fe2O3"), Composition("Ne"), Composition("SrTiO3")]
    assert rows[np.int64(-1)] == Composition("SrTiO3")
    assert list(rows[np.array([2, 0])]) == [rows[2], rows[0]]
    assert list(rows[1:2]) == [rows[1]]
    assert list(pickle.loads(pickle.dumps(rows))) == list(rows)


def test_the_order_of_sites_and_padding_cannot_be_seen():
    rows = Compositions(np.array([[0, 26, 0, 8]]), np.array([[0, 2.0, 0, 3.0]]))
    assert rows.numbers.tolist() == [[8, 26]]
    assert rows.fractions.tolist() == [[0.6, 0.4]]


def test_matminer_and_pandas_take_it(rows):
    import pandas as pd
    from matminer.featurizers.composition import Stoichiometry

    featurizer = Stoichiometry()
    featurizer.set_n_jobs(1)
    assert featurizer.featurize_many(rows, pbar=False) == [featurizer.featurize(row) for row in rows]
    assert pd.DataFrame({"composition": rows})["composition"].tolist() == list(rows)


def test_helpers(rows):
    assert rows.fraction_of("Fe Ti") == pytest.approx([0.4, 0, 0.2])
    assert rows.statistic("Number") == pytest.approx([15.2, 10, 16.8])
    assert rows.statistic("Number", "minimum", where=rows.among(["Sr", "Ti", "Fe"]), empty=-1).tolist() == [26, -1, 22]
    assert rows.statistic({"O": 1, "default": 0}) == pytest.approx([0.6, 0, 0.6])


def test_a_missing_value_is_the_mean_of_the_known_ones(rows):
    known = [Element.from_Z(number).data.get("Youngs modulus") for number in range(1, 119)]
    assert rows.lookup("youngs_modulus")[1, 0] == pytest.approx(np.mean([value for value in known if value]))


def test_a_gap_in_the_users_own_property_is_named(rows):
    with pytest.raises(UserError, match="no value for Ne, Sr"):
        rows.lookup({"O": 1, "Fe": 2, "Ti": 3})


def test_pymatgen_properties_have_the_names_and_values_of_its_attributes():
    for name in ("X", "atomic_radius", "youngs_modulus", "electron_affinity", "mendeleev_no", "melting_point"):
        assert elements.table(name)[26] == pytest.approx(float(getattr(Element.Fe, name)))
