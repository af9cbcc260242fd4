"""Kills `train.py` at seeded random moments, and checks after each that the next command recovers in full.

Half of the kills take the command alone, as an agent's shell does. The others take its worker too, as a scheduler does.
"""

import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress

import materials
import psutil

from hillstep.chemistry import elements
from hillstep.sandbox.linux import adopt_orphans


def family():
    members = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.status() != psutil.STATUS_ZOMBIE:
                members.append(process)
    return members


def git(root, *arguments):
    return subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True, check=True).stdout


def kill_one(root, delay, whole_family):
    """Returns where the run stood after the kill."""
    before = len(materials.script(root, "run_status.py")[1]["trials"])
    with subprocess.Popen([sys.executable, "train.py"], cwd=root, stdout=subprocess.DEVNULL) as command:
        time.sleep(delay)
        for process in family() if whole_family else [command]:
            with suppress(psutil.Error):
                if process is command or any(word.endswith(("train.py", "launchers")) for word in process.cmdline()):
                    process.kill()
    status = materials.script(root, "run_status.py")[1]
    return "in flight" if status["in_flight"] else "recorded" if len(status["trials"]) > before else "not submitted"


def faults(root, earlier, title):
    subprocess.run([sys.executable, "train.py"], cwd=root, capture_output=True)
    status = materials.script(root, "run_status.py")[1]
    trials, best = status["trials"], status["trials"][status["best"] - 1]
    psutil.wait_procs(family(), timeout=5)
    checks = {
        "an earlier trial changed": trials[:-1] == earlier,
        "the trial is lost or doubled": [trial["title"] for trial in trials[len(earlier) :]] == [title],
        "the trial crashed": trials[-1]["status"] != "crash",
        "the idea is not the best": not git(
            root, "diff", "--stat", f"{best['commit']}:descriptors/idea.py", "descriptors/idea.py"
        ),
        "results.tsv is behind": (root / "runs" / status["run"] / "results.tsv").read_text().count("\n")
        == len(trials) + 1,
        "the user's files changed": git(root, "status", "--porcelain", "notes.txt") == "AM notes.txt\n",
        "a process is left": not family(),
    }
    return trials, [fault for fault, passed in checks.items() if not passed]


def main():
    parser = materials.parser(__doc__)
    parser.add_argument("--kills", type=int, default=100)
    args = parser.parse_args()
    adopt_orphans()
    rng, moments, failed = random.Random(0), Counter(), 0
    with materials.workspace(args.data, "steels") as root:
        (root / "notes.txt").write_text("staged")
        git(root, "add", "notes.txt")
        (root / "notes.txt").write_text("edited")
        template = (root / "descriptors/idea.md").read_text().partition("\n")[2]
        materials.script(
            root,
            "train.py",
            "autoresearch.max_iterations=0",
            "autoresearch.patience=0",
            "autoresearch.validation_patience=0",
        )
        materials.write_idea(root, "blocks.stoichiometry(c)")
        seconds, _ = materials.script(root, "train.py", "-m", "How long an iteration takes")
        trials = materials.script(root, "run_status.py")[1]["trials"]
        for kill in range(args.kills):
            materials.write_idea(root, f"blocks.statistics(c, {rng.sample(elements.property_names(), 4)})")
            (root / "descriptors/idea.md").write_text(f"# Idea {kill}\n{template}")
            moments[kill_one(root, rng.uniform(0, 1.15 * seconds), whole_family=kill % 2)] += 1
            trials, found = faults(root, trials, f"Idea {kill}")
            failed += bool(found)
            if found:
                print(f"kill {kill}: {', '.join(found)}", flush=True)
    print(f"{args.kills - failed} of {args.kills} kills were recovered from in full. The trial was: {dict(moments)}")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
