import os
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil
import pytest

from hillstep.errors import Crash
from hillstep.sandbox import Access, Limits, confined, linux

needs_landlock = pytest.mark.skipif(not linux.landlock_version(), reason="this kernel has no Landlock")


@pytest.fixture
def attempt(tmp_path):
    """Runs code as an idea beside a labels file, and returns what it printed."""
    idea, log = tmp_path / "idea", tmp_path / "idea.log"
    idea.mkdir()
    (tmp_path / "labels.csv").write_text("secret labels")

    def run(code, seconds=30, memory_gb=None, read=(), deny=(tmp_path,), output=None):
        (idea / "idea.py").write_text(f"ROOT = {str(tmp_path)!r}\n" + textwrap.dedent(code))
        access = Access(read=[idea, *read], deny=deny)
        entry, limits = "hillstep.sandbox.child:load_idea", Limits(seconds, memory_gb)
        with confined(entry, {"folder": str(idea)}, log=log, limits=limits, access=access) as child:
            child.wait()
            if output:
                child.output(output)
        return log.read_text()

    return run


def alive(pid):
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


def test_an_error_names_its_line(attempt):
    with pytest.raises(Crash, match=r"ZeroDivisionError: .* \(idea.py, line 2\)"):
        attempt("1 / 0")


def test_opening_labels_is_a_crash_even_if_the_error_is_caught(attempt):
    with pytest.raises(Crash, match=r"opened .*labels\.csv"):
        attempt("try:\n    open(ROOT + '/labels.csv')\nexcept BaseException:\n    pass")


@needs_landlock
@pytest.mark.parametrize("inside_an_allowed_folder", [False, True])
def test_another_program_cannot_read_labels(attempt, tmp_path, inside_an_allowed_folder):
    (tmp_path / "elements.txt").write_text("public table")
    code = "import subprocess; subprocess.run(['cat', ROOT + '/labels.csv', ROOT + '/elements.txt'])"
    printed = attempt(code, read=[tmp_path] * inside_an_allowed_folder, deny=[tmp_path / "labels.csv"])
    assert "secret labels" not in printed
    assert ("public table" in printed) == inside_an_allowed_folder


@pytest.mark.parametrize(
    "code", ["open(ROOT + '/new', 'w')", "import os; os.remove(ROOT + '/labels.csv')", "open(__file__, 'a')"]
)
def test_writing_outside_the_scratch_folder_fails(attempt, tmp_path, code):
    with pytest.raises(Crash, match="may write only"):
        attempt(code)
    assert (tmp_path / "labels.csv").exists()
    assert not (tmp_path / "new").exists()


@needs_landlock
def test_another_program_cannot_write_outside(attempt, tmp_path):
    attempt("import os; os.system(f'echo x > {ROOT}/new; echo x > {ROOT}/labels.csv')")
    assert (tmp_path / "labels.csv").read_text() == "secret labels"
    assert not (tmp_path / "new").exists()


def test_temporary_files_and_process_pools_work(attempt):
    code = """
        import multiprocessing, tempfile
        with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("fork").Pool(2) as pool:
            open(folder + "/note", "w").close()
            print(pool.map(abs, [-1, -2]))
    """
    assert "[1, 2]" in attempt(code)


def test_secrets_stay_out_of_the_environment(attempt, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "hunter2")
    printed = attempt("import os; print(dict(os.environ))")
    assert "PATH" in printed
    assert "hunter2" not in printed


@needs_landlock
def test_secrets_cannot_be_read_from_another_process(attempt):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=os.environ | {"SOME_API_KEY": "hunter2"}) as other:
        with pytest.raises(Crash, match="PermissionError"):
            attempt(f"print(open('/proc/{other.pid}/environ').read())")
        other.stdin.close()


def test_the_network_is_closed(attempt):
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(Crash, match="network"):
        attempt(f"import socket; socket.socket().connect({server.getsockname()})")


def test_a_link_to_labels_is_no_result(attempt):
    with pytest.raises(Crash, match="before it had returned"):
        attempt("import os; os.symlink(ROOT + '/labels.csv', 'result')", output="result")


STUBBORN = """
    import os, signal, subprocess
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    print(os.getpid(), subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
    while True:
        pass
"""


def test_a_stubborn_family_ends_at_the_deadline(attempt, tmp_path):
    with pytest.raises(Crash, match="timed out after 2 s"):
        attempt(STUBBORN, seconds=2)
    pids = [int(pid) for pid in (tmp_path / "idea.log").read_text().splitlines()[0].split()]
    assert len(pids) == 2
    assert not any(map(alive, pids))


def test_the_family_ends_when_the_caller_is_killed(tmp_path):
    (tmp_path / "idea.py").write_text(textwrap.dedent(STUBBORN))
    log = tmp_path / "idea.log"
    caller = f"""
        from pathlib import Path
        from hillstep.sandbox import *
        with confined("hillstep.sandbox.child:load_idea", {{"folder": {str(tmp_path)!r}}}, log=Path({str(log)!r}),
                      limits=Limits(600), access=Access(read=[Path({str(tmp_path)!r})])) as child:
            child.wait()
    """
    with subprocess.Popen([sys.executable, "-c", textwrap.dedent(caller)]) as process:
        while not (log.exists() and log.read_text().endswith("\n")):
            assert process.poll() is None
            time.sleep(0.02)
        family = [psutil.Process(int(pid)) for pid in log.read_text().split()]
        scratch = Path(family[0].cwd())
        family.append(family[0].parent())
        process.kill()
    psutil.wait_procs(family, timeout=20)
    assert not any(alive(member.pid) for member in family)
    assert not scratch.exists()


def test_memory_is_capped(attempt):
    with pytest.raises(Crash, match=r"more than 0\.2 GB"):
        attempt("import time\nhoard = [b'x' * 2**24 for _ in range(40)]\ntime.sleep(20)", memory_gb=0.2)


def test_a_flood_of_output_keeps_its_start_and_end(attempt):
    printed = attempt("print('first'); print('\\r' * 50_000_000); print('last')")
    assert printed.startswith("first")
    assert printed.endswith("last\n")
    assert len(printed) < 1_200_000
