import gzip
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hillstep.errors import UserError
from hillstep.tasks.supervised.data import reader
from hillstep.tasks.supervised.data.reader import read_table

WANTED = ["formula", "band gap"]
CLEAN = "formula,band gap,note\nFe2O3,2.2,Müller\nNaN,0.5,\nNA,3,x\n"
CELLS = {"formula": ["Fe2O3", "NaN", "NA"], "band gap": ["2.2", "0.5", "3"]}


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", columns=WANTED, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, columns, **options)

    return read


def workbook(path, **sheets):
    def cell(place, value):
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
        return f'<c r="{place}"><v>{value}</v></c>'

    with zipfile.ZipFile(path, "w") as file:
        tabs = "".join(f'<sheet name="{name}" sheetId="{i}" r:id="{name}"/>' for i, name in enumerate(sheets, 1))
        base = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
        links = "".join(
            f'<Relationship Id="{name}" Type="{base}/worksheet" Target="worksheets/{name}.xml"/>' for name in sheets
        )
        root = f'<Relationship Id="book" Type="{base}/officeDocument" Target="xl/workbook.xml"/>'
        file.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        file.writestr("xl/workbook.xml", f'<workbook xmlns:r="{base}"><sheets>{tabs}</sheets></workbook>')
        file.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for name, rows in sheets.items():
            body = "".join(
                f'<row r="{n}">{"".join(cell(f"{c}{n}", v) for c, v in zip("ABCD", row, strict=False))}</row>'
                for n, row in enumerate(rows, 1)
            )
            file.writestr(f"xl/worksheets/{name}.xml", f"<worksheet><sheetData>{body}</sheetData></worksheet>")
    return path


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_every_way_to_save_text_gives_the_same_table(read, delimiter, newline, encoding):
    table = read(CLEAN.replace(",", delimiter).replace("\n", newline).encode(encoding), others=True)
    assert table.cells == CELLS | {"note": ["Müller", "", "x"]}
    assert (table.lines, table.faults) == ([2, 3, 4], {})


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('"Best" formula, and band gap; 2024\n\n' + CLEAN, [4, 5, 6]),
        ("formula\n" + CLEAN, [3, 4, 5]),
        ("sep=;\n" + CLEAN.replace(",", ";"), [3, 4, 5]),
        (CLEAN.replace("\nNaN", "\n\n , ,\nNaN"), [2, 5, 6]),
        (CLEAN.replace("formula,band gap", " FORMULA , Band_Gap"), [2, 3, 4]),
        (CLEAN.replace("band gap", '"band\ngap"'), [3, 4, 5]),
        ("# " + CLEAN, [2, 3, 4]),
        (CLEAN.replace("Müller", '"two, ""long""\nlines"'), [2, 4, 5]),
        (CLEAN.replace("\nNaN", "\nformula,band gap,note\nNaN"), [2, 4, 5]),
        (CLEAN.replace("\n", ",\n").replace("note,", "note"), [2, 3, 4]),
        (CLEAN.replace("note", "note (a; b)"), [2, 3, 4]),
        (CLEAN.replace(",", ";").replace("note", "who, when"), [2, 3, 4]),
    ],
)
def test_layout_changes_only_the_line_numbers(read, text, lines):
    table = read(text)
    assert (table.cells, table.lines, table.faults) == (CELLS, lines, {})


def test_commas_in_names_and_numbers_do_not_hide_the_semicolon(read):
    table = read("formula;gap, eV, PBE\nSi;1,1\nGe;0,7\n", columns=["formula", "gap, eV, PBE"])
    assert table.cells["gap, eV, PBE"] == ["1,1", "0,7"]


@pytest.mark.parametrize("word", ["Fe₂O₃", "−1", "é–è", "CuSO4·5H2O"])
@pytest.mark.parametrize("rows", [1, 2, 200])
def test_symbols_in_utf8_are_not_garbled(read, word, rows):
    assert read("formula,band gap\n" + f"{word},1\n" * rows).cells["formula"] == [word] * rows


def test_one_column(read):
    assert read("formula\nSi\nGe\n", columns=["formula"]).cells == {"formula": ["Si", "Ge"]}


def test_an_exact_name_wins_over_another_case(read):
    assert read("t,T\n1,300\n", columns=["T"]).cells == {"T": ["300"]}


