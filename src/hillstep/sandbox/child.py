"""Inside the confined process: give up access, call the entry point and say why it failed."""

import faulthandler
import importlib
import os
import pkgutil
import resource
import signal
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from hillstep.errors import Crash
from hillstep.sandbox import FAILURE_FILE, crashes, guard, linux
from hillstep.text import IDEA_OUTPUT

MAX_FILE_BYTES = 32 * 2**30
_PACKAGE = Path(__file__).parents[1]
_SYSTEM = ("/usr", "/lib", "/lib64", "/bin", "/sbin", "/etc", "/opt", "/nix/store", "/proc", "/sys")
DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")
_RESOLVER = Path("/etc/resolv.conf")  # often a link into /run
_SEMAPHORES = Path("/dev/shm")  # multiprocessing's locks live here


def run(order: dict[str, Any]) -> NoReturn:
    note = Path(FAILURE_FILE).absolute()

    def fail(crash: Crash) -> NoReturn:
        try:
            note.write_text(f"{crashes.ground(crash)}\n{crash}", errors="replace")
        finally:
            os._exit(1)

    try:
        linux.be_expendable()
        faulthandler.register(signal.SIGUSR1, all_threads=False)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if resource.getrlimit(resource.RLIMIT_FSIZE)[0] == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_FILE_BYTES, MAX_FILE_BYTES))
        installed = (*_SYSTEM, sys.prefix, sys.base_prefix, *sys.path, str(_PACKAGE))
        read = [Path(path).resolve() for path in (*installed, *order["read"])]
        read += [_RESOLVER.resolve()] if order["network"] else []
        write = [Path(path).resolve() for path in (*DEVICES, *order["write"])]
        deny = [Path(path).resolve() for path in order["deny"]]
        if order["own_shared_memory"] and not any(path.is_relative_to(_SEMAPHORES) for path in (*read, *write)):
            linux.own_shared_memory()
        linux.landlock(read, [*write, _SEMAPHORES], deny, order["network"])
        guard.install(read, write, deny, fail)
        pkgutil.resolve_name(order["entry"])(**order["arguments"])
        sys.stdout.flush()
    except BaseException as error:
        if isinstance(error, Crash) and _raised_by_hillstep(error):
            fail(error)
        traceback.print_exc()
        fail(Crash(IDEA_OUTPUT + describe(error)))
    os._exit(0)  # without waiting for threads or exit handlers that the idea left


def become(order: dict[str, Any]) -> NoReturn:
    """Turns into another program, unconfined."""
    try:
        linux.be_expendable()
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and that would be inherited
            signal.signal(number, signal.SIG_DFL)
        os.execve(order["command"][0], order["command"], order["env"])
    except (OSError, ValueError) as error:
        Path(FAILURE_FILE).write_text(f"crash\nit could not be started: {error}", errors="replace")
    finally:
        os._exit(1)


def _raised_by_hillstep(error: BaseException) -> bool:
    return Path(traceback.extract_tb(error.__traceback__)[-1].filename).is_relative_to(_PACKAGE)


def describe(error: BaseException) -> str:
    """The error in one line, with its place in the idea's own files and any notes that it carries."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename).is_relative_to(sys.path[0])]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    notes = list(getattr(error, "__notes__", []))
    if isinstance(error, OSError) and "Permission denied" in str(error):
        notes.append("Ideas may not read the data or the workspace, nor write outside their working directory.")
    return ". ".join([f"{type(error).__name__}: {str(error)[:500]}{place}", *notes])


def load_idea(folder: str) -> ModuleType:
    """Imports `idea.py` afresh, with the helpers beside it, so that it remembers nothing from an earlier call."""
    if sys.path[0] != folder:
        sys.path.insert(0, folder)
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(folder + os.sep):
            del sys.modules[name]
    return importlib.import_module("idea")
