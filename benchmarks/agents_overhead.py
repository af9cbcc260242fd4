"""hillstep's own time for a turn, the agent and the evaluation aside, on the demo task.

    python benchmarks/agents_overhead.py [--trials 1000] [--turns 10]

The agent is a shell command that appends two lines, and its time is counted too. The evaluation is replaced by a fixed
verdict. All else is real: the prompt, the scratch copy, the warden, the journal, git and the TSV files.
"""

import argparse
import dataclasses
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from statistics import median
from unittest.mock import patch

from hillstep.agents.driver import Driver
from hillstep.agents.team import make_team
from hillstep.loop import beginning, brief, worker
from hillstep.loop.events import Recorded, Spending, Turn, Verdict
from hillstep.loop.selection import select
from hillstep.loop.state import Trial

AGENT = ["sh", "-c", 'cd descriptors; echo "x = $$" >> idea.py; echo "# $$ $(cat idea.md)" > idea.md', "{prompt}"]
REASON = "0.41% ± 0.52% better than trial 1, which is within noise"
NEAR_MISS = Verdict("discard", "noise", REASON, against=1, score=0.45, size=150, gain=0.004)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="in the journal before the first timed turn")
    parser.add_argument("--turns", type=int, default=10)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for command in (["init", "."], ["train"]):
            subprocess.run([sys.executable, "-m", "hillstep", *command], cwd=folder, check=True, capture_output=True)
        subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
        limits = [f"autoresearch.max_iterations={args.trials + args.turns + 1}", "autoresearch.patience=0"]
        run = beginning.verify(select(Path(folder).resolve(), [f"agent.command={json.dumps(AGENT)}", *limits]))
        for number in range(2, args.trials + 1):
            run.append(Turn(agent="sh", outcome="idea", spending=Spending(0.1, 20_000, 2_000)))
            run.append(dataclasses.replace(run.trial().idea, trial=number, parent=1, author="sh"))
            run.append(Recorded(trial=number, verdict=NEAR_MISS))
        verdict = json.dumps(vars(NEAR_MISS))
        with patch.object(run.launcher, "start", lambda entry, job, cargo: (job / worker.VERDICT).write_text(verdict)):
            ends = [os.times() for step in Driver(run, make_team(run)).drive() if isinstance(step, Trial)]
        turn = median(end.elapsed - start.elapsed for start, end in pairwise(ends))
        processor = median(sum(end[:4]) - sum(start[:4]) for start, end in pairwise(ends))  # children included
        starts = []
        for _ in range(args.turns):
            began = time.perf_counter()
            subprocess.run([sys.executable, "-c", ""], check=True)
            starts.append(time.perf_counter() - began)
        prompt = max(path.stat().st_size for path in run.folder.glob("turns/*.md"))
        print(f"the median turn after {args.trials:,} trials: {turn:.2f} s, with {processor:.2f} s of processor time")
        print(f"that is {turn / median(starts):.1f} starts of a bare Python")
        print(f"brief: {len(brief.brief(run, driven=True).encode()):,} bytes; whole prompt: {prompt:,} bytes")


if __name__ == "__main__":
    main()
