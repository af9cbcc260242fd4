"""Which files an idea is, and that no other is touched."""

import os
import sys

import pytest
from support.workspaces import notes

from hillstep.errors import UserError
from hillstep.loop import idea
from hillstep.tasks.command.layout import Layout
from hillstep.tasks.command.settings import CommandSettings


def test_init_and_two_settings_are_all_it_takes(repo):
    (repo.root / "run_info.yaml").unlink()
    repo.write("score.sh", 'echo "score: $(sh src/solve.sh)"')
    made = repo.json("init", "task=command", "command.editable=src", "command.run=sh score.sh ${HILLSTEP_SEED}")
    assert made["written"] == ["run_info.yaml", "program.md"]
    assert repo.json("train")["scores"] == [10] * 7
    assert {path.name for path in repo.root.iterdir()} == {"idea.md", "runs", "score.sh", "src", *made["written"]}
    repo.write("src/solve.sh", "echo 11")
    kept = repo.json("train", "-m", "More is better")
    assert (kept["status"], kept["scores"]) == ("keep", [11] * 7)
    repo("new")
    assert repo.read("src/solve.sh") == "echo 11"  # there is no shipped idea to go back to


def test_a_discard_puts_back_the_editable_files_and_nothing_else(repo):
    repo.write(".gitignore", "*.o\n")
    repo.write("src/old/table.bin", "\0\1").chmod(0o700)
    repo.write("src/tracked.o", "tracked, though ignored")
    repo.git("init")
    repo.git("add", "-f", ".")
    repo.git("commit", "-m", "Begin")
    repo("train")
    mine = {name: repo.write(name, "mine") for name in ("notes.txt", "src/solve.o", "staged.txt")}
    repo.git("add", "staged.txt")
    before, head = repo.git("status", "--porcelain"), repo.git("rev-parse", "HEAD")
    (repo.root / "src/old/table.bin").unlink()
    repo.write("src/tracked.o", "changed")
    repo.write("src/new/helper", "#!/bin/sh\necho 12").chmod(0o755)
    trial = repo.train("helped", "test ! -e src/old/table.bin && src/new/helper")
    assert (trial["status"], trial["score"]) == ("discard", 12)
    assert (repo.git("status", "--porcelain"), repo.git("rev-parse", "HEAD")) == (before, head)
    assert all(path.read_text() == "mine" for path in mine.values())
    assert os.access(repo.root / "src/old/table.bin", os.X_OK) and not (repo.root / "src/new").exists()
    assert "100755" in repo.git("ls-tree", trial["commit"], "src/new/helper")
    assert repo.train("alone", "test ! -e src/new && echo 9")["status"] == "keep"
    repo("restore", 2)
    assert os.access(repo.root / "src/new/helper", os.X_OK)


def test_an_idea_md_of_the_users_own_is_saved_before_it_is_replaced(repo):
    repo.write("idea.md", "my shopping list")
    assert "idea.md lacks" in repo.refused("train")
    repo("new")
    repo("train", "-m", "As it is")
    assert [path.read_text() for path in repo.root.glob("runs/*/untried/*/idea.md")] == ["my shopping list"]


def layout(repo, **settings):
    return Layout(CommandSettings(**settings), repo.root)


@pytest.mark.parametrize(
    ("editable", "expected"),
    [
        (["./src/"], "src/.well-known/a.json src/[id].tsx src/solve.sh"),
        (["*.md"], "a.md"),
        (["**/*.md"], "a.md docs/deep/b.md"),
        (["d*"], "docs/deep/b.md"),
        (["src/[id].tsx", "src/x.log", "later.txt"], "src/[id].tsx src/x.log"),
        (["."], "a.md docs/deep/b.md src/.well-known/a.json src/[id].tsx src/solve.sh"),
    ],
)
def test_what_is_editable(repo, editable, expected):
    names = "a.md docs/deep/b.md program.md runs/r/report.md conf/task/x.yaml secret/c.md src/.well-known/a.json"
    for name in [*names.split(), "src/[id].tsx", "src/x.log", "src/__pycache__/a.pyc", "src/node_modules/a.md"]:
        repo.write(name, "")
    repo.write(".gitignore", "*.log")
    (repo.root / "src/link").symlink_to("../secret")
    found = layout(repo, editable=editable, protect="score.sh", held_out="secret").idea_files(repo.root)
    assert found == expected.split()


