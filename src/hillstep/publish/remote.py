"""Pushing a branch, and opening its pull request through `gh`."""

import json
import re
import subprocess
from pathlib import Path

from hillstep.errors import UserError, suggest
from hillstep.loop.run import Run
from hillstep.publish import messages
from hillstep.publish.branch import Branch, taken
from hillstep.text import count, one_line

# https://HOST/OWNER/REPO or git@HOST:OWNER/REPO. A host without a dot is an ssh alias, which gh resolves by itself.
_HOSTED = re.compile(r"(?:\w+://)?(?:[^@/]+@)?([\w-]+(?:\.[\w-]+)+)(?::\d+)?[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?")


class GhError(OSError):
    pass


def gain(run: Run, branch: Branch) -> float:
    """What the branch's changes gain, as a share of the baseline's score."""
    advantage = run.state.goal.advantage(run.trial().score, branch.start.score)
    return round(advantage / (abs(run.state.keeps[0].score) or 1.0), 12)


def objection(run: Run, branch: Branch, threshold: float) -> str | None:
    """Why the changes have not earned a pull request, if they have not."""
    if (gained := gain(run, branch)) < threshold:
        return f"the gain of {gained:.2%} is under autoresearch.publish_threshold, {threshold:.2%}"
    for trial in branch.changes:
        if trial.verdict.uncertainty and len(trial.verdict.scores) == 1:
            return f"the score is noisy, and trial {trial.number} was kept on one seed (autoresearch.confirm)"
    return None


def check(branch: Branch, remote: str) -> None:
    """Refuses a push that cannot work, before anything has changed."""
    if branch.base is None:
        raise UserError("--push needs a git repository with a commit. Make one, or publish without --push.")
    if remote not in (remotes := branch.repository.git("remote").split()):
        fix = f"Name one with --remote. {suggest(remote, remotes)}" if remotes else "Add it with `git remote add`."
        raise UserError(f"Your repository has no remote '{remote}'. {fix}")


def push(run: Run, branch: Branch, remote: str) -> list[str]:
    """Replaces nothing on the remote but this run's own commits. Returns what the user should know."""
    repository, ref = branch.repository, f"refs/heads/{branch.name}"
    assert branch.tip and branch.base
    old = _remote_tip(branch, remote, branch.name)
    if old == branch.tip:
        return []
    if old:
        quietly = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules")
        repository.git("fetch", *quietly, "--", _url(branch, remote), ref)
        if not repository.may_replace(old, branch.tip, messages.mark(run)):
            raise taken(f"The branch {branch.name} on {remote}")
    unpushed = int(repository.git("rev-list", "--count", branch.base, "--not", f"--remotes={remote}"))
    # The lease fails the push if someone has pushed meanwhile. The pre-push hook runs: it may upload or veto files.
    options = ("--quiet", "--no-follow-tags", f"--force-with-lease={ref}:{old}")
    repository.git("push", *options, "--", remote, f"{branch.tip}:{ref}", hooks=True)
    return [f"The branch took along {count(unpushed, 'commit')} of yours that {remote} lacked."] if unpushed else []


def pull_request(run: Run, branch: Branch, remote: str, description: Path) -> tuple[str, str]:
    """Returns its address, and what became of it. The title tells whether one already covers these changes."""
    where = [f"--repo={hosted}"] if (hosted := hosted_name(_url(branch, remote))) else []
    title = messages.title(run, branch.start)
    text = (f"--title={title}", f"--body-file={description}")

    def gh(action: str, *arguments: str) -> str:
        return _gh(branch, "pr", action, *where, *arguments)

    listed = gh("list", f"--head={branch.name}", "--state=all", "--json=url,state,title,isCrossRepository")
    ours = [request for request in json.loads(listed) if not request["isCrossRepository"]]
    for request in sorted(ours, key=lambda request: request["state"] != "OPEN"):
        if request["title"] == title:
            return request["url"], f"already {request['state'].lower()}"
        if request["state"] == "OPEN":
            gh("edit", request["url"], *text)
            return request["url"], "updated"
    current = branch.repository.current_branch()
    base = [f"--base={current}"] if current and _remote_tip(branch, remote, current) else []
    return gh("create", f"--head={branch.name}", *base, *text), "opened"


def hosted_name(url: str) -> str | None:
    """HOST/OWNER/REPO. Left to choose, gh would prefer a remote named upstream to the one that was pushed to."""
    found = _HOSTED.fullmatch(url)
    return "/".join(found.groups()) if found else None


def _url(branch: Branch, remote: str) -> str:
    return branch.repository.git("remote", "get-url", "--push", "--", remote)


def _remote_tip(branch: Branch, remote: str, name: str) -> str:
    """Empty if the remote has no such branch."""
    ref = f"refs/heads/{name}"
    lines = branch.repository.git("ls-remote", "--", _url(branch, remote), ref).splitlines()
    return next((commit for commit, found in map(str.split, lines) if found == ref), "")


def _gh(branch: Branch, *arguments: str) -> str:
    try:
        done = subprocess.run(["gh", *arguments], cwd=branch.repository.top, input=b"", capture_output=True)
    except FileNotFoundError:
        raise GhError(f"{branch.name} is pushed, but a pull request needs gh, which is not on the PATH.") from None
    if done.returncode:
        raise GhError(f"{branch.name} is pushed, but gh failed: {one_line(done.stderr.decode(errors='replace'))}")
    return done.stdout.decode(errors="replace").strip()
