"""A run's own bare git repository: one commit and one ref for each trial.

It uses git's plumbing only, with no user config, so hooks, signing and a missing `user.name` have no effect, and
the user's HEAD, index and files are never touched.
"""

import io
import json
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from hillstep import files, git
from hillstep.git import GitError
from hillstep.loop.idea import NOTES, Executable

_EXECUTABLE = "100755"
_REMEMBERED = 15
_COMMIT = re.compile(rb"^[0-9a-f]{40,64}\n", re.MULTILINE)  # every line of a diff has a prefix, so none looks like this
_git = partial(git.run, apart=True)


@dataclass(frozen=True)
class History:
    path: Path
    folder: str  # the editable folder: commits hold the idea under it, as the workspace does. "" is the root
    _recent: dict[str, Mapping[str, bytes]] = field(default_factory=dict, compare=False)  # an iteration rereads a few
    _mirrored: dict[Path, bool] = field(default_factory=dict, compare=False)  # whether it has all that came before

    def commit(self, trial: int, idea: Mapping[str, bytes], title: str, parent: str | None) -> str:
        if not self.path.exists():
            with files.staged(self.path) as draft:
                _git("init", "--bare", "--quiet", "--template=", "--initial-branch=main", draft)
        ref = f"refs/trials/{trial}"
        self._unlock(ref)
        stream = [
            f"commit {ref}\nmark :1\ncommitter hillstep <hillstep@localhost> {int(time.time())} +0000\n".encode(),
            _data(f"{title}\n\nTrial {trial} of run {self.path.parent.name}.\n".encode()),
            f"from {parent}\n".encode() if parent else b"",
            b"deleteall\n",
        ]
        for name, content in idea.items():
            quoted = json.dumps(self._path(name), ensure_ascii=False)
            stream += [
                f"M {_EXECUTABLE if isinstance(content, Executable) else 100644} inline {quoted}\n".encode(),
                _data(content),
            ]
        stream.append(b"\nget-mark :1\ndone\n")
        commit = self._git("fast-import", "--quiet", "--force", "--done", stdin=b"".join(stream)).decode().strip()
        self._recent[commit] = dict(sorted(idea.items()))
        return commit

    def read(self, commit: str) -> Mapping[str, bytes]:
        """The idea's files at a commit."""
        if (found := self._recent.pop(commit, None)) is None:
            tree = f"{commit}:{self.folder}"
            entries = [line.split("\t", 1) for line in self._git("ls-tree", "-rz", tree).decode().split("\0") if line]
            blobs = zip(entries, self._blobs([about.split()[2] for about, _ in entries]), strict=True)
            found = {name: Executable(blob) if about.startswith(_EXECUTABLE) else blob for (about, name), blob in blobs}
        for old in list(self._recent)[:-_REMEMBERED]:
            self._recent.pop(old, None)
        self._recent[commit] = found
        return dict(found)

    def read_each(self, commits: Sequence[str], name: str) -> list[bytes]:
        """One file at each of many commits."""
        return self._blobs([f"{commit}:{self._path(name)}" for commit in commits])

    def missing(self, commits: Sequence[str]) -> list[str]:
        """Those of these commits that do not resolve."""
        answers = self._git("cat-file", "--batch-check", stdin="".join(f"{c}\n" for c in commits).encode())
        return [line.split()[0] for line in answers.decode().splitlines() if line.endswith("missing")]

    def diff(self, old: str, new: str) -> str:
        """The change in the code."""
        return self._git("diff", old, new, "--", f":(exclude){self._path(NOTES)}").decode(errors="replace")

    def diff_each(self, pairs: Sequence[Sequence[str]]) -> list[str]:
        """The change in the code of each pair's first commit from its second, or from its own parent without one."""
        output = self._git(
            *("diff-tree", "--stdin", "--always", "--root", "--patch", "--no-prefix"),
            *("--", f":(exclude){self._path(NOTES)}"),
            stdin="".join(f"{' '.join(pair)}\n" for pair in pairs).encode(),
        )
        return [diff.decode(errors="replace") for diff in _COMMIT.split(output)[1:]]

    def point(self, ref: str, commit: str) -> None:
        self._unlock(ref)
        self._git("update-ref", ref, commit)

    def mirror(self, root: Path, run: str, trial: int, commit: str, parent: str | None, best: bool) -> None:
        """Copies a trial into the workspace's repository, where there is one and it can be written to.

        A fetch looks at every ref on both sides, so a command makes one, and from then on sends each trial by itself.
        """
        if not (root / ".git").exists():
            return
        branch, trials = f"refs/heads/hillstep/{run}", f"refs/hillstep/{run}"
        there = ("-C", str(root), "-c", "core.hooksPath=/dev/null", "-c", "protocol.file.allow=always")
        in_step, self._mirrored[root] = self._mirrored.get(root), False
        with suppress(GitError):
            if in_step:
                wanted = f"{commit}\n^{parent}\n" if parent else f"{commit}\n"
                pack = self._git("pack-objects", "--revs", "--stdout", "--quiet", stdin=wanted.encode())
                _git(*there, "unpack-objects", "-q", stdin=pack)
                _git(*there, "update-ref", f"{trials}/{trial}", commit)
            elif in_step is None or best:  # after a failure, only a keep is worth another try
                fetch = (*there, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc")
                _git(*fetch, "--no-recurse-submodules", self.path, f"+refs/trials/*:{trials}/*")
            else:
                return
            self._mirrored[root] = True
            if best or not in_step:
                # The branch moves only while it ends in a commit of ours and is not checked out.
                tip = _git(*there, "for-each-ref", "--format=%(committername)%(worktreepath)", branch).strip()
                if tip in (b"", b"hillstep"):
                    main = commit if best else self._git("rev-parse", "--verify", "refs/heads/main").decode().strip()
                    _git(*there, "update-ref", branch, main)

    def _path(self, name: str) -> str:
        return f"{self.folder}/{name}" if self.folder else name

    def _unlock(self, ref: str) -> None:
        """The workspace's lock is held, so any lock of git's was left by a killed process."""
        for name in (ref, "HEAD"):
            (self.path / f"{name}.lock").unlink(missing_ok=True)

    def _blobs(self, names: Sequence[str]) -> list[bytes]:
        stream = io.BytesIO(self._git("cat-file", "--batch", stdin="".join(f"{n}\n" for n in names).encode()))
        blobs = []
        for name in names:
            size = stream.readline().split()[-1]
            if not size.isdigit():
                raise GitError(f"{name} is missing from {self.path}")
            blobs.append(stream.read(int(size) + 1)[:-1])
        return blobs

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return _git(f"--git-dir={self.path}", "-c", "core.fsync=committed,reference", *arguments, stdin=stdin)


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)
