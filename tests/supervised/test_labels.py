import pytest

from hillstep.tasks.supervised.data import labels


def read(column):
    return labels.read(column, labels.levels("x", column)[0])[0]


@pytest.mark.parametrize(
    ("cells", "label"),
    [
        (["True", "TRUE", "true"], "true"),
        (["1", "1.0", "1,0", "+1", "1.000000000000000000e+00"], "1"),
        (["0", "-0.0"], "0"),
        (["3.10", "3,10"], "3.10"),
        (["N\u00eemes", "Ni\u0302mes"], "N\u00eemes"),
        (["Paris", "paris", "Paris", "PARIS"], "Paris"),
        (["No", "NO", "no", "No"], "No"),
        (["M", "m", "M"], "M"),
        (["New York", "New\u00a0York", "new  york", "New York\u200b"], "New York"),
        (["O'Hare", "O\u2019Hare", "O'Hare"], "O'Hare"),
        (["cast", "cast.", "ｃａｓｔ"], "cast"),
        (["Class1", "class1", "Class1"], "Class1"),
    ],
)
def test_spellings_of_one_label(cells, label):
    assert read(cells) == [label] * len(cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["Na", "None", "<=50K", "100", "1,000", "1.5", "-1", "9007199254740993"],
        ["3.1", "3.10", "007", "7"],
        ["Co", "CO", "CoO", "COO", "mM", "MM", "AA", "Aa", "aa", "c1ccccc1", "C1CCCCC1"],
        ["NA", "EU", "AS"],
        ["NA", "EMEA", "LATAM"],
    ],
)
def test_different_labels_stay_different(cells):
    assert read(cells) == cells


@pytest.mark.parametrize("others", [["metal", "oxide"], ["M", "F"], ["YES", "NO"], ["FCC", "BCC"], []])
def test_na_is_missing_unless_it_stands_among_codes(others):
    assert read([*others, "NA", "", "#N/A"]) == [*others, None, None, None]


def test_what_was_done_about_case_is_said():
    merged, apart = labels.levels("site", ["Paris", "paris", "Co", "CO"])[1]
    assert "read alike: 'Paris' and 'paris'" in merged
    assert "different categories: 'CO' and 'Co'" in apart


def test_a_later_file_is_spelt_as_the_training_table():
    assert labels.read(["PARIS", "CO", "Lyon"], ["Co", "Paris"])[0] == ["Paris", "CO", "Lyon"]
    assert labels.read(["501", "94103"], ["00501", "94103"])[0] == ["00501", "94103"]
    assert labels.read(["3.1"], ["3.10", "3.9"])[0] == ["3.1"]
    assert labels.read(["3.1"], ["3.10", "3.9"], stored=True) == (["3.10"], {})
    assert "may be '3.1' or '3.10'" in labels.read(["3.9", "3.1"], ["3.1", "3.10", "3.9"], stored=True)[1][1]
