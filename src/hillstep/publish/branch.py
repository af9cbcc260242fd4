"""The kept changes, replayed as commits on top of the user's own history."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import PurePosixPath

from hillstep.errors import UserError
from hillstep.git import GitError
from hillstep.loop import idea
from hillstep.loop.run import Run
from hillstep.loop.state import Trial
from hillstep.publish import messages
from hillstep.publish.repository import EXECUTABLE, PLAIN_FILE, Entry, Repository, Tree
from hillstep.report import lineage, wording
from hillstep.text import count

PREFIX = "hillstep-kept"  # hillstep/<run> is the run's own mirror of its best trial


@dataclass(frozen=True)
class Branch:
    repository: Repository
    name: str
    base: str | None  # the user's commit that it starts from
    start: Trial  # the keep that the changes are measured against: the baseline, unless the base holds a later one
    changes: list[Trial]  # the later keeps that the best descends from, and the best
    tip: str | None  # None where there is no change to publish
    notes: list[str]  # what was out of the ordinary


def build(run: Run, name: str | None) -> Branch:
    """Makes the commits. No branch points at them until `point`."""
    baseline = run.state.keeps[0] if run.state.keeps else run.trial()
    name = name or f"{PREFIX}/{run.name}"
    repository = Repository.around(run.working) or Repository(run.history.path, bare=True)
    _check_name(repository, name)
    if not run.state.keeps[1:]:
        return Branch(repository, name, None, baseline, [], None, ["Nothing has been kept since the baseline."])
    replay = _Replay(run, repository)
    base, start = replay.find_base()
    later, ancestry = run.state.keeps[run.state.keeps.index(start or baseline) + 1 :], set(lineage.ancestry(run.state))
    changes = [trial for trial in later if trial.number in ancestry]
    if not changes:
        held = f"Your history already holds the best idea, trial {run.trial().number}, at {str(base)[:12]}."
        return Branch(repository, name, base, run.trial(), [], None, [held])
    pairs = pairwise([start or baseline, *changes])
    steps = [(trial, messages.for_change(run, before, trial)) for before, trial in pairs]
    tip = replay.commit(base, steps if start else [(baseline, messages.for_baseline(run)), *steps])
    notes = replay.notes(base, start)
    if aside := [trial.number for trial in later if trial.number not in ancestry]:
        notes.append(f"Kept, but given no commit, since the best descends from another idea: {wording.trials(aside)}.")
    return Branch(repository, name, base, start or baseline, changes, tip, notes)


def point(run: Run, branch: Branch) -> None:
    repository, ref = branch.repository, f"refs/heads/{branch.name}"
    old = repository.resolve(ref)
    if branch.tip is None or old == branch.tip:
        return
    if old and not repository.may_replace(old, branch.tip, messages.mark(run)):
        raise taken(f"The branch {branch.name}")
    if folder := repository.git("for-each-ref", "--format=%(worktreepath)", ref):
        raise UserError(f"The branch {branch.name} is checked out in {folder}. Leave it there, or pass --branch NAME.")
    repository.git("update-ref", "-m", "hillstep publish", ref, branch.tip, old or "")


def taken(which: str) -> UserError:
    return UserError(
        f"{which} has a commit that this run did not publish, so it is left as it is. "
        "Merge it, or delete it, or publish under another name with --branch NAME."
    )


def _check_name(repository: Repository, name: str) -> None:
    try:
        valid = repository.git("check-ref-format", "--branch", name) == name  # it also expands @{-1}
    except GitError:
        valid = False
    if not valid or name.partition("/")[0] == "hillstep":
        raise UserError(f"'{name}' cannot name the branch. Git refuses it, or it lies under hillstep/, the runs' own.")
    if name == repository.current_branch():
        raise UserError(
            f"The branch {name} is checked out, and publishing would move it. "
            "Switch to the branch that the changes are for, or pass another --branch NAME."
        )


class _Replay:
    """The keeps' files, as they would stand in one repository."""

    def __init__(self, run: Run, repository: Repository) -> None:
        self.run, self.repository = run, repository
        self.head = None if repository.bare else repository.resolve("HEAD")
        self.tree, self.store = cache(self._tree), cache(repository.store)
        top = run.root if repository.bare else repository.top
        folder = PurePosixPath(run.working.resolve().relative_to(top.resolve()))
        self.notes_path = str(folder / idea.NOTES)
        self.keeps = {
            trial.number: {str(folder / name): content for name, content in run.history.read(trial.idea.commit).items()}
            for trial in run.state.keeps
        }
        paths = {path for files in self.keeps.values() for path in files}
        self._refuse_links(paths)
        self.ignored = repository.ignored(paths)
        self.code = paths - self.ignored - {self.notes_path}
        if not self.code:
            raise UserError(
                f"The repository at {top} ignores the idea's files, so they are not published. "
                "Take them out of its .gitignore, or run `git init` in the workspace."
            )

    def find_base(self) -> tuple[str | None, Trial | None]:
        """The newest commit that holds a keep, with that keep; or else the last before the user changed the idea.

        Starting from a later one would undo the user's own changes to these files.
        """
        if self.head is None:
            return None, None
        bases = [self.head, *self.repository.before_each_change(self.head, self.code, self.run.state.started.time)]
        for base in bases:
            standing = self.tree(base)
            for trial in reversed(self.run.state.keeps):
                if all(self._entry(trial, path, standing) == standing.get(path) for path in self.code):
                    return base, trial
        return bases[-1], None

    def commit(self, base: str | None, steps: list[tuple[Trial, str]]) -> str | None:
        standing, tip = self.tree(base), base
        # A project that tracks its code but not idea.md gets the hypotheses in the commit messages alone.
        with_notes = self.notes_path in standing or not (self.code & standing.keys() or self.notes_path in self.ignored)
        paths = sorted(self.code | {self.notes_path} if with_notes else self.code)
        for trial, message in steps:
            entries = {path: self._entry(trial, path, standing) for path in paths}
            tip = self.repository.commit(tip, entries, message, trial.finished)
        return tip

    def notes(self, base: str | None, start: Trial | None) -> list[str]:
        notes = []
        if self.repository.bare:
            notes.append("The workspace is in no git repository, so the branch is in the run's own history.git.")
        elif base is None:
            notes.append("Your repository has no commit yet, so the branch starts a history of its own.")
        elif base != self.head:
            notes.append(
                f"You have committed changes to the idea's files since the run began, so the branch starts before "
                f"them, at {base[:12]}. The two have not been scored together."
            )
        if start is None:
            why = "The baseline differs from what you had committed" if base else "There is nothing to build on"
            notes.append(f"{why}, so the first commit holds the baseline.")
        elif start is not self.run.state.keeps[0]:
            notes.append(f"Your history already holds trial {start.number}, so only later changes are published.")
        if left_out := sorted(self.ignored - {self.notes_path}):
            notes.append(f"Left out, because git ignores them: {count(len(left_out), 'file')}, such as {left_out[0]}.")
        return notes

    def _tree(self, commit: str | None) -> Tree:
        return self.repository.tree(commit) if commit else {}

    def _entry(self, trial: Trial, path: str, standing: Tree) -> Entry | None:
        content, theirs = self.keeps[trial.number].get(path), standing.get(path)
        if content is None:
            return None
        first = self.keeps[self.run.state.keeps[0].number].get(path)
        executable, was_executable = (isinstance(each, idea.Executable) for each in (content, first))
        mode = theirs.mode if theirs and executable == was_executable else EXECUTABLE if executable else PLAIN_FILE
        return Entry(mode, self.store(path, content, theirs))

    def _refuse_links(self, paths: set[str]) -> None:
        """Git would silently put plain files in the place of a submodule or a symbolic link."""
        places = paths | {str(parent) for path in paths for parent in PurePosixPath(path).parents}
        for place, entry in self.tree(self.head).items():
            if place in places and not entry.mode.startswith("100"):
                raise UserError(
                    f"{place} is a submodule or a link in your repository, so a commit there cannot hold the idea. "
                    "`hillstep export` writes its files to a folder."
                )
