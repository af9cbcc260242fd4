import numpy as np
import pytest

from hillstep.tasks.supervised.data.cells import numbers, placeholders


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", "-2", "+.5", "3.", "1E-3", "−0.25", "２．５"], [1.5, -2, 0.5, 3, 0.001, -0.25, 2.5]),
        (["1.234", "850"], [1.234, 850]),
        (["1,234", "0,5", "1,5e2"], [1.234, 0.5, 150]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["1,234", "2,500.5", "1.125"], [1234, 2500.5, 1.125]),
        (["1,234", "1,000,000", "1,23,456"], [1234, 1e6, 123456]),
        (["1.234", "2.500,5", "1,125"], [1234, 2500.5, 1.125]),
        (["1.234", "1.000.000"], [1234, 1e6]),
        (["1 234,5", "2\u202f000"], [1234.5, 2000]),
        (["1'234.5"], [1234.5]),
        (["1,5", "2.25"], [1.5, 2.25]),
        ([], []),
    ],
)
def test_numbers_as_people_write_them(cells, expected):
    values, faults = numbers(cells)
    assert (values.tolist(), values.dtype, faults) == (expected, np.float64, {})


@pytest.mark.parametrize(
    "cell", ["", "x", ">5", "1.2 eV", "#N/A", "inf", "NaN", "1e999", "1_000", "true", "10²", "1 2", "1.2.3", "5%", "."]
)
def test_a_cell_that_is_no_finite_number_is_a_fault(cell):
    values, faults = numbers(["1.5", cell])
    assert list(faults) == [1]
    assert cell in faults[1]
    np.testing.assert_array_equal(values, [1.5, np.nan])


@pytest.mark.parametrize("cells", [["1,234"], ["1,234", "850"], ["1,234", "0.5"], ["1.234", "0,5"]])
def test_an_ambiguous_number_is_not_guessed(cells):
    _, faults = numbers(cells)
    assert list(faults) == [0]
    assert "may be 1.234 or 1234" in faults[0]


def test_a_mark_cannot_both_group_and_end_the_whole_part():
    assert list(numbers(["1,000.5", "1,23"])[1]) == [1]


def test_every_float_survives_its_own_text():
    rng = np.random.default_rng(0)
    values = rng.normal(size=500) * 10.0 ** rng.integers(-30, 30, 500)
    for mark in ".,":
        assert numbers([repr(v).replace(".", mark) for v in values.tolist()])[0].tolist() == values.tolist()


@pytest.mark.parametrize("code", [-999, 999, 9999, -9999, -99, -999.9, 99999, 1e30, -1e30, 3.4028235e38])
def test_a_placeholder_among_band_gaps_is_named(code):
    faults = placeholders(np.array([0, 1.1, code, np.nan, 5.5, 11.7, code]))
    assert list(faults) == [2, 6]
    assert "placeholder" in faults[2]


def test_a_code_is_judged_against_the_other_values():
    assert list(placeholders(np.array([2, 300, 999, 1388, -999, 9999.0]))) == [4, 5]


@pytest.mark.parametrize("values", [[2, 631, 999], [-1200, -999, -40], [1e17, 4e19, 1e20], [1, 2, 5000], [999], []])
def test_real_values_are_left_alone(values):
    assert placeholders(np.array(values, float)) == {}
