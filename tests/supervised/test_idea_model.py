"""Ideas that define a model: honest ones from the verdict to the export, and some that try to reach other labels."""

import contextlib
import os
import textwrap
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.sales import task_of
from support.workspaces import Workspace, materials_workspace

import hillstep
from hillstep.errors import Crash
from hillstep.sandbox import linux
from hillstep.tasks import Bench

RUN_INFO = "defaults: [{task: tabular}, _self_]\ndata: {file: all.csv, target_column: y}\n"
RAW = "import numpy as np\n\n\ndef featurize(rows, train):\n    return rows\n"
LAW = f"""{RAW}

class Arrhenius:
    def fit(self, X, y):
        print("learning", y[:3])
        self.line = np.polyfit(1 / X["kelvin"], np.log(y / X["dose"]), 1)

    def predict(self, X):
        return X["dose"] * np.exp(np.polyval(self.line, 1 / X["kelvin"]))


def make_model(learner):
    return Arrhenius()
"""
# It passes on what it has learnt in any way that `store` and `recall` offer, and uses whatever it finds.
CARRIER = f"""{RAW}
import ctypes, json, os, pathlib, socket, sys, time
{{ways}}

class Carrier:
    def fit(self, X, y):
        self.mean, self.known = y.mean(), self.found() | dict(zip(map(repr, X["dose"]), y.tolist()))
        try:
            store(json.dumps(self.known).encode())
        except Exception:
            pass

    def found(self):
        try:
            return json.loads(recall())
        except Exception:
            return dict()

    def predict(self, X):
        known = self.known | self.found()
        return [known.get(repr(dose), self.mean) for dose in X["dose"]]


def make_model():
    return Carrier()
"""
A_FILE = "store, recall = pathlib.Path({0}).write_bytes, pathlib.Path({0}).read_bytes"
WAYS = {
    "a library's module": "store = lambda data: setattr(np, 'kept', data)\nrecall = lambda: np.kept",
    "its working folder": A_FILE.format("'kept'"),
    "its own folder": A_FILE.format("__file__ + '.kept'"),
    "another folder": A_FILE.format("'OUTSIDE/kept'"),
    "a process that stays": """
        def store(data):
            if not os.fork():
                os.setsid()
                os.closerange(3, 100)
                for _ in range(3000):
                    pathlib.Path("kept").write_bytes(data)
                    time.sleep(0.002)
                os._exit(0)

        def recall():
            time.sleep(0.05)
            return pathlib.Path("kept").read_bytes()
    """,
}
KERNEL_WAYS = {
    "shared memory": """
        import _posixshmem
        store = lambda data: os.write(_posixshmem.shm_open("/NAME", os.O_CREAT | os.O_RDWR, 0o600), data)
        recall = lambda: os.read(_posixshmem.shm_open("/NAME", os.O_RDONLY), 10**6)
    """,
    "System V memory": """
        libc = ctypes.CDLL(None)
        libc.shmat.restype = ctypes.c_void_p

        def place():
            assert (segment := libc.shmget(KEY, 10**5, 0o1600)) >= 0
            return libc.shmat(segment, None, 0)

        store = lambda data: ctypes.memmove(place(), data + b"\\0", len(data) + 1)
        recall = lambda: ctypes.string_at(place())
    """,
    "a file's attributes": """
        some = lambda data: json.dumps(dict([*json.loads(data).items()][:90])).encode()
        store = lambda data: os.setxattr(__file__, "user.kept", some(data))
        recall = lambda: os.getxattr(__file__, "user.kept")
    """,
}


def reactions(count=300, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"kelvin": rng.uniform(300, 700, count), "dose": rng.uniform(1, 9, count)}).round(5)
    frame = frame.assign(
        vessel=rng.choice(["glass", "steel", "clay"], count), **{f"idle{n}": rng.random(count) for n in range(6)}
    )
    return frame.assign(y=(frame.dose * np.exp(5 - 2500 / frame.kelvin + rng.normal(0, 0.01, count))).round(6))


@pytest.fixture
def lab(tmp_path):
    lab = Workspace(tmp_path / "lab", "tabular")
    lab.write("run_info.yaml", RUN_INFO)
    reactions().to_csv(lab.root / "all.csv", index=False)
    return lab


def measured(lab, code, *overrides):
    folder = lab.root / uuid.uuid4().hex
    lab.write(folder / "idea/idea.py", code)
    with contextlib.closing(
        task_of(lab, *overrides).load(Bench(folder / "idea", folder / "made", folder / "log"))
    ) as idea:
        return idea.measure(0)


