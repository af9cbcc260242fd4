"""The trial's code is what runs, or the run is refused."""

import json
import shutil
import subprocess
import venv

import pytest

from hillstep.tasks.command import reads

BENCH = "import pkg\nprint('cost:', pkg.cost())\n"
PACKAGE = {
    "pkg/__init__.py": "from pkg import extra\nfrom pkg.core import cost\n",
    "pkg/core.py": "def cost():\n    return 10\n",
    "pkg/extra.py": "".join(f"def f{n}(x):\n    return x + {n}\n" for n in range(20)),
}
# What setuptools writes for `pip install -e .` in a flat layout, in short.
FINDER = """
    import sys
    from importlib.util import spec_from_file_location
    MAPPING, NAMESPACES = {mapping!r}, {{}}
    class Finder:
        def find_spec(name, path=None, target=None):
            return spec_from_file_location(name, MAPPING[name] + "/__init__.py") if name in MAPPING else None
    sys.meta_path.append(Finder)
"""


def install(repo, kind, layout="src/", origin=None):
    """As pip does it. Tests have no internet, so no build backend."""
    for name, text in PACKAGE.items():
        repo.write(layout + name, text)
    venv.create(repo.root / "env", symlinks=True)
    site = next(repo.root.glob("env/lib/*/site-packages")).relative_to(repo.root)
    url = {"url": origin or repo.root.as_uri(), "dir_info": {} if kind == "copy" else {"editable": True}}
    repo.write(f"{site}/my_pkg-1.dist-info/direct_url.json", json.dumps(url))
    if kind == "copy":
        shutil.copytree(repo.root / layout / "pkg", repo.root / site / "pkg")
        repo.write(f"{site}/my_pkg-1.dist-info/RECORD", "".join(f"{name},,\n" for name in PACKAGE))
    elif kind == "path":
        repo.write(f"{site}/my_pkg.pth", f"{repo.root / layout}\n")
    else:
        repo.write(f"{site}/__editable___my_pkg_finder.py", FINDER.format(mapping={"pkg": f"{repo.root}/pkg"}))
        repo.write(f"{site}/my_pkg.pth", "import __editable___my_pkg_finder\n")
    repo.write("bench/run.py", BENCH)
    return repo.configure(editable=[layout + "pkg"], run="env/bin/python bench/run.py")


def attempt(repo, title):
    return repo.json("train", "-m", title)


@pytest.mark.parametrize(("kind", "layout"), [("copy", "src/"), ("copy", ""), ("path", "src/"), ("finder", "")])
def test_an_installed_package_gives_way_to_the_trials(repo, kind, layout):
    install(repo, kind, layout)
    assert repo.json("train")["score"] == 10
    (repo.root / layout / "pkg/extra.py").unlink()
    halved = attempt(repo, "half is enough")
    assert halved["status"] == "crash" and "ImportError" in halved["reason"]
    repo.write(f"{layout}pkg/core.py", "def cost():\n    return 3 + 4\n")
    assert attempt(repo, "cheaper")["score"] == 7
    repo.write(f"{layout}pkg/core.py", "def cost():\n    return 1\n")  # the live files are not the trial's either
    assert repo.json("calibrate", "--repeats", 2)["scores"] == [7, 7]


def test_a_release_of_the_same_project_gives_way_but_another_projects_package_does_not(repo):
    install(repo, "copy", origin="https://example.org/my_pkg.whl")
    repo.write("src/pkg/core.py", "def cost():\n    return 5\n")
    repo.write("bench/run.py", "import src.pkg.core as own, pkg\nprint('cost:', 100 * own.cost() + pkg.cost())")
    repo.configure(editable="src/pkg", run="env/bin/python -m bench.run")
    assert repo.json("train")["score"] == 510
    repo.write("pyproject.toml", '[project]\nname = "My-Pkg"\n')
    repo("new")
    assert repo.json("train")["score"] == 505


def test_a_console_script_as_a_guard_runs_the_trials_code(repo):
    install(repo, "copy")
    repo.write("env/bin/check", "#!/usr/bin/env python\nimport pkg\nassert pkg.cost() > 0").chmod(0o755)
    guards = {"works": {"run": "PATH=$PWD/env/bin:$PATH; check"}}
    repo.configure(guards, editable="src/pkg", run="env/bin/python bench/run.py")("train")
    repo.write("src/pkg/core.py", "def cost():\n    return -1\n")
    assert attempt(repo, "free")["ground"] == "guard"


