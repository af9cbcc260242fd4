import json
import os
import shutil
import sys

import pytest
from support.workspaces import GIT_ENV, scoring, toy_workspace

# Keeps its pull requests in a file, and knows only the flags that `gh pr ACTION --help` lists.
GH = """
import argparse, json, pathlib, sys
store = pathlib.Path(sys.argv[0]).with_name("requests.json")
requests = json.loads(store.read_text())
flags = {
    "list": ["--head", "--state", "--json"],
    "create": ["--head", "--base", "--title", "--body-file"],
    "edit": ["url", "--title", "--body-file"],
}
command, action, *rest = sys.argv[1:]
assert command == "pr"
parser = argparse.ArgumentParser(allow_abbrev=False)
for flag in ("--repo", *flags[action]):
    parser.add_argument(flag)
args = parser.parse_args(rest)
if action == "list":
    found = [each for each in requests if each["head"] == args.head and args.state in ("all", each["state"].lower())]
    print(json.dumps([{key: each[key] for key in args.json.split(",")} for each in found]))
    sys.exit()
if action == "create":
    url = f"https://example.org/pull/{len(requests) + 1}"
    requests.append({"url": url, "state": "OPEN", "isCrossRepository": False, "head": args.head, "base": args.base})
request = requests[-1] if action == "create" else next(each for each in requests if each["url"] == args.url)
request.update(title=args.title, body=pathlib.Path(args.body_file).read_text())
store.write_text(json.dumps(requests))
print(request["url"])
"""


class Gh:
    def __init__(self, folder):
        folder.mkdir()
        self.program, self.store = folder / "gh", folder / "requests.json"
        self.program.write_text(f"#!{sys.executable}\n{GH}")
        self.program.chmod(0o755)
        self.store.write_text("[]")

    @property
    def requests(self):
        return json.loads(self.store.read_text())

    def close_all(self):
        self.store.write_text(json.dumps([request | {"state": "CLOSED"} for request in self.requests]))


@pytest.fixture(autouse=True)
def gh(tmp_path, monkeypatch):
    stand_in = Gh(tmp_path / "bin")
    monkeypatch.setenv("PATH", f"{stand_in.program.parent}{os.pathsep}{os.environ['PATH']}")
    for key, value in GIT_ENV.items():
        monkeypatch.setenv(key, value)
    return stand_in


@pytest.fixture(scope="session")
def researched(tmp_path_factory):
    """A run outside any repository. Its keeps are trials 1, 2 and 4, which score 10, 8 and 6."""
    workspace = toy_workspace(tmp_path_factory.mktemp("researched") / "work space")
    workspace("train")
    workspace.write("idea/helper.py", "HELP = 1\n")
    workspace.train("eight", scoring(8))
    workspace.train("nine", scoring(9))
    (workspace.root / "idea/helper.py").unlink()
    workspace.train("six", scoring(6))
    return workspace


@pytest.fixture
def loose(researched, tmp_path):
    return researched.copy(tmp_path / "project" / "work space")


@pytest.fixture
def tracked(loose, tmp_path):
    """The same in a repository whose one commit holds the baseline, and is on its remote."""
    idea, best = loose.root / "idea", tmp_path / "best"
    idea.rename(best)
    shutil.copytree(loose.root / "starter", idea)
    (idea / "idea.py").chmod(0o755)
    loose.git("init", "-q", "-b", "main")
    loose.git("add", "idea", "data.txt")
    loose.git("commit", "-qm", "Mine")
    shutil.copytree(best, idea, dirs_exist_ok=True)
    loose.git("init", "-q", "--bare", tmp_path / "remote.git")
    loose.git("remote", "add", "origin", tmp_path / "remote.git")
    loose.git("push", "-q", "origin", "main")
    return loose
