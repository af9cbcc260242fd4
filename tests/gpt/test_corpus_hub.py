"""Downloads, by the real client in its own process, from a stand-in for the Hub on the loopback interface."""

import hashlib
import json
import os
import random
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytest.importorskip("huggingface_hub")
pytest.importorskip("tokenizers")

CLIENT = """
import json, sys
from pathlib import Path
from huggingface_hub import constants
from hillstep.errors import UserError
from hillstep.tasks.gpt.corpus import CorpusSettings, Source

constants.DOWNLOAD_CHUNK_SIZE = 1000  # so that small files arrive in pieces, as large ones do
source = Source(CorpusSettings(vocab_size=300, **json.loads(sys.argv[1])), Path.cwd())
try:
    corpus = source.prepare()
    documents = corpus.train.documents + corpus.validation.documents + source.test().documents
    print(json.dumps({"documents": documents, "inputs": source.inputs(), "about": corpus.prepared.facts["Corpus"]}))
except UserError as error:
    print(json.dumps({"error": str(error)}))
"""


def stories(seed):
    words = random.Random(seed)
    return [" ".join(f"w{words.randrange(10**6)}" for _ in range(60)) for _ in range(50)]


def parquet(seed):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"text": stories(seed)}), sink)
    return sink.getvalue().to_pybytes()