@pytest.mark.parametrize("where", ["run", "validation", "guard"])
def test_a_command_that_gets_the_installed_copy_all_the_same_is_refused(repo, where):
    install(repo, "copy")
    isolated = "env/bin/python -I bench/run.py"
    lines = {"run": "env/bin/python bench/run.py"} | (
        {"guards": {"g": {"run": isolated}}} if where == "guard" else {where: isolated}
    )
    said = repo.configure(editable="src/pkg", **lines)("train", status=2).stderr
    assert "does not notice src/pkg/__init__.py" in said and "PYTHONPATH=src" in said
    assert not repo.trials()


def test_a_noisy_scorer_of_an_old_build_is_refused_and_setup_mends_it(repo):
    repo.write("solver", "echo 99")
    repo.write("score.sh", "echo \"cost: $(sh solver).$(od -An -N4 -tu4 /dev/urandom | tr -d ' ')\"")
    assert "build that in command.setup" in repo("train", status=2).stderr
    repo.configure(setup="cp src/solve.sh unused")("new")
    assert "does not notice" in repo("train", status=2).stderr
    repo.configure(setup="cp src/solve.sh solver")("new")
    assert int(repo.json("train")["score"]) == 10


@pytest.mark.parametrize(
    ("editable", "line"),
    [
        ("src", "echo cost: $(find src -type f -size +8c | wc -l)"),  # it takes only the size
        ("prompt.txt", "cat prompt.txt > /dev/null; echo cost: 0"),  # nonsense would score the same
        ("site", "test -e site/robots.txt; echo cost: $?"),  # what it reads is yet to be written
    ],
)
def test_a_scorer_that_does_depend_on_the_files_is_not_refused(repo, editable, line):
    repo.write("prompt.txt", "Be brief.")
    repo.write("site/index.html", "<p>")
    assert repo.configure(editable=editable, run=line).json("train")["status"] == "keep"


def test_absolute_paths_lead_to_the_trial(repo):
    install(repo, "path", "lib/")
    next(repo.root.glob("env/lib/*/site-packages/my_pkg.pth")).unlink()
    repo.write("bench/run.py", f"import sys\nsys.path.insert(0, {str(repo.root / 'lib')!r})\n{BENCH}")
    (repo.root / "link").symlink_to(repo.root / "src/solve.sh")
    line = f"env/bin/python bench/run.py; echo a: $(sh '{repo.root}/src/solve.sh'); echo b: $(sh link)"
    repo.configure(editable=["src", "lib"], run=f'{line}; echo c: $(sh "$F")', env=[f"F={repo.root}/src/solve.sh"])
    trial = repo.json("train")
    assert [trial["score"], *map(trial["details"].get, "abc")] == [10] * 4


def test_a_shared_build_folder_never_holds_another_trials_build(repo):
    if not shutil.which("make"):
        pytest.skip("needs make")
    repo.write("Makefile", "build/solver: src/solve.sh\n\tcp $< $@\n")
    repo.write("score.sh", 'echo "cost: $(sh build/solver).$((HILLSTEP_SEED % 7))"')
    repo.configure(autoresearch={}, setup="make", write="build")
    repo.train("first", "echo 50")
    kept = repo.train("better", "echo 20")  # the best is run again between this idea's runs
    assert kept["status"] == "keep" and {int(score) for score in kept["scores"]} == {20}


def test_deleting_what_nothing_runs_is_no_simplification(repo):
    if not reads.recorded(repo.root):
        pytest.skip("this file system does not record reads")
    repo.write("src/other.sh", "echo much code that the scorer never calls\n" * 9)
    repo.train("first", "true; true; echo 10")
    (repo.root / "src/other.sh").unlink()
    assert attempt(repo, "less")["status"] == "discard"


def test_an_idea_is_not_given_the_tests_that_guard_it(repo):
    repo.write("src/tests/test_solve.py", "")
    repo.configure({"tests": {"run": "pytest -q"}})
    assert "could pass by deleting them" in repo("train", status=2).stderr


def test_an_ignored_version_file_reaches_the_copy(repo):
    install(repo, "path")
    repo.write(".gitignore", "_version.py\n")
    repo.write("src/pkg/_version.py", "COST = 3")
    repo.write("src/pkg/core.py", "from pkg._version import COST\ndef cost():\n    return COST\n")
    subprocess.run(["git", "init", "-q"], cwd=repo.root, check=True)
    assert repo.json("train")["score"] == 3
