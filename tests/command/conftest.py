import pytest
from support.projects import project


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """A project in which no run has begun. The scorer's copies go where pytest clears them."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return project(tmp_path / "my project")
