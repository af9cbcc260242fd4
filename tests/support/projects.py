"""A small project of someone's own, for the command task. Its solver prints its own cost, and a script reports it."""

import json

from support.workspaces import Workspace, notes

SCORER = 'cost=$(sh src/solve.sh) || exit 3\necho "cost: $cost"\n'


class Project(Workspace):
    def configure(self, guards=None, autoresearch=None, **command):
        settings = {
            "defaults": [{"task": "command"}, "_self_"],
            "command": {"editable": ["src"], "run": "sh score.sh", "metric": "cost", "minimize": True} | command,
            "autoresearch": {"baseline_repeats": 1, "noise": 0} if autoresearch is None else autoresearch,
            "guards": guards or {},
        }
        self.write("run_info.yaml", json.dumps(settings))
        return self

    def idea(self, title, code):
        self.write("idea.md", notes(title))
        self.write("src/solve.sh", code)


def project(root):
    made = Project(root, "")
    made.write("score.sh", SCORER)
    made.write("src/solve.sh", "echo 10\n")
    return made.configure()
