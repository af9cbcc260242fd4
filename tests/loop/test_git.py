"""The user's repository, in whatever state, neither affects a run nor is affected by it."""

import os

from support.workspaces import scoring


def test_a_discard_leaves_the_users_work_alone(fresh):
    fresh.git("init")
    fresh.write("paper.tex", "committed")
    fresh.git("add", ".")
    fresh.git("commit", "-m", "Start")
    fresh("train")
    fresh.write("paper.tex", "staged")
    fresh.git("add", "paper.tex")
    fresh.write("paper.tex", "edited")
    fresh.write("notes.txt", "untracked")

    def state():
        return fresh.git("status", "--porcelain", "--", ":(exclude)__pycache__"), fresh.git(
            "rev-parse", "HEAD", ":paper.tex"
        )

    before = state()
    assert fresh.train("worse", scoring(20))["status"] == "discard"
    assert state() == before
    assert (fresh.read("paper.tex"), fresh.read("notes.txt")) == ("edited", "untracked")


def test_hooks_signing_and_a_missing_identity_have_no_effect(fresh, tmp_path):
    fresh.git("init")
    for hook in ("pre-commit", "commit-msg", "reference-transaction", "post-commit"):
        fresh.write(f".git/hooks/{hook}", f"#!/bin/sh\ntouch '{tmp_path}/hook ran'\nexit 1\n").chmod(0o755)
    hostile = fresh.write(
        "gitconfig", f"[commit]\ngpgsign=true\n[core]\nautocrlf=true\nhooksPath={fresh.root}/.git/hooks"
    )
    env = os.environ | {"GIT_CONFIG_GLOBAL": str(hostile), "GIT_DIR": "/nowhere", "GIT_INDEX_FILE": "/nowhere/index"}
    fresh("train", env=env)
    assert not (tmp_path / "hook ran").exists()
    assert fresh.git("show", "hillstep/toy:idea/idea.py") == scoring(10)


def test_every_commit_survives_garbage_collection(fresh):
    fresh.git("init")
    fresh("train")
    verdicts = [fresh.train(f"try {score}", scoring(score)) for score in (20, 5, "oops")]
    for repository in (".git", "runs/toy/history.git"):
        fresh.git(f"--git-dir={repository}", "reflog", "expire", "--expire=now", "--all")
        fresh.git(f"--git-dir={repository}", "gc", "--prune=now")
        for verdict in verdicts:
            assert verdict["title"] in fresh.git(f"--git-dir={repository}", "show", f"{verdict['commit']}:idea/idea.md")
    assert fresh.git("rev-parse", "hillstep/toy").strip() == verdicts[1]["commit"]
    assert fresh.train("after the collection", scoring(1))["status"] == "keep"


def test_a_repository_that_cannot_be_written_has_no_effect(fresh):
    fresh.git("init")
    (fresh.root / ".git/refs/hillstep").write_text("")  # unlike permissions, this stops root too
    (fresh.root / ".git/refs/heads/hillstep").write_text("")
    commit = fresh.json("train")["commit"]
    assert fresh.git("--git-dir=runs/toy/history.git", "rev-parse", "main").strip() == commit


def test_a_commit_of_the_users_on_the_runs_branch_is_not_lost(fresh):
    fresh.git("init")
    fresh("train")
    own = fresh.git("commit-tree", "-p", "hillstep/toy", "-m", "Mine", "hillstep/toy^{tree}").strip()
    fresh.git("branch", "--force", "hillstep/toy", own)
    fresh.train("better", scoring(5))
    assert fresh.git("rev-parse", "hillstep/toy").strip() == own


def test_two_runs_in_one_repository_stay_apart(fresh):
    fresh.git("init")
    fresh("train")
    first = fresh.train("better", scoring(5))
    second = fresh.json("train", "task.name=other")
    assert fresh.git("rev-parse", "hillstep/toy", "hillstep/other").split() == [first["commit"], second["commit"]]
    assert "runs" not in fresh.git("status", "--porcelain")
