import contextlib
import re
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pymatgen.core import Composition, Element

from hillstep.chemistry import formulas
from hillstep.chemistry.formulas import FormulaError, parse, spell

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)

READ = {
    "NaN": "Na1 N1",
    "\u00a0Cr2O3\t": "Cr2 O3",
    "Sm Co 5": "Sm1 Co5",
    "Ba₀.₆K₀.₄Fe₂As₂": "Ba0.6 K0.4 Fe2 As2",
    "Ba0.6K0.4Fe2As2": "Ba0.6 K0.4 Fe2 As2",
    "Fe$_{2}$O$_3$": "Fe2 O3",
    "Fe<sub>3</sub>O<sub>4</sub>": "Fe3 O4",
    "MgSO4·7H2O": "Mg1 S1 O11 H14",
    "MgSO4 • 7 H2O": "Mg1 S1 O11 H14",
    "MgSO4*7H2O": "Mg1 S1 O11 H14",
    "MgSO4 7H2O": "Mg1 S1 O11 H14",
    "MgSO₄.7H₂O": "Mg1 S1 O11 H14",
    "NaBr.2H2O": "Na1 Br1 H4 O2",
    "CaCl2.H2O": "Ca1 Cl2 H2 O1",
    "CaSO4·½H2O": "Ca1 S1 O4.5 H1",
    "CaSO4·0.5H2O": "Ca1 S1 O4.5 H1",
    "3CaO·Al2O3·6H2O": "Ca3 Al2 O12 H12",
    "3CaO.Al2O3": "Ca3 Al2 O6",
    "Na1Br1·2H2O": "Na1 Br1 H4 O2",
    "K2CO3·1.5H2O": "K2 C1 O4.5 H3",
    "Al2O3·2.5SiO2": "Al2 Si2.5 O8",
    "Fe0.5H2O": "Fe0.5 H2 O1",
    "Na0.3CoO1.9(H2O)1.3": "Na0.3 Co1 O3.2 H2.6",
    "Bi2O2.5Se0.5": "Bi2 O2.5 Se0.5",
    "Li4/3Ti5/3O4": "Li4 Ti5 O12",
    "Pb(Zn(1/3)Nb(2/3))O3": "Pb3 Zn1 Nb2 O9",
    "γ-Al2O3": "Al2 O3",
    "h-BN": "B1 N1",
    "4H-SiC": "Si1 C1",
    "H2O (l)": "H2 O1",
    "K4[Fe(CN)6]": "K4 Fe1 C6 N6",
    "Zr{N(CH3)2}4": "Zr1 N4 C8 H24",
    "Sc3N@C80": "Sc3 N1 C80",
    "Cu0.99997Bi0.00003": "Cu0.99997 Bi0.00003",
    "Cu1Bi3e-05": "Cu1 Bi0.00003",
    "(Cu1Bi0.00001)0.5": "Cu1 Bi0.00001",
    "Al0,3Ga0,7As": "Al0.3 Ga0.7 As1",
    "La.7Sr.3MnO3": "La0.7 Sr0.3 Mn1 O3",
    "(Mg0.9,Fe0.1)2SiO4": "Mg1.8 Fe0.2 Si1 O4",
    "0.94Na0.5Bi0.5TiO3–0.06BaTiO3": "Na0.47 Bi0.47 Ba0.06 Ti1 O3",
    "75SiO2 + 25Na2O": "Si75 Na50 O175",
    "(GeTe)0.8-(AgSbTe2)0.2": "Ge0.8 Te1.2 Ag0.2 Sb0.2",
    "HDO": "H2 O1",
    "Fe95Co05": "Fe95 Co5",
    "La1Sr0MnO3": "La1 Mn1 O3",
    "Fe1.0Co0.0": "Fe1",
    "Co": "Co1",
    "CO": "C1 O1",
}

