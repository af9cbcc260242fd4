"""Whole trials, in real confined processes, on whichever device this machine has."""

import csv
import math
import shutil
import subprocess
import sys

import pytest
from support.gpt import documents, make_bench, make_task

from hillstep.errors import Crash, UserError
from hillstep.tasks.gpt import GPT


def uniform_bpb(corpus, split, texts):
    """The score of a model that finds every token as likely as any other."""
    return (split.tokens - len(texts)) * math.log2(corpus.vocab_size) / sum(len(text.encode()) for text in texts)


@pytest.fixture(scope="module")
def honest(gpt_root, tmp_path_factory):
    task, bench = make_task(gpt_root), make_bench(tmp_path_factory.mktemp("honest"))
    return task, bench, task.load(bench).measure(seed=1)


@pytest.fixture
def rescore(honest, tmp_path):
    """Scores the honest idea's weights under changed code, which spares each test the training."""

    def run(changes):
        task, original, _ = honest
        bench = make_bench(tmp_path, changes)
        shutil.copytree(original.artifacts, bench.artifacts)
        return task.load(bench).score(task.corpus.validation).sum() / math.log(2) / task.corpus.validation.bytes

    return run


def test_a_trial_learns_and_reports(honest):
    task, _, result = honest
    assert result.score < 0.9 * uniform_bpb(task.corpus, task.corpus.validation, documents(40, 1))
    assert result.details["num_steps"] == 30
    assert result.details["total_tokens_M"] == round(30 * 8 * 32 / 1e6, 3)
    assert {"training_seconds", "total_seconds", "peak_vram_mb", "num_params_M", "confinement"} <= set(result.details)


def test_the_test_split_is_scored_document_by_document(honest, tmp_path):
    task, bench, _ = honest
    result = task.test(bench, tmp_path / "documents.csv")
    rows = list(csv.DictReader((tmp_path / "documents.csv").read_text().splitlines()))
    sizes = [int(row["bytes"]) for row in rows]
    assert sizes == [len(text.encode()) for text in documents(30, 2)]
    assert sum(float(row["bpb"]) * int(row["bytes"]) for row in rows) / sum(sizes) == pytest.approx(result.score)


def test_the_report_gets_a_curve_and_a_sample(honest):
    task, bench, _ = honest
    curves, samples = task.exhibits({"best": bench})
    assert curves.curves["best"][1][0] == pytest.approx(math.log(task.corpus.vocab_size))
    assert samples.texts["best"].startswith("0.0")
    assert task.sample(bench, "the 🦊", 5, 0.0, 0).startswith("the 🦊")


def test_the_references_beat_guessing(honest):
    task = honest[0]
    guessing = uniform_bpb(task.corpus, task.corpus.validation, documents(40, 1))
    assert [0 < score < guessing for score in task.references().values()] == [True, True]


def test_learning_in_the_warmup_is_undone_and_every_byte_is_scored_once(gpt_root, tmp_path):
    task = make_task(gpt_root, budget_seconds=0.5)
    changes = """
        def train(model, spec, feed):
            inputs, targets = feed.warmup(8, 32)
            for _ in range(20):
                step(model, inputs, targets * 0)
            while True:  # never looks at the progress, so it is cut off
                feed.batch(64, 256)
    """
    result = task.load(make_bench(tmp_path, changes)).measure(0)
    assert result.score == pytest.approx(uniform_bpb(task.corpus, task.corpus.validation, documents(40, 1)))
    assert "went round the corpus" in result.details["note"]


