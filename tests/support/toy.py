"""The smallest task there is, plugged in as a user would plug in their own. Its idea reports its own score."""

import json
from dataclasses import dataclass
from pathlib import Path

from hillstep import files
from hillstep.sandbox import Access, Limits, confined
from hillstep.tasks import Goal, Measurement, Prepared


@dataclass
class Settings:
    flavour: str = "plain"


class Toy:
    blocks = {"toy": Settings}  # noqa: RUF012
    editable, starter, contract = "idea", Path(__file__).parent / "starter", "Write the score to score.json."
    name, description, demo, seconds = "toy", "Make the number small.", False, 0
    goal = Goal("loss", True, "test_loss")

    def __init__(self, config, root):
        self.root, self.seconds_allowed = root, config["autoresearch"]["trial_seconds"] or 60

    def inputs(self):
        return {"data.txt": files.file_digest(self.root / "data.txt")}

    def prepare(self):
        return Prepared({"Data": "There is next to none."})

    def load(self, bench):
        return Candidate(self, bench)

    def check(self, bench):
        return {"loss": self.load(bench).measure(0).score}

    def references(self):
        return {}

    def exhibits(self, benches):
        return []

    def test_fingerprint(self):
        path = self.root / "test.txt"
        return files.file_digest(path) if path.exists() else None

    def test(self, bench, output):
        score = self.load(bench).measure(0).score + 0.5
        output.write_text(f"predicted\n{score}\n")
        return Measurement(score)


class Candidate:
    size = fingerprint = None

    def __init__(self, task, bench):
        self.task, self.bench = task, bench

    def measure(self, seed):
        access = Access(
            read=[self.bench.idea, self.task.root / "gates"], deny=[self.task.root], env={"SEED": str(seed)}
        )
        entry, arguments = "hillstep.sandbox.child:load_idea", {"folder": str(self.bench.idea)}
        limits = Limits(self.task.seconds_allowed)
        with confined(entry, arguments, log=self.bench.log, limits=limits, access=access) as child:
            child.wait()
            return Measurement(json.loads(child.output("score.json").read_text()))

    def audit(self):
        return None
