"""Text files as people save them."""

import gzip
import json
import random
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hillstep.errors import UserError
from hillstep.tasks.gpt.corpus.documents import LONGEST, PASSAGE, Documents

TEXTS = ["The naïve fox went to the café.\nIt said “good day” and paid €3.", "Then it slept, and dreamt of the hills."]
PROSE = "\n\n".join(TEXTS) + "\n"
LINES = "".join(json.dumps({"id": 1, "text": text}, ensure_ascii=False) + "\n" for text in TEXTS)


def read(folder, name, data):
    (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return list(Documents([folder / name], "text"))


def parquet(**columns):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_encodings_and_line_endings(tmp_path, encoding, ending):
    prose, lines = (text.replace("\n", ending).encode(encoding) for text in (PROSE, LINES))
    assert read(tmp_path, "a.txt", prose) == read(tmp_path, "a.txt.gz", gzip.compress(prose)) == [PROSE]
    assert read(tmp_path, "a.jsonl", lines) == read(tmp_path, "a.JSONL.GZ", gzip.compress(lines)) == TEXTS


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.parquet", parquet(text=[*TEXTS, None, ""])),
        ("a.parquet", parquet(Text=[text.encode() for text in TEXTS])),
        ("a.parquet", parquet(text=pa.array(TEXTS).dictionary_encode())),
        ("a.jsonl", f'\n{LINES}\n{{"text": null}}'),
        ("a.json", json.dumps([{"text": text} for text in TEXTS], indent=2)),
        ("a.json", json.dumps(TEXTS)),
        ("a.csv", "id,text\n" + "".join(f'1,"{text}"\n' for text in TEXTS)),
    ],
    ids=range(7),
)
def test_rows_in_any_format(tmp_path, name, data):
    assert read(tmp_path, name, data) == TEXTS


def test_a_stray_nul_does_not_make_a_file_binary(tmp_path):
    assert read(tmp_path, "a.txt", f"{PROSE}\0") == [f"{PROSE}\0"]


def test_half_a_surrogate_pair_becomes_a_replacement_character(tmp_path):
    assert read(tmp_path, "a.jsonl", r'{"text": "a \ud83d b \ud83e\udd8a"}') == ["a \ufffd b 🦊"]


@pytest.mark.parametrize("gap", ["\n\n", "\n", " "])
def test_passages_add_up_to_the_text(tmp_path, gap):
    words = random.Random(0)
    text = gap.join(f"é {words.random()} and {words.random()}" for _ in range(30_000))
    assert len(text) > LONGEST
    for passages in read(tmp_path, "a.txt", text), read(tmp_path, "a.parquet", parquet(text=[text])):
        assert "".join(passages) == text
        assert len(passages) > 100 and max(map(len, passages)) < 9 * PASSAGE


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.jsonl", LINES + '{"text": "cut', "line 3 is not JSON"),
        ("a.jsonl", LINES + '{"body": "x"}', "line 3: no column 'text'"),
        ("a.jsonl", '{"text": ["x"]}', "line 1: 'text' holds"),
        ("a.jsonl.gz", gzip.compress(LINES.encode())[:-20], "not a whole gzip file"),
        ("a.parquet", parquet(text=TEXTS)[:-20], "not a whole Parquet file"),
        ("a.parquet", parquet(body=TEXTS), "Choose from: body"),
        ("a.parquet", parquet(text=[1]), "not text"),
        ("a.txt", PROSE.encode() + "café".encode("cp1252"), "line 5 is not in the encoding"),
        ("a.txt", parquet(text=TEXTS), "not text in UTF-8"),
        ("a.txt", ("Жил-был старик со своею старухой у синего моря.\n" * 20).encode("cp1251"), "Save it as UTF-8"),
        ("a.txt", ("日本語のテキストです。これは試験です。" * 30).encode("shift_jis"), "Save it as UTF-8"),
    ],
    ids=range(11),
)
def test_bad_files_are_named_with_the_cause(tmp_path, name, data, message):
    with pytest.raises(UserError, match=f"{name}: .*{message}"):
        read(tmp_path, name, data)


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl"])
def test_a_large_file_is_never_held_whole(tmp_path, name):
    (tmp_path / name).write_text((json.dumps({"text": "word " * 1000}) + "\n") * 10_000)
    tracemalloc.start()
    length = sum(map(len, Documents([tmp_path / name], "text")))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert length >= 50e6 and peak < length / 2