REFUSED = {
    "": "empty",
    "12": "names no element",
    "MgSO4.7H2O": "ambiguous",
    "Ce(NO3)3.6H2O": "ambiguous",
    "CuSO4.5(H2O)": "ambiguous",
    "CaSO4.0.5H2O": "ambiguous",
    "CaCl2.8NH3": "ambiguous",
    "NaCl 2H2O": "ambiguous",
    "Al2O3.2SiO2": "ambiguous",
    "3Al2O3.2SiO2": "ambiguous",
    "CaO.6Al2O3": "ambiguous",
    "Fe2 3O": "two numbers",
    "La1·85Sr0·15CuO4": "decimal point",
    "Fe1·1TeSe": "decimal point",
    "Cu2·5Se": "decimal point",
    "CaCl2/6H2O": "ambiguous",
    "MgCl2.6C2H5OH": "ambiguous",
    "70Cu30Zn": "a number comes first",
    "Fe2_3O": "no meaning",
    "Ga1-xMnxAs": "amount x is not a number",
    "SiOx": "amount x is not a number",
    "La2NiO4+δ": "amount δ is not a number",
    "FAPbBr3": "A is no element",
    "RE2O3": "is no element",
    "YSZ": "Z is no element",
    "CNT": "T is no element",
    "ND": "abbreviation",
    "YBCO": "abbreviation",
    "BaTIO3": "Ti or Tl",
    "Si02": "did you mean SiO2",
    "Zn0": "did you mean ZnO",
    "Al203": "did you mean Al2O3",
    "Y3Al5012": "did you mean Y3Al5O12",
    "Y2O3:Eu": "dopant",
    "Fe²⁺": "charge",
    "Fe3+": "charge",
    "¹³CO2": "isotope",
    "Fe(III)Cl3": "oxidation state",
    "Fe0.95(2)O": "uncertainty",
    "(Mg,Fe)2SiO4": "need amounts",
    "Ti-6Al-4V": "atomic amounts",
    "Fe-3%Si": "percentage",
    "NdBa-2Cu3O7": "negative amount",
    "BaTiO3-SrTiO3": "without every share",
    "Fe1/0O": "divides by zero",
    "Ca(OH2": "missing",
    "Ca(OH]2": "no partner",
    "Fe()O": "out of place",
    "nacl": "did you mean NaCl",
    "FE3O4": "did you mean Fe3O4",
    "Fе2O3": "no meaning|no element",  # a Cyrillic е
    "Fe0.0": "every amount is zero",
    "Fe1C0.000000001": "less than 1e-08",
    "Fe" + "9" * 400: "too large",
    "H" * 1001: "limit is 1,000",
    "(" * 9 + "H" + ")" * 9: "nested more than 8",
}


def shares(formula):
    return {number: amount / sum(amount for _, amount in formula) for number, amount in formula}


@pytest.mark.parametrize(("text", "meant"), READ.items())
def test_a_spelling_is_read_as_it_was_meant(text, meant):
    expected = shares([(element.Z, amount) for element, amount in Composition(meant).items()])
    assert shares(parse(text)) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(("text", "cause"), REFUSED.items(), ids=[text[:20] for text in REFUSED])
def test_a_doubtful_spelling_is_refused_with_its_cause(text, cause):
    with pytest.raises(FormulaError, match=cause):
        parse(text)


def test_the_scale_is_the_smallest_whole_numbers():
    assert {parse(text) for text in ("Fe2O3", "O3Fe2", "Fe4O6", "Fe0.4O0.6", "FeO1.5")} == {((8, 3.0), (26, 2.0))}
    assert spell(parse("O6Fe4")) == "Fe2O3"


def test_the_smallest_amount_allowed_survives_in_pymatgen():
    assert len(Composition(spell(parse("Fe1C0.00000001")))) == 2


@pytest.mark.parametrize("text", ["Fe2Ni202", "Y2B2C2O2", "Pd1.5H2O1"])
def test_spell_avoids_what_would_be_refused(text):
    formula = parse(f"({text})1")
    assert parse(spell(formula)) == formula


amounts = st.builds(lambda digits, places: Decimal(digits).scaleb(-places), st.integers(1, 9999), st.integers(0, 3))
materials = st.dictionaries(st.integers(1, 118), amounts, min_size=1, max_size=8)


def written(sites, scale=1):
    return "".join(f"({Element.from_Z(number).symbol}1){amount * scale:f}" for number, amount in sites)


@seeded
@given(materials, amounts, st.data())
def test_order_and_scale_do_not_change_a_material(material, scale, data):
    shuffled = data.draw(st.permutations(list(material.items())))
    formula = parse(written(material.items()))
    assert parse(written(shuffled, scale)) == formula
    assert shares(formula) == pytest.approx(shares([(z, float(a)) for z, a in material.items()]), rel=1e-7)


@seeded
@given(materials)
def test_a_spelt_formula_parses_back(material):
    formula = parse(written(material.items()))
    assert parse(spell(formula)) == formula


@settings(seeded, max_examples=1000)
@given(st.lists(st.sampled_from([*"OHCDTex0129.,/·-+()[]{} ₂½*@_٣", "Fe", "Na", "H2O"]), max_size=9).map("".join))
def test_any_text_is_refused_or_read_without_inventing_an_element(text):
    with contextlib.suppress(FormulaError):
        formula = parse(text)
        found = {Element.from_Z(number).symbol for number, _ in formula}
        assert found <= set(re.findall("[A-Z][a-z]?", text.replace("D", "H")))
        assert all(amount > 0 for _, amount in formula)


def test_many_at_once_read_as_each_does_alone(monkeypatch):
    monkeypatch.setattr(formulas, "BLOCK", 3)
    texts = ["Fe2O3", "Xx2", "Ca(OH)2", "", "CH3COOD", "Fe0.0", "H", "Fe0.123457Co0.8", "Fe(Zz)2", "CuSO4·5H2O"]
    parsed = formulas.parse_all(texts)
    assert sorted(parsed.refused) == [1, 3, 5, 8]
    for row, formula in enumerate(formulas.as_formulas(parsed.numbers, parsed.amounts)):
        if row in parsed.refused:
            with pytest.raises(FormulaError, match=re.escape(parsed.refused[row])):
                parse(texts[row])
        else:
            assert formula == parse(texts[row])
