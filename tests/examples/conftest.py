import shutil
from pathlib import Path

import pytest
from support.workspaces import Workspace

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(tmp_path):
    """Copies an example out, as its README says to."""

    def copy(name, to="copy"):
        leftovers = shutil.ignore_patterns("runs", "__pycache__")
        return Workspace(shutil.copytree(EXAMPLES / name, tmp_path / to, ignore=leftovers), ".")

    return copy
