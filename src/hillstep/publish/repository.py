"""The user's repository, through git's plumbing. Its HEAD, index and files are only ever read."""

import hashlib
import os
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hillstep import git
from hillstep.git import GitError

NAME, EMAIL = "hillstep", "hillstep@localhost"
PLAIN_FILE, EXECUTABLE = "100644", "100755"
_NO_SIDE_EFFECTS = ("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.splitIndex=false")


class Entry(NamedTuple):
    mode: str
    blob: str


Tree = Mapping[str, Entry]  # by path from the top of the repository


@dataclass(frozen=True)
class Repository:
    """Unlike a run's history it heeds the user's git config, which holds their line endings, filters and keys."""

    top: Path
    bare: bool = False

    @classmethod
    def around(cls, folder: Path) -> "Repository | None":
        try:
            return cls(Path(cls(folder).git("rev-parse", "--show-toplevel", env={"LC_ALL": "C"})))
        except GitError as error:
            if "not a git repository" in str(error):
                return None
            raise

    def git(
        self,
        *arguments: str,
        stdin: bytes = b"",
        env: Mapping[str, str] = {},
        may_say_no: bool = False,
        hooks: bool = False,
    ) -> str:
        options = ["-C", str(self.top), *(["--git-dir=."] if self.bare else []), *(() if hooks else _NO_SIDE_EFFECTS)]
        answer = git.run(*options, *arguments, stdin=stdin, env=env, may_say_no=may_say_no)
        return os.fsdecode(answer).removesuffix("\n")

    def resolve(self, name: str) -> str | None:
        return self.git("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}", may_say_no=True) or None

    def current_branch(self) -> str:
        """Empty on a detached HEAD."""
        return self.git("branch", "--show-current")

    def tree(self, commit: str) -> Tree:
        lines = (line.split("\t", 1) for line in self.git("ls-tree", "-rz", commit).split("\0") if line)
        return {path: Entry(about.split()[0], about.split()[2]) for about, path in lines}

    def ignored(self, paths: Collection[str]) -> set[str]:
        """Those that git is told to ignore, and does not track."""
        if self.bare:
            return set()
        asked = b"".join(os.fsencode(f"./{path}\0") for path in paths)
        answer = self.git("check-ignore", "-z", "--stdin", stdin=asked, may_say_no=True)
        return {path.removeprefix("./") for path in answer.split("\0") if path}

    def before_each_change(self, head: str, paths: Collection[str], since: float) -> list[str]:
        """The parent of each commit that has changed one of these files since a time, newest first."""
        asked = b"".join(os.fsencode(f"{line}\n") for line in (head, "--", *(f":(literal){path}" for path in paths)))
        changes = self.git("rev-list", "--first-parent", f"--max-age={int(since)}", "--stdin", stdin=asked).split()
        return [parent for commit in changes if (parent := self.resolve(f"{commit}^"))]

    def store(self, path: str, content: bytes, standing: Entry | None) -> str:
        """The blob that `git add` would make of a file."""
        if standing and standing.blob == hashlib.new(self._hash, b"blob %d\0%b" % (len(content), content)).hexdigest():
            return standing.blob  # spares a process for each file that has not changed
        return self.git("hash-object", "-w", "--stdin", f"--path={path}", stdin=content)

    def commit(self, parent: str | None, changes: Mapping[str, Entry | None], message: str, time: float) -> str:
        """None deletes a file. The same arguments always give the same commit."""
        gone = Entry("0", "0" * 2 * hashlib.new(self._hash).digest_size)
        lines = b"".join(os.fsencode(f"{' '.join(entry or gone)}\t{path}\0") for path, entry in changes.items())
        with tempfile.TemporaryDirectory(prefix="hillstep-") as folder:
            index = {"GIT_INDEX_FILE": f"{folder}/index"}
            self.git("read-tree", parent or "--empty", env=index)
            self.git("update-index", "-z", "--index-info", stdin=lines, env=index)
            tree = self.git("write-tree", env=index)
        facts = {"NAME": NAME, "EMAIL": EMAIL, "DATE": f"@{int(time)} +0000"}
        env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in facts.items()}
        parents = ["-p", parent] if parent else []
        return self.git("commit-tree", "--no-gpg-sign", *parents, tree, stdin=message.encode(), env=env)

    def may_replace(self, old: str, new: str, mark: str) -> bool:
        """Whether a branch can go from one commit to the other without dropping a commit that is not ours."""
        if self.git("merge-base", old, new, may_say_no=True) == old:
            return True
        committer, *message = self.git("rev-list", "-1", "--format=%ce%n%B", old).splitlines()[1:]
        return committer == EMAIL and mark in message

    @cached_property
    def _hash(self) -> str:
        return self.git("rev-parse", "--show-object-format")
