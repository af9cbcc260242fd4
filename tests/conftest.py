import pytest

pytest.register_assert_rewrite("support.workspaces")

from support.workspaces import toy_workspace  # noqa: E402


@pytest.fixture
def fresh(tmp_path):
    """A workspace for the toy task, in which no run has begun."""
    return toy_workspace(tmp_path / "work space")


@pytest.fixture
def toy(fresh):
    """The same, with a baseline that scored 10."""
    fresh("train")
    return fresh
