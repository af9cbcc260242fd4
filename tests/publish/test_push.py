"""`hillstep publish --push`, against a bare repository and a stand-in for gh."""

import pytest
from markdown_it import MarkdownIt
from support.workspaces import scoring

from hillstep.publish.remote import hosted_name

BRANCH = "hillstep-kept/toy"


def on_remote(workspace):
    return workspace.git("ls-remote", "origin", BRANCH).partition("\t")[0]


def test_a_pull_request_waits_for_the_threshold_and_is_opened_once(tracked, gh):
    published = tracked.json("publish", "--push", "autoresearch.publish_threshold=0.41")
    assert on_remote(tracked) == published["commit"]
    assert "publish_threshold" in published["outcome"] and not gh.requests

    assert tracked.json("publish", "--push", "autoresearch.publish_threshold=0.4")["outcome"] == "opened"
    assert tracked.json("publish", "--push")["outcome"] == "already open"
    (request,) = gh.requests
    assert (request["head"], request["base"]) == (BRANCH, "main")
    assert request["body"] == tracked.read("runs/toy/published.md")

    tracked.train("five", scoring(5))
    tracked.git("commit", "-q", "--allow-empty", "-m", "Moved on")
    published = tracked.json("publish", "--push")
    assert published["outcome"] == "updated" and on_remote(tracked) == published["commit"]
    assert "1 commit of yours" in published["notes"][-1]
    assert ["10 → 5" in request["title"] for request in gh.requests] == [True]

    gh.close_all()
    assert tracked.json("publish", "--push")["outcome"] == "already closed"
    assert len(gh.requests) == 1


def test_a_reviewers_commit_on_the_remote_survives(tracked, tmp_path):
    tracked("publish", "--push")
    tracked.git("clone", "-q", "-b", BRANCH, tmp_path / "remote.git", tmp_path / "review")
    tracked.git("-C", tmp_path / "review", "commit", "-q", "--allow-empty", "-m", "Review")
    tracked.git("-C", tmp_path / "review", "push", "-q")
    theirs = on_remote(tracked)
    assert "on origin has a commit" in tracked("publish", "--push", status=2).stderr
    assert on_remote(tracked) == theirs


def test_failures_are_named_and_a_second_try_finishes(tracked, gh):
    assert "Did you mean 'origin'" in tracked("publish", "--push", "--remote", "orign", status=2).stderr
    hook = tracked.write(".git/hooks/pre-push", "#!/bin/sh\necho vetoed >&2\nexit 1\n")
    hook.chmod(0o755)
    assert "vetoed" in tracked("publish", "--push", status=1).stderr
    hook.unlink()
    working = gh.program.read_text()
    gh.program.write_text("#!/bin/sh\necho please sign in >&2\nexit 4\n")
    assert "is pushed, but gh failed: please sign in" in tracked("publish", "--push", status=1).stderr
    gh.program.write_text(working)
    assert tracked.json("publish", "--push")["outcome"] == "opened"


def test_an_unconfirmed_gain_opens_nothing(tracked, gh):
    tracked("new", "noisy", "autoresearch.noise=0.1", "autoresearch.confirm=false")
    tracked("train")
    tracked.train("one", scoring(1))
    assert "kept on one seed" in tracked.json("publish", "--push")["outcome"]
    assert not gh.requests


def test_a_researchers_words_stay_text(tracked, gh):
    words = "--force $(touch ran) ``` <img src=x> @all fixes #12 [skip ci]"
    tracked.write("idea/idea.py", scoring(5))
    tracked("train", f"--message={words}")
    tracked("publish", "--push")
    assert not (tracked.root / "ran").exists()
    message = tracked.git("log", "-1", "--format=%B", BRANCH)
    assert message.startswith("--force $(touch ran)") and "#12" not in message and "[skip ci]" not in message
    (request,) = gh.requests
    assert {token.type for token in MarkdownIt().parse(request["body"]) if "@all" in token.content} == {"fence"}
    assert words in request["body"]


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://user:token@example.org/some/thing.git", "example.org/some/thing"),
        ("git@example.org:some/thing.js.git", "example.org/some/thing.js"),
        ("ssh://git@example.org:22/some/thing/", "example.org/some/thing"),
        ("git@alias:some/thing", None),
        ("/srv/some/thing.git", None),
    ],
)
def test_the_pull_request_goes_where_the_branch_went(url, name):
    assert hosted_name(url) == name