def test_long_and_short_rows_are_all_reported(read):
    table = read("formula,band gap,note\nSi,1,1,x\nGe,0.7,\nC,5,5,\nGaAs,1.\n")
    assert list(table.faults) == [0, 2, 3]
    assert "decimal comma" in table.faults[0]
    assert "only 2" in table.faults[3]


def test_decimal_commas_in_every_row_are_not_taken_for_a_last_delimiter(read):
    assert list(read("formula,band gap,note\nSi,1,1,\nGe,0,7,\n").faults) == [0, 1]


def test_a_total_is_reported_but_a_category_of_that_name_is_not(read):
    assert list(read(CLEAN + "Total,5.7,\n").faults) == [3]
    assert read("formula,band gap\n" + "mean,1\nmax,2\n" * 3).faults == {}


def test_gzip(read):
    assert read(gzip.compress(CLEAN.encode()), "t.CSV.GZ").cells == CELLS


def test_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    rows = [[], ["Gaps"], ["Formula", "Band gap"], ["Fe2O3", 2.2], [], ["NaN", 0.5], ["NA", 3]]
    table = read_table(workbook(tmp_path / "t.xlsx", cover=[["About", "us"]], blank=[], data=rows), WANTED)
    assert (table.cells, table.lines) == (CELLS, [4, 6, 7])


def test_two_sheets_that_fit_are_refused(tmp_path):
    path = workbook(tmp_path / "t.xlsx", train=[WANTED, ["Si", 1]], test=[WANTED, ["Ge", 2]])
    with pytest.raises(UserError, match="'train', 'test'"):
        read_table(path, WANTED)


def test_parquet(tmp_path):
    columns = {
        "Formula": pa.array(CELLS["formula"]).dictionary_encode(),
        "band gap": pa.array([2.2, 0.5, 3], pa.float32()),
        "metal": [True, None, False],
        "__index_level_0__": [5, 6, 7],
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet", WANTED, others=True).cells == CELLS | {"metal": ["true", "", "false"]}


def test_json_lines(read):
    text = '{"formula": "Si", "band gap": 1.1}\n\n{"band gap": null, "formula": "Ge"}\n{"formula": "C", "ba'
    table = read(text, "t.jsonl")
    assert table.cells == {"formula": ["Si", "Ge", ""], "band gap": ["1.1", "", ""]}
    assert (table.lines, list(table.faults)) == ([1, 3, 4], [2])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "", "empty"),
        ("t.csv", "\n \n", "no header"),
        ("t.csv", "formula,band gap\n", "no rows"),
        ("t.csv", "Title\n" + CLEAN.replace("band gap", "bandgaps"), "no column 'band gap'. Did you mean 'bandgaps'"),
        ("t.csv", CLEAN.replace("note", "band gap"), "columns 2 and 3"),
        ("t.csv", CLEAN.replace("NaN", '"NaN'), "line 3 has an unclosed quote"),
        ("t.csv", CLEAN.replace("NaN", '"NaN').replace("NA", '"NA"'), "line 3 has an unclosed quote"),
        ("t.csv", CLEAN.replace("NaN", "Na\0N"), "line 3 holds a NUL"),
        ("t.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-12], "gzip"),
        ("t.csv.gz", CLEAN, "gzip"),
        ("t.xlsx", CLEAN, "workbook"),
        ("t.parquet", CLEAN, "Parquet"),
        ("t.json", '[{"formula": "Si"}]', "one whole object on each line"),
    ],
)
def test_refusals_name_the_file_and_the_cause(read, name, content, cause):
    with pytest.raises(UserError, match=f"{name}: .*{cause}"):
        read(content, name)


def test_a_missing_file_points_to_its_neighbour(tmp_path):
    (tmp_path / "train.csv").write_text("")
    with pytest.raises(UserError, match=r"no such file\. Did you mean 'train\.csv'"):
        read_table(tmp_path / "trian.csv", WANTED)


def test_the_row_limit(read, monkeypatch):
    monkeypatch.setattr(reader, "MAX_ROWS", 3)
    assert read(CLEAN).cells == CELLS
    for extra in (1, 1000):
        with pytest.raises(UserError, match="more than 3 rows"):
            read(CLEAN + "Si,1,\n" * extra)


def test_the_size_limit_counts_unpacked_bytes(read, monkeypatch):
    monkeypatch.setattr(reader, "MAX_BYTES", 1000)
    with pytest.raises(UserError, match="larger than"):
        read(gzip.compress((CLEAN * 100).encode()), "t.csv.gz")
