"""The branch that `hillstep publish` leaves."""

from support.workspaces import Workspace, notes, scoring

BRANCH = "hillstep-kept/toy"


def subjects(workspace, *where):
    return workspace.git(*where, "log", "--format=%s", BRANCH).splitlines()


def test_each_keep_is_one_commit_on_the_users_history(tracked):
    published = tracked.json("publish")
    assert (published["trials"], published["gain"], published["notes"]) == ([2, 4], 0.4, [])
    assert subjects(tracked) == ["six", "eight", "Mine"]
    message = tracked.git("log", "-1", "--format=%B", BRANCH)
    assert "Scientific Insight of six." in message and "loss 8 → 6" in message
    assert tracked.git("show", f"{BRANCH}:idea/idea.py") == scoring(6)
    assert "helper.py" in tracked.git("ls-tree", "-r", f"{BRANCH}~")
    assert tracked.git("diff", "--name-status", "main", BRANCH).split() == ["M", "idea/idea.md", "M", "idea/idea.py"]
    assert tracked.git("ls-tree", BRANCH, "idea/idea.py").startswith("100755")
    assert "| loss | 10 | 6 |" in tracked.read("runs/toy/published.md")
    assert BRANCH not in tracked.git("ls-remote", "origin")
    assert tracked.json("publish") == published


def test_the_users_work_hooks_and_signing_play_no_part(tracked):
    tracked.write("data.txt", "staged")
    tracked.git("add", "data.txt")
    tracked.git("config", "commit.gpgsign", "true")
    for hook in ("pre-commit", "commit-msg", "reference-transaction", "post-index-change"):
        tracked.write(f".git/hooks/{hook}", "#!/bin/sh\ntouch hooked\nexit 1\n").chmod(0o755)
    before = tracked.snapshot()
    tracked("publish")
    after = tracked.snapshot()
    assert all(after[path] == content for path, content in before.items())
    assert not (tracked.root / "hooked").exists()
    assert tracked.git("show", f"{BRANCH}:data.txt") == "data"


def test_a_commit_of_the_users_on_the_branch_is_never_dropped(tracked, tmp_path):
    tracked("publish")
    tracked.git("worktree", "add", "-q", tmp_path / "review", BRANCH)
    tracked.git("commit", "-q", "--allow-empty", "-m", "Moved on")
    assert "checked out" in tracked("publish", status=2).stderr
    tracked.git("-C", tmp_path / "review", "commit", "-q", "--amend", "--no-edit")
    tracked.git("worktree", "remove", tmp_path / "review")
    theirs = tracked.git("rev-parse", BRANCH)
    assert "--branch" in tracked("publish", status=2).stderr
    assert tracked.git("rev-parse", BRANCH) == theirs
    assert tracked.json("publish", "--branch", "other")["branch"] == "other"


def test_branches_that_must_not_move_are_refused(tracked):
    for name in ("main", "hillstep/toy", "two words", "-x"):
        assert name in tracked.refused("publish", f"--branch={name}")


def test_an_uncommitted_baseline_gets_a_commit_of_its_own(loose):
    loose.git("-C", "..", "init", "-q")  # so the workspace is a folder inside the repository
    assert "no commit yet" in loose("publish").stdout
    assert subjects(loose) == ["six", "eight", "Add the baseline of run toy"]
    assert "needs a git repository with a commit" in loose("publish", "--push", status=2).stderr

    loose.write("idea/idea.py", scoring(99))
    loose.git("add", "idea/idea.py")
    loose.git("commit", "-qm", "Mine")
    assert "The baseline differs" in loose("publish").stdout
    assert subjects(loose) == ["six", "eight", "Add the baseline of run toy", "Mine"]
    assert loose.git("show", f"{BRANCH}~2:work space/idea/idea.py") == scoring(10)
    assert "idea.md" not in loose.git("ls-tree", "-r", BRANCH)  # which this user does not track


def test_without_a_repository_the_branch_is_in_the_runs_history(loose):
    assert "no git repository" in loose("publish").stdout
    assert subjects(loose, "--git-dir=runs/toy/history.git") == ["six", "eight", "Add the baseline of run toy"]
    assert not (loose.root / ".git").exists()


def test_later_commits_to_the_idea_are_not_undone(tracked):
    tracked.write("data.txt", "more")
    tracked.git("commit", "-qm", "Unrelated", "data.txt")
    tracked.write("idea/idea.py", scoring(7))
    tracked.git("commit", "-qm", "By hand", "idea/idea.py")
    assert "not been scored together" in tracked("publish").stdout
    assert subjects(tracked) == ["six", "eight", "Unrelated", "Mine"]


def test_what_was_merged_is_not_published_again(tracked):
    tracked("publish")
    tracked.git("reset", "-q", f"{BRANCH}~")
    published = tracked.json("publish")
    assert (published["trials"], published["gain"]) == ([4], 0.2)
    tracked.git("commit", "-qam", "Squashed")
    assert "nothing to publish" in tracked("publish").stdout


def test_ignored_files_stay_out_and_filters_apply(tracked):
    tracked.write(".git/info/exclude", "helper.py\n")
    tracked.write(".git/info/attributes", "idea.md filter=shout\n")
    tracked.git("config", "filter.shout.clean", "tr a-z A-Z")
    assert "idea/helper.py" in tracked("publish").stdout
    assert "helper.py" not in tracked.git("log", "--stat", BRANCH)
    assert tracked.git("show", f"{BRANCH}:idea/idea.md") == notes("six").upper()


def test_a_run_without_a_gain_has_nothing_to_publish(fresh):
    assert "has not begun" in fresh.refused("publish")
    fresh("train")
    assert fresh.json("publish", "--push")["branch"] is None


def test_a_command_runs_new_script_stays_executable(tmp_path):
    project = Workspace(tmp_path / "project")
    project.write(
        "run_info.yaml",
        """
        defaults: [{task: command}, _self_]
        task: {name: toy}
        autoresearch: {baseline_repeats: 1, noise: 0}
        command: {editable: [bin/], run: 'echo "score: $(ls bin | wc -l)"'}
        """,
    )
    project.write("bin/[one].txt", "one")
    project.git("init", "-q", "-b", "main")
    project.git("add", ".")
    project.git("commit", "-qm", "Mine")
    project("train")
    project.write("bin/two", "#!/bin/sh\n").chmod(0o755)
    project("train", "-m", "two")
    project("publish")
    assert project.git("diff", "--summary", "main", BRANCH) == " create mode 100755 bin/two\n"
    project("export", "-o", "away")
    assert (project.root / "away/idea/bin/two").stat().st_mode & 0o100