@pytest.mark.parametrize(
    ("editable", "line", "message"),
    [
        (".", "sh score.sh", "covers score.sh"),
        ("*.sh", "A=1 time ./score.sh | tail -1", "covers score.sh"),
        ("bench", "uv run python -u -m bench.main", "covers bench/main.py"),
        ("bench", "cd bench && python3 main.py", "covers bench/main.py"),
        ("bench", "python -m pytest -q bench", "covers bench/main.py"),
        ("Makefile", "make score", "covers Makefile"),
        ("run_info.yaml", "sh score.sh", "hillstep's own"),
        ("runs/x", "sh score.sh", "hillstep's own"),
        ("../other", "sh score.sh", "outside the workspace"),
        ("src", "sh 'score.sh", "no complete line"),
    ],
)
def test_an_idea_is_never_given_what_judges_it(repo, editable, line, message):
    repo.write("bench/main.py", "")
    repo.write("Makefile", "")
    with pytest.raises(UserError, match=message):
        layout(repo, editable=editable).check({"command.run": line})


@pytest.mark.parametrize("line", ["sh score.sh src/solve.sh", "sh src/solve.sh | sh score.sh", "wc src/solve.sh"])
def test_a_scorer_may_name_the_editable_files(repo, line):
    assert layout(repo, editable="src").check({"command.run": line}) == []


@pytest.mark.parametrize(
    ("name", "one", "other", "same"),
    [
        ("a.c", "int a = 1;\n", "// why\nint  a = 1; /* so */\n\n", True),
        ("a.c", 'puts("a // b");', 'puts("a // c");', False),
        ("a.go", "return\nf()", "return f()", False),
        ("a.sh", "echo 1", "# why\n\necho 1  \r\n", True),
        ("a.sh", "#!/bin/sh\nx", "#!/bin/bash\nx", False),
        ("prompt.txt", "# Be brief", "# Be long", False),
        ("a.bin", "\0 ", "\0", False),
    ],
)
def test_comments_and_layout_are_no_change(name, one, other, same):
    assert (idea.code_digest({name: one.encode()}) == idea.code_digest({name: other.encode()})) is same


def test_the_executable_bit_is_a_change():
    plain, executable = {"a": b"x"}, {"a": idea.Executable(b"x")}
    assert plain != executable and idea.code_digest(plain) != idea.code_digest(executable)


def test_an_agent_sees_the_tree_but_not_what_is_held_out_and_only_its_idea_comes_back(repo):
    repo.write("held/answers", "42")
    repo.write("PROMPT.md", "the user's")
    (repo.root / "peek").symlink_to(repo.root / "held")
    agent = f"""
        import os, sys
        assert sorted(os.listdir()) == ["HILLSTEP_PROMPT.md", "PROMPT.md", "agent.py", "idea.md", "score.sh", "src"]
        assert sys.argv[1:] == ["./PROMPT.md", "./idea.md", "./src/solve.sh"]
        assert open("PROMPT.md").read() == "the user's" and "idea.py" not in open("HILLSTEP_PROMPT.md").read()
        open("idea.md", "w").write({notes("by the agent")!r})
        open("src/solve.sh", "w").write("echo 7")
        open("score.sh", "w").write("echo cost: 0")
    """
    repo.write("agent.py", agent)
    repo.write("program.md", "# Steer\n\nGently.")
    repo.configure(editable=["src", "*.md"], held_out=["held"])
    command = f"agent.command=[{sys.executable},agent.py,'{{files}}']"
    result = repo.json("run", command, "autoresearch.max_iterations=2")
    assert [trial["score"] for trial in result["trials"]] == [10, 7]
    assert repo.read("src/solve.sh") == "echo 7" and "$cost" in repo.read("score.sh")
    assert not (repo.root / "HILLSTEP_PROMPT.md").exists()
