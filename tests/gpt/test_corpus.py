"""From files to tokens: the split, the tokenizer and the cache."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hillstep.errors import UserError
from hillstep.tasks.gpt.corpus import CorpusSettings, Source, paths
from hillstep.tasks.gpt.corpus.splits import Index, divide

Tokenizer = pytest.importorskip("tokenizers").Tokenizer

OWN = {"train_file": "train.jsonl", "validation_file": "validation.jsonl", "test_file": "test.jsonl"}
WORDS = ["the", "fox", "café", "ran", "over", "🦊", "hills", "森", "and", "slept", "<|bos|>", "12", "there."]


def stories(count, seed=0):
    words = random.Random(seed)
    return [" ".join(words.choices(WORDS, k=50)) for _ in range(count)]


def save(path, texts):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))


def source(root, **changes):
    return Source(CorpusSettings(**{"vocab_size": 300} | changes), root)


def read(corpus, split):
    ids = split.array()
    assert ids[0] == corpus.bos
    documents = np.split(ids, np.flatnonzero(ids == corpus.bos)[1:])
    return Tokenizer.from_file(str(corpus.tokenizer)).decode_batch([document[1:].tolist() for document in documents])


def read_all(text):
    corpus = text.prepare()
    return [read(corpus, split) for split in (corpus.train, corpus.validation, text.test())]


def entries(root):
    return [path.name for path in root.glob("runs/.cache/corpus/tokens/*") if path.name != ".lock"]


def in_child(root, before=""):
    code = f"""
import pathlib, sys
from hillstep.errors import UserError
from hillstep.tasks.gpt.corpus import CorpusSettings, Source
{before}
try:
    Source(CorpusSettings(file="all.jsonl", vocab_size=300), pathlib.Path.cwd()).prepare()
except UserError as error:
    print(error)