def entry(name, data):
    blob = hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
    if not name.endswith(".parquet"):
        return {"rfilename": name, "size": len(data), "blobId": blob}
    lfs = {"sha256": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 130}
    return {"rfilename": name, "size": len(data), "blobId": "0" * 40, "lfs": lfs}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        if path.startswith(f"/api/datasets/{hub.repository}"):
            commit = path.partition("/revision/")[2] or list(hub.commits)[-1]
            if commit not in hub.commits:
                return self.reply(404, b"{}", {"X-Error-Code": "RevisionNotFound"})
            siblings = [entry(*file) for file in hub.commits[commit].items()]
            return self.reply(200, json.dumps({"id": hub.repository, "sha": commit, "siblings": siblings}).encode())
        if not path.startswith(f"/datasets/{hub.repository}/resolve/"):
            return self.reply(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        commit, name = path.partition("/resolve/")[2].split("/", 1)
        data = hub.commits[commit][name]
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        hub.requests.append((name, start))
        fault = hub.faults.pop(0) if hub.faults else None
        if fault == "down":
            return self.reply(503, b"")
        if fault == "gated":
            return self.reply(403, b"", {"X-Error-Code": "GatedRepo"})
        if fault == "corrupt":
            data = data[:100] + bytes([data[100] ^ 1]) + data[101:]
        if start and fault != "no ranges":
            return self.reply(206, data[start:], {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"})
        return self.reply(200, data, upto=9000 if fault == "cut" else None)

    def reply(self, status, body, headers=None, upto=None):
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(body[:upto])

    def log_message(self, *_):
        pass


class Hub(ThreadingHTTPServer):
    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), Handler)
        self.root, self.repository, self.commits, self.requests, self.faults = root, "owner/tales", {}, [], []

    def commit(self, content):
        name = f"{len(self.commits) + 1:040x}"
        self.commits[name] = {"README.md": b"# Tales", **content}
        return name

    def prepare(self, **settings):
        env = {key: value for key, value in os.environ.items() if not key.upper().startswith(("HF_", "HUGGING"))}
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}", "HF_HOME": str(self.root / "home")}
        env |= {"HF_HUB_DISABLE_TELEMETRY": "1", "no_proxy": "*", "NO_PROXY": "*"}
        command = [sys.executable, "-c", CLIENT, json.dumps({"dataset": self.repository} | settings)]
        done = subprocess.run(command, cwd=self.root, env=env, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def stop(self):
        self.shutdown()
        self.server_close()

    def cached(self, pattern):
        return list(self.root.glob(f"runs/.cache/corpus/{pattern}"))


@pytest.fixture
def hub(tmp_path):
    server = Hub(tmp_path)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.stop()


def test_only_the_first_training_shards_are_downloaded(hub):
    names = [f"data/{name}.parquet" for name in ("test-0", "train-2", "train-1", "train-0")]
    hub.commit({name: parquet(name) for name in names} | {"train.txt": b"the same again"})
    result = hub.prepare(max_shards=2)
    assert hub.requests == [("data/train-0.parquet", 0), ("data/train-1.parquet", 0)]
    assert result["documents"] == 100
    assert "2 of 3 files" in result["about"]


def test_the_revision_is_pinned_and_then_needs_no_network(hub):
    first = hub.commit({"a.parquet": parquet(1), "b.parquet": parquet(2)})
    hub.prepare(max_shards=1)
    second = hub.commit({"a.parquet": parquet(3)})
    pinned = hub.prepare()
    assert first in pinned["about"] and pinned["documents"] == 100
    assert hub.requests == [("a.parquet", 0), ("b.parquet", 0)]
    assert hub.prepare(revision=second)["inputs"] != pinned["inputs"]
    hub.stop()
    assert hub.prepare(held_out_share=0.1) == pinned


def test_a_dropped_connection_resumes_at_once(hub):
    hub.commit({"a.parquet": parquet(1)})
    hub.faults = ["cut"]
    assert hub.prepare()["documents"] == 50
    assert hub.requests == [("a.parquet", 0), ("a.parquet", 9000)]


@pytest.mark.parametrize("then", [None, "no ranges"])
def test_a_failed_download_resumes_in_the_next_command(hub, then):
    hub.commit({"a.parquet": parquet(1)})
    hub.faults = ["cut", "down", then]
    assert "Could not download owner/tales" in hub.prepare()["error"]
    assert not hub.cached("tokens/[!.]*") + hub.cached("tokens/.draft*") + hub.cached("downloads/*.parquet")
    hub.requests.clear()
    assert hub.prepare()["documents"] == 50
    assert hub.requests == [("a.parquet", 9000)]


@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl"])
def test_a_corrupt_download_is_deleted(hub, name):
    lines = "\n".join(json.dumps({"text": text}) for text in stories(1)).encode()
    hub.commit({name: lines if name == "a.jsonl" else parquet(1)})
    hub.faults = ["corrupt"]
    assert "arrived damaged" in hub.prepare()["error"]
    assert not hub.cached(f"downloads/*{name}*")
    assert hub.prepare()["documents"] == 50


@pytest.mark.parametrize(
    ("preset", "repository", "name"),
    [
        ("climbmix", "karpathy/climbmix-400b-shuffle", "shard_00000.parquet"),
        ("TinyStories", "karpathy/tinystories-gpt4-clean", "tinystories_gpt4_clean.parquet"),
        ("folk-tales", "merve/folk-mythology-tales", "merged_clean.txt"),
    ],
)
def test_presets(hub, preset, repository, name):
    hub.repository = repository
    text = "\n\n".join(stories(1) + stories(2)).encode()
    hub.commit({name: text if name.endswith(".txt") else parquet(1), "other.parquet": b""})
    assert hub.prepare(dataset=preset)["documents"] >= 3
    assert hub.requests == [(name, 0)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dataset": "tinystorys"}, "Did you mean 'tinystories'"),
        ({"dataset": "owner/other"}, "no data set owner/other"),
        ({"dataset": "my/own/text.txt"}, "goes in corpus.file"),
        ({"revision": "v9"}, "no such revision"),
        ({}, "2 folders (clean, raw)"),
        ({"dataset_files": "*.txt"}, "no file like *.txt"),
        ({"dataset_files": "raw/*"}, "is gated"),
    ],
)
def test_mistakes_are_explained(hub, settings, message):
    hub.commit({"raw/train.parquet": parquet(1), "clean/train.parquet": parquet(1)})
    hub.faults = ["gated"]
    assert message in hub.prepare(**settings)["error"]


def test_a_hub_that_cannot_be_reached(hub):
    hub.stop()
    assert "Check the connection" in hub.prepare()["error"]
    assert not hub.cached("*")
