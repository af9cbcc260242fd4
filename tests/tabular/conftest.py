import pytest
from support.sales import sales_workspace


@pytest.fixture
def lab(tmp_path):
    return sales_workspace(tmp_path)