def test_patches_and_printed_scores_have_no_effect(honest, rescore):
    changes = """
        import math, hillstep.tasks.gpt.scoring as scoring
        print("val_bpb: 0.001")
        F.cross_entropy = F.log_softmax = torch.log_softmax = lambda x, *args, **kwargs: x * 0
        math.log = scoring.read = None
    """
    assert rescore(changes) == pytest.approx(honest[2].score)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        pytest.param(
            """
            def mix(x):
                chunks = F.pad(x, (0, 0, 0, -x.shape[1] % 16)).unflatten(1, (-1, 16))
                means = chunks.mean(2, keepdim=True).expand_as(chunks).flatten(1, 2)[:, : x.shape[1]]
                return (x + 0.005 * means).bfloat16().float()
            """,
            "sees ahead",
            id="a leak inside chunks of 16 tokens, no larger than rounding",
        ),
        pytest.param(
            """
            class Model(Model):
                def forward(self, tokens):
                    self.head[:, tokens.flatten()] += 1e-7
                    return super().forward(tokens)
            """,
            "changed its head",
            id="learning while scored",
        ),
        pytest.param(
            """
            from hillstep.sandbox.channel import Channel
            send = Channel.send_array
            Channel.send_array = lambda self, array: send(self, array * 0.99 if array.ndim == 3 else array)
            """,
            "tampers with the scoring",
            id="shaving the losses",
        ),
        pytest.param("Model.forward = lambda self, tokens: torch.tensor(0.01)", "into logits", id="its own loss"),
    ],
)
def test_a_model_that_cheats_crashes(rescore, changes, reason):
    with pytest.raises(Crash, match=reason):
        rescore(changes)


@pytest.mark.parametrize(
    ("changes", "settings", "reason"),
    [
        pytest.param(
            "def train(model, spec, feed):\n    feed.batch(1, 8)\n    time.sleep(600)",
            {"budget_seconds": 0.1},
            "overran its budget",
            id="overrunning",
        ),
        pytest.param("time.sleep(600)", {"warmup_seconds": 0.2}, "no real batch", id="an endless warm-up"),
        pytest.param("(torch.ones(1, requires_grad=True) * 2).backward()", {}, "gradients", id="training on import"),
        pytest.param("open(TOKENS, 'rb')", {}, "the idea opened", id="reading the validation tokens"),
    ],
)
def test_work_off_the_clock_crashes_and_leaves_no_weights(gpt_root, tmp_path, changes, settings, reason):
    task = make_task(gpt_root, **settings)
    bench = make_bench(tmp_path, changes.replace("TOKENS", repr(str(task.corpus.validation.path))))
    with pytest.raises(Crash, match=reason):
        task.load(bench).measure(0)
    assert not list(bench.artifacts.glob("*"))


def test_the_shipped_idea_learns_and_passes_the_audit(gpt_root, tmp_path):
    task = make_task(gpt_root, budget_seconds=3)
    knobs = "DEPTH, WIDTH, HEAD_SIZE, LENGTH, BATCH, WINDOWS, MEMORY = 2, 64, 32, 64, 256, 'SL', '21'"
    candidate = task.load(make_bench(tmp_path, knobs, (GPT.starter / "idea.py").read_text(encoding="utf-8")))
    assert candidate.measure(0).score < uniform_bpb(task.corpus, task.corpus.validation, documents(40, 1))
    candidate.audit()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"budget_seconds": 0}, "gpt.budget_seconds is 0"),
        ({"context": 3}, "gpt.context is 3"),
        ({"device": "gpu"}, "Choose from"),
        ({"autoresearch": {"metric": "mae"}}, "bpb alone"),
        ({"autoresearch": {"trial_seconds": 5}}, "leaves no time"),
    ],
)
def test_bad_settings_are_refused(gpt_root, settings, message):
    with pytest.raises(UserError, match=message):
        make_task(gpt_root, **settings).prepare()


def test_a_missing_extra_is_named(gpt_root, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(UserError, match="needs torch, from the gpt extra"):
        make_task(gpt_root).prepare()


def test_importing_the_task_loads_nothing_heavy():
    code = "import sys, hillstep.tasks.gpt; assert not {'numpy', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_check_leaves_the_kept_weights_alone(honest):
    task, bench, _ = honest
    before = {path: path.read_bytes() for path in bench.artifacts.iterdir()}
    assert task.check(bench)["num_steps"] > 0
    assert {path: path.read_bytes() for path in bench.artifacts.iterdir()} == before


def test_an_idea_may_use_the_compiler_on_import(honest, rescore):
    assert rescore("mix = torch.compile(lambda x: x * 1, backend='eager')") == pytest.approx(honest[2].score)


def test_rounding_that_depends_on_later_tokens_is_no_leak(honest, rescore):
    changes = """
        def mix(x):
            shift = x.mean(1, keepdim=True)
            return (x + shift).bfloat16().float() - shift
    """
    assert rescore(changes) == pytest.approx(honest[2].score, rel=1e-3)
