"""Whole `hillstep train` processes with task=command, in a repository of 5,000 files, with a scorer that takes no time.

So all of the time is hillstep's. It is given beside that of starting Python and importing hillstep's command.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

FILES, TRIALS = 5000, 20
HILLSTEP = (sys.executable, "-P", "-m", "hillstep")


def timed(root: Path, *command: str) -> tuple[float, bytes]:
    began = time.perf_counter()
    env = os.environ | {"TMPDIR": str(root.parent)}
    output = subprocess.run(command, cwd=root, env=env, check=True, capture_output=True).stdout
    return time.perf_counter() - began, output


def make_repository(root: Path) -> None:
    for number in range(FILES):
        path = root / f"package{number % 25}" / f"part{number % 250}" / f"module{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"VALUE = {number}\n" * 150)
    (root / "answer.txt").write_text("score: 0\n")
    timed(root, "git", "init")
    timed(root, "git", "add", ".")
    timed(root, "git", "-c", "user.name=A", "-c", "user.email=a@example.org", "commit", "-m", "Begin")
    timed(root, *HILLSTEP, "init", "task=command", "command.editable=answer.txt", "command.run=cat answer.txt")


def main() -> None:
    seconds = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        make_repository(root := Path(folder, "repository"))
        seconds["baseline, with both copies of the tree"].append(timed(root, *HILLSTEP, "train")[0])
        for trial in range(1, TRIALS + 1):
            (root / "answer.txt").write_text(f"score: {trial * (-1) ** trial}\n")
            spent, output = timed(root, *HILLSTEP, "train", "--json", "-m", f"Idea {trial}")
            seconds[json.loads(output)["status"]].append(spent)
            seconds["start"].append(timed(root, sys.executable, "-P", "-c", "import hillstep.cli.research")[0])
    for name, times in seconds.items():
        print(f"{name}: {median(times):.2f} s, {median(times) / median(seconds['start']):.1f} starts (of {len(times)})")


if __name__ == "__main__":
    main()
