import pytest
from support.gpt import write_corpus


@pytest.fixture(scope="module")
def gpt_root(tmp_path_factory):
    """A workspace with a tiny corpus. Its ideas get one thread, which keeps a busy machine from stalling them."""
    pytest.importorskip("torch")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        yield write_corpus(tmp_path_factory.mktemp("gpt"))
