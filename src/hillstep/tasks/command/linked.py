"""Whether the files under `read` paths are still those of the baseline, however many and large they are.

The run's fingerprints cover the content of small paths only, since they are taken afresh before and after each trial.
"""

import json
from collections.abc import Sequence
from pathlib import Path

from hillstep import files
from hillstep.errors import UserError
from hillstep.sandbox import reach

RECORD = "read.json"
HASHED_BYTES = 2 << 30  # of the smallest files. The others count as changed when their time of modification does


def record(paths: Sequence[Path], without: Sequence[Path], root: Path, shared: Path) -> None:
    marks, total = {}, 0
    for name, (size, time) in sorted(_stamps(paths, without, root).items(), key=lambda item: item[1]):
        total += size
        marks[name] = size, time, files.file_digest(root / name) if total <= HASHED_BYTES else None
    files.write(shared / RECORD, json.dumps(marks))


def refuse_changed(paths: Sequence[Path], without: Sequence[Path], root: Path, shared: Path) -> None:
    if not (shared / RECORD).exists():  # the run began under an earlier hillstep
        return
    then, now = files.read_json(shared / RECORD), _stamps(paths, without, root)

    def same(name: str) -> bool:
        size, time, digest = then[name]
        return now[name] == (size, time) or (now[name][0] == size and digest == files.file_digest(root / name))

    if changed := sorted(then.keys() ^ now.keys()) or [name for name in now if not same(name)]:
        raise UserError(
            f"{changed[0]} was changed, added or removed after the baseline, so new scores would not compare with the "
            "old. Put back the original, or start another run with `hillstep new`."
        )


def _stamps(paths: Sequence[Path], without: Sequence[Path], root: Path) -> dict[str, tuple[int, int]]:
    members = (each for path in paths for each in reach.members(path) if not any(map(each.is_relative_to, without)))
    found = {each.relative_to(root) if each.is_relative_to(root) else each: each.stat() for each in members}
    return {str(name): (info.st_size, info.st_mtime_ns) for name, info in found.items()}
