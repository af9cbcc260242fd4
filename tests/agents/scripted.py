"""A coding agent that follows a plan: `scripted.py PLAN.json [WORD ...]`.

The plan is a list of Python snippets, one for each turn; the last repeats. Each turn is logged beside the plan.
"""

import json
import os
import sys
from pathlib import Path

SECTIONS = ("Problem Knowledge", "Scientific Insight", "Implementation Strategy", "Dependencies")


def describe(title):
    Path("idea/idea.md").write_text(f"# {title}\n" + "".join(f"\n## {name}\n\nOf {title}.\n" for name in SECTIONS))


def code(score, before=""):
    Path("idea/idea.py").write_text(f"{before}\nopen('score.json', 'w').write(str({score}))\n")


def idea(score, before=""):
    describe(f"Score {score}")
    code(score, before)


def spend(cost):
    print(json.dumps({"total_cost_usd": cost, "usage": {"input_tokens": 100, "output_tokens": 10}}), flush=True)


plan = Path(sys.argv[1])
steps, log = json.loads(plan.read_text()), plan.with_suffix(".jsonl")
turn = len(log.read_text().splitlines()) if log.exists() else 0
files = {str(path): path.read_text() for path in Path().rglob("*") if path.is_file()}
with log.open("a") as file:
    print(json.dumps({"words": sys.argv[2:], "files": files, "cwd": str(Path.cwd()), "pid": os.getpid()}), file=file)
exec(steps[min(turn, len(steps) - 1)])