print("loaded:", *sorted({{"numpy", "pyarrow", "tokenizers", "huggingface_hub"}} & set(sys.modules)))
"""
    return subprocess.Popen([sys.executable, "-c", code], cwd=root, stdout=-1, stderr=-1, text=True)


@pytest.fixture
def root(tmp_path):
    save(tmp_path / "all.jsonl", stories(200))
    return tmp_path


def test_every_document_comes_back_once_with_its_true_length(root):
    text = source(root, file="all.jsonl")
    corpus, splits = text.prepare(), read_all(text)
    assert sorted(document for split in splits for document in split) == sorted(stories(200))
    for split, documents in zip((corpus.train, corpus.validation, text.test()), splits, strict=True):
        assert (split.documents, split.bytes) == (len(documents), len("".join(documents).encode()))
    assert 8 <= corpus.validation.documents <= 11


def test_copies_stay_on_one_side_and_are_scored_once(tmp_path):
    save(tmp_path / "all.jsonl", stories(200) * 2 + [f" {text}\r\n" for text in stories(200)])
    train, validation, test = read_all(source(tmp_path, file="all.jsonl"))
    assert len(train) + 3 * len(validation + test) == 600
    assert len({text.strip() for text in train}) + len(validation + test) == 200


def test_order_and_files_do_not_change_the_split(root):
    for number in range(4):
        save(root / "parts" / f"{number}.jsonl", stories(200)[::-1][number::4])
    one, many = source(root, file="all.jsonl"), source(root, file="parts/*.jsonl")
    assert [sorted(split) for split in read_all(one)] == [sorted(split) for split in read_all(many)]
    assert one.test_fingerprint() == many.test_fingerprint()
    assert one.prepare().tokenizer.read_bytes() == many.prepare().tokenizer.read_bytes()


def test_held_out_splits_are_capped_and_never_swap_documents(root):
    _, validation, test = read_all(source(root, file="all.jsonl", held_out_share=0.25))
    _, less_validation, less_test = read_all(source(root, file="all.jsonl", held_out_mb=0.001))
    assert 500 < len("".join(less_validation).encode()) <= 1000
    assert set(less_validation) < set(validation) and set(less_test) < set(test)


def test_one_long_file_that_repeats_itself_is_split_without_a_leak(tmp_path):
    book = "".join(f"{paragraph}\n\n" for paragraph in stories(1500))
    (tmp_path / "book.txt").write_text(f"A preface.\n{book}Once more.\n{book}", encoding="utf-8")
    train, validation, test = (
        {line for text in split for line in text.split("\n") if line}
        for split in read_all(source(tmp_path, file="book.txt"))
    )
    assert len(validation) > 20 and len(test) > 20
    assert not train & (validation | test)


def test_many_text_files_are_split_by_file(tmp_path):
    books = ["\n".join(stories(100, seed)) for seed in range(20)]
    (tmp_path / "books").mkdir()
    for number, book in enumerate(books):
        (tmp_path / "books" / f"{number}.txt").write_text(book, encoding="utf-8")
    (tmp_path / "books" / "cover.png").write_bytes(b"\x89PNG\0\0" + random.Random(0).randbytes(999))
    text = source(tmp_path, file="books")
    assert sorted(book for split in read_all(text) for book in split) == sorted(books)
    assert any("cover.png" in warning for warning in text.prepare().prepared.warnings)
    assert text.private() == [tmp_path / "books"]


def test_links_are_followed_once_and_their_targets_are_private(root):
    save(root / "more" / "b.jsonl", stories(10, 1))
    (root / "data").mkdir()
    (root / "data" / "a.jsonl").symlink_to((root / "all.jsonl").rename(root / "blob"))
    (root / "data" / "more").symlink_to(root / "more")
    (root / "data" / "loop").symlink_to(root / "data")
    text = source(root, file="data")
    assert sorted(document for split in read_all(text) for document in split) == sorted(stories(200) + stories(10, 1))
    assert text.private() == [root / "data", root / "blob", root / "more" / "b.jsonl"]


def test_a_long_document_does_not_leave_a_held_out_split_nearly_empty():
    index = Index(np.arange(30, dtype="u8"), np.array([10, 9000, *[1000] * 28], "u4"))
    train, validation, test = divide(index, 0.1, 4e6)
    assert (index.size(validation), index.size(test), index.size(train)) == (9010, 3000, 25000)


def test_the_tokenizer_is_lossless_and_no_text_becomes_bos(root):
    corpus = source(root, file="all.jsonl").prepare()
    tokenizer = Tokenizer.from_file(str(corpus.tokenizer))

    @settings(derandomize=True, deadline=None, database=None)
    @given(st.lists(st.text() | st.sampled_from(["<|bos|>", "\r\n", " " * 99, "e\u0301", "\0", "a" * 99])).map("".join))
    def check(text):
        ids = tokenizer.encode(text).ids
        assert corpus.bos not in ids and tokenizer.decode(ids) == text

    check()


def test_the_tokenizer_learns_from_the_training_split_alone(tmp_path):
    save(tmp_path / "train.jsonl", stories(100))
    save(tmp_path / "validation.jsonl", ["zqzq " * 5000])
    corpus = source(tmp_path, **OWN, vocab_size=8192).prepare()
    vocabulary = Tokenizer.from_file(str(corpus.tokenizer)).get_vocab()
    assert "fox" in vocabulary and "zq" not in vocabulary
    assert corpus.vocab_size == len(vocabulary) < 8192


def test_overlap_between_own_splits_is_named_and_left_out(tmp_path, capsys):
    texts = stories(120)
    save(tmp_path / "train.jsonl", texts[:100])
    save(tmp_path / "validation.jsonl", texts[97:110])
    save(tmp_path / "test.jsonl", texts[:1] + texts[109:])
    text = source(tmp_path, **OWN)
    assert read_all(text) == [texts[:97], texts[97:110], texts[110:]]
    warnings = " ".join(text.prepare().prepared.warnings)
    assert "3 documents of train.jsonl that validation.jsonl has too" in warnings and texts[97][:20] in warnings
    assert text.test().left_out == 2
    assert "2 documents of test.jsonl" in capsys.readouterr().err


def test_a_long_validation_file_is_sampled_and_none_of_it_is_trained_on(tmp_path):
    save(tmp_path / "train.jsonl", stories(200))
    save(tmp_path / "validation.jsonl", stories(100))
    corpus = source(tmp_path, **OWN, held_out_mb=0.002).prepare()
    assert corpus.validation.bytes <= 2000 and corpus.train.documents == 100
    assert any("a fixed sample" in warning for warning in corpus.prepared.warnings)


def test_the_test_split_is_not_needed_or_read_before_the_test(tmp_path):
    save(tmp_path / "data" / "a.jsonl", stories(100))
    save(tmp_path / "data" / "v.jsonl", stories(10, 1))
    text = source(tmp_path, train_file="data", validation_file="data/v.jsonl", test_file="data/t.jsonl")
    inputs = text.inputs()
    assert list(inputs) == ["data/a.jsonl", "data/v.jsonl"] and text.test_fingerprint() is None
    (tmp_path / "data" / "t.jsonl").write_text("not JSON")
    assert text.prepare().train.documents == 100 and text.inputs() == inputs
    fingerprint = text.test_fingerprint()
    (tmp_path / "data" / "t.jsonl").unlink()
    with pytest.raises(UserError, match="test_file: no file matches"):
        text.test()
    save(tmp_path / "data" / "t.jsonl", stories(7, 2))
    assert text.test().documents == 7 and text.test_fingerprint() not in (None, fingerprint)


def test_inputs_see_an_edit_that_keeps_size_and_date_but_not_a_touch(root, monkeypatch):
    later = time.time() + 60
    monkeypatch.setattr(paths.time, "time", lambda: later)  # so that the digests are remembered
    text, path = source(root, file="all.jsonl"), root / "all.jsonl"
    before = text.inputs()
    path.touch()
    stat = path.stat()
    assert text.inputs() == before and (root / "runs/.cache/corpus/digests.json").exists()
    while path.stat().st_ctime_ns == stat.st_ctime_ns:
        path.write_text(path.read_text().replace("fox", "cat"))
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert text.inputs()["all.jsonl"] != before["all.jsonl"]


def test_a_cached_corpus_loads_no_library_and_two_commands_share_the_work(root):
    logs = [child.communicate()[1] for child in [in_child(root), in_child(root)]]
    assert "".join(logs).count("Training the tokenizer") == 1 and "\r" not in "".join(logs)
    assert in_child(root).communicate() == ("loaded:\n", "")


def test_tokens_that_were_cut_short_are_made_again(root):
    path = source(root, file="all.jsonl").prepare().validation.path
    whole = path.read_bytes()
    path.write_bytes(whole[:100])
    assert source(root, file="all.jsonl").prepare().validation.path.read_bytes() == whole


def test_a_killed_command_leaves_nothing_that_is_read_or_kept(root):
    child = in_child(root, "import os; os.fsync = lambda _: os.kill(os.getpid(), 9)")
    child.communicate()
    assert child.returncode == -signal.SIGKILL and entries(root)[0].startswith(".draft")
    corpus = source(root, file="all.jsonl").prepare()
    assert entries(root) == [corpus.tokenizer.parent.name]


def test_a_full_disk_is_explained_and_leaves_nothing(root):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"
    assert "Free some space" in in_child(root, limit).communicate()[0]
    assert entries(root) == []


def test_a_missing_extra_is_explained(root):
    assert "uv sync --extra gpt" in in_child(root, "sys.modules['tokenizers'] = None").communicate()[0]
    assert entries(root) == []


def test_text_that_changes_while_it_is_read_is_refused(root, monkeypatch):
    from hillstep.tasks.gpt.corpus import build

    monkeypatch.setattr(build, "divide", lambda *args: save(root / "all.jsonl", stories(199)[::-1]) or divide(*args))
    with pytest.raises(UserError, match="changed while"):
        source(root, file="all.jsonl").prepare()
    assert entries(root) == []


@pytest.mark.parametrize(
    ("texts", "changes", "message"),
    [
        ([], {}, "corpus is empty"),
        (["", " \n"], {}, "corpus is empty"),
        (stories(2) * 50, {}, "too small to split"),
        (stories(5), {}, "too small: its training split"),
        (stories(99), {"text_column": "texts"}, "Did you mean 'text'"),
        ([], {"file": "al.jsonl"}, "Did you mean 'all.jsonl'"),
        ([], {"dataset": "climbmix"}, "each name a corpus"),
        ([], {"file": None, "train_file": "all.jsonl"}, "validation_file is not"),
        ([], {"file": None, "train_file": "all.jsonl", "validation_file": "./all.jsonl"}, "another split has too"),
        ([], {"vocab_size": 100}, "vocab_size is 100"),
        ([], {"held_out_share": 10}, "at most 0.25"),
    ],
)
def test_bad_input_is_explained_and_leaves_nothing(tmp_path, texts, changes, message):
    save(tmp_path / "all.jsonl", texts)
    with pytest.raises(UserError, match=message):
        source(tmp_path, **{"file": "all.jsonl"} | changes).prepare()
    assert entries(tmp_path) == []


def test_the_demo_is_the_standard_library_without_other_packages(tmp_path):
    found, demo = paths.standard_library(), source(tmp_path)
    assert Path(json.__file__) in found and not any("site-packages" in path.parts for path in found)
    assert 5e6 < sum(path.stat().st_size for path in found) < 25e6
    assert (demo.demo, demo.name, demo.private(), len(demo.inputs())) == (True, "stdlib", [], 1)


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({"file": "data/my tales.jsonl.gz"}, "my-tales"),
        ({"file": "books/**/*.txt"}, "books"),
        ({"file": "."}, "corpus"),
        ({"train_file": "novels/train.parquet"}, "novels"),
        ({"dataset": "owner/tales"}, "tales"),
    ],
)
def test_names(tmp_path, changes, name):
    assert source(tmp_path, **changes).name == name
