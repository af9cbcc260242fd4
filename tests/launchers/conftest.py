import pytest


@pytest.fixture(autouse=True)
def open_gates(tmp_path):
    """So that a test which fails leaves no trial waiting, and no worker taken."""
    yield
    (tmp_path / "gates").mkdir(exist_ok=True)
    (tmp_path / "gates" / "open").touch()