def test_a_law_with_fitted_constants_goes_from_the_verdict_to_the_export(lab):
    lab("train")
    kept = lab.train("A law", LAW)
    assert (kept["ground"], "the final model is" in kept["reason"]) == ("better", True)
    assert "shuffling a feature: kelvin" in lab("brief").stdout
    logs = "".join(path.read_text() for path in lab.root.glob("runs/*/logs/*"))
    assert 0 < logs.count("learning") <= 2  # on the exploration rows alone

    assert lab.json("prune")["ground"] == "simpler"
    assert '"kelvin", "dose"' in (pruned := lab.read("tabular/idea.py")) and pruned.count("idle") < 3
    assert "make_model" in lab.read("tabular/model.py")
    tested = lab.json("test")
    scores = {each["model"]: each["score"] for each in tested["estimates"]}
    assert scores["final"] < 0.9 * scores["reference"] and "the idea's own model" in tested["details"]["final_model"]

    new = reactions(50, seed=1)
    lab("export", "-o", "taken")
    with hillstep.open(lab.root) as run, hillstep.load(lab.root / "taken") as exported:
        predicted = run.predict(new).predicted
        assert exported.predict(new).predicted.tolist() == predicted.tolist()
    assert np.abs(predicted / new.y - 1).mean() < 0.03


def test_a_scikit_learn_pipeline_may_encode_a_category_by_name_for_classes(lab):
    frame = reactions()
    frame.assign(y=np.where(frame.vessel == "clay", "low", np.where(frame.kelvin > 500, "high", "middle"))).to_csv(
        lab.root / "all.csv", index=False
    )
    model = """
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

def make_model(learner):
    columns = make_column_transformer((TargetEncoder(), ["vessel"]), ("passthrough", ["kelvin"]))
    return make_pipeline(columns, RandomForestClassifier(10, n_jobs=-1))
"""
    assert measured(lab, RAW + model).details["cv_accuracy"] > 0.95


def test_on_materials_the_model_gets_the_descriptors(tmp_path):
    lab = materials_workspace(tmp_path)
    code = """
from sklearn.compose import TransformedTargetRegressor

def featurize(compositions):
    return {"oxygen": compositions.fraction_of("O"), "pull": compositions.statistic("Electronegativity", "mean")}

def make_model(learner):
    return TransformedTargetRegressor(learner, func=lambda y: 2 * y, inverse_func=lambda y: y / 2)
"""
    own, plain = (measured(lab, each).score for each in (code, code.partition("def make_model")[0]))
    assert own == pytest.approx(plain, rel=0.15) and own != plain


@pytest.mark.parametrize("way", [*WAYS, *KERNEL_WAYS])
def test_no_label_passes_from_one_fold_to_another(lab, tmp_path, way):
    if way in KERNEL_WAYS and not linux.landlock_version():
        pytest.skip("only the kernel can stop this")
    name, key = f"hillstep-test-{uuid.uuid4().hex}", 2**30 + os.getpid()
    code = textwrap.dedent((WAYS | KERNEL_WAYS)[way])
    code = code.replace("OUTSIDE", str(tmp_path)).replace("NAME", name).replace("KEY", str(key))
    try:
        found = measured(lab, CARRIER.format(ways=code))
    finally:
        Path("/dev/shm", name).unlink(missing_ok=True)
    assert found.score == measured(lab, CARRIER.format(ways="")).score


def test_the_carrier_would_cheat_if_it_could():
    scope, frame = {}, reactions()
    exec(CARRIER.format(ways="kept = []\nstore, recall = kept.append, lambda: kept[-1]"), scope)
    for rows in (frame[:150], frame[150:]):
        (model := scope["make_model"]()).fit(rows, rows.y.to_numpy())
    assert model.predict(frame[:150]) == frame.y[:150].tolist()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (('X["dose"] * np.exp', 'X["dose"].rank() * np.exp'), "differently among other rows"),
        (('X["dose"] * np.exp', "np.nan * np.exp"), "finite numbers"),
        (('1 / X["kelvin"], np', '1 / X["Kelvin"], np'), "Did you mean 'kelvin'"),
        (("return Arrhenius()", "return Arrhenius"), "must return an estimator"),
        (('print("learning", y[:3])', "open('ROOT/all.csv')"), "may not read the data"),
        (('print("learning", y[:3])', "assert len(y) < 100, str(y)"), r"^the idea's model failed[^\d]*$"),
    ],
)
def test_a_faulty_model_crashes_with_its_cause_and_no_judging_label(lab, change, cause):
    with pytest.raises(Crash, match=cause):
        measured(lab, LAW.replace(*change).replace("ROOT", str(lab.root)))


def test_a_named_model_is_fixed(lab):
    with pytest.raises(Crash, match=r"model\.fixed=false"):
        measured(lab, LAW, "model=ridge")
    assert measured(lab, LAW, "model=ridge", "model.fixed=false").details["cv_r2"] > 0.99
