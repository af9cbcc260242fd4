"""The kernel's help, where there is some: Landlock, and ties between parent and child. Elsewhere these do nothing.

Constants are from the kernel's include/uapi/linux/{landlock,prctl,capability,sched,mount,seccomp,filter,audit}.h.
"""

import ctypes
import errno
import os
import platform
import signal
import struct
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

LINUX = sys.platform == "linux"
_libc = ctypes.CDLL(None, use_errno=True)

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on x86-64 and Arm
_SET_PDEATHSIG, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 1, 36, 38
_NEW_MOUNTS, _NEW_IPC, _NEW_USER = 0x20000, 0x8000000, 0x10000000
_RECURSIVE_SLAVE = 1 << 14 | 1 << 19  # later mounts of the machine's are seen, and none of ours goes back

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1 << 0, 1 << 1, 1 << 2, 1 << 3, 1 << 14
_MAKE_DEVICES = 1 << 6 | 1 << 11
_READ = _EXECUTE | _READ_FILE | _READ_DIR
_ON_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE


# By machine: its audit number, and the calls that can leave something behind although no file is written. They are
# System V memory, semaphores and queues; POSIX queues; sockets; keys; io_uring; and changes to a file's mode, owner,
# times and extended attributes.
_TRACES = {
    "x86_64": (
        0xC000003E,
        "29 30 64 65 66 220 68 69 240 41 248 249 250 425 90 91 268 92 93 94 260 132 235 261 280 188 189 190",
    ),
    "aarch64": (0xC00000B7, "194 196 190 193 191 192 186 189 180 198 217 218 219 425 52 53 54 55 88 5 6 7"),
}
_NEWER_CALLS = 452  # from here on they seem not to exist, and the C library uses the older ones
_SET_SECCOMP, _FILTER, _ALLOW, _ERRNO = 22, 2, 0x7FFF0000, 0x50000
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06


def _prctl(option: int, value: int) -> None:
    _libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def _syscall(number: int, *arguments: int | bytes | None) -> int:
    result = _libc.syscall(*(ctypes.c_long(a) if isinstance(a, int) else a for a in (number, *arguments)))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return int(result)


def adopt_orphans() -> None:
    """Has descendants that lose their parent come to this process, so that a daemon cannot slip away."""
    if LINUX:
        _prctl(_SET_CHILD_SUBREAPER, 1)


def be_expendable() -> None:
    """Has this process die with its parent, and be the first to go when memory runs out."""
    if LINUX:
        _prctl(_SET_PDEATHSIG, signal.SIGKILL)
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")


def own_shared_memory() -> None:
    """Gives this process an empty /dev/shm and System V memory that end with it, where namespaces are allowed."""
    if not LINUX:
        return
    if not (pid := os.fork()):  # a failure half way cannot be undone, so a child tries first
        try:
            os._exit(not _unshare())
        finally:
            os._exit(1)
    if not os.waitpid(pid, 0)[1]:
        _unshare()


def _unshare() -> bool:
    user, group = os.geteuid(), os.getegid()
    if _libc.unshare(_NEW_MOUNTS | _NEW_IPC | (_NEW_USER if user else 0)):
        return False
    if user:
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            Path("/proc/self", name).write_text(text)
    if _libc.mount(None, b"/", None, ctypes.c_ulong(_RECURSIVE_SLAVE), None):
        return False
    return not _libc.mount(b"shm", b"/dev/shm", b"tmpfs", ctypes.c_ulong(0), None)


def leave_no_trace() -> None:
    """Refuses this process, and all that it starts, what Landlock lets through and would outlast it."""
    if not LINUX or platform.machine() not in _TRACES:
        return
    machine, calls = _TRACES[platform.machine()]
    missing, refused = (_RETURN, 0, 0, _ERRNO | errno.ENOSYS), (_RETURN, 0, 0, _ERRNO | errno.EPERM)
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, machine), missing, (_LOAD, 0, 0, 0)]
    steps += [(_IF_AT_LEAST, 0, 1, _NEWER_CALLS), missing]
    steps += [step for call in calls.split() for step in ((_IF_EQUAL, 0, 1, int(call)), refused)]
    steps.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *step) for step in steps))
    _prctl(_SET_NO_NEW_PRIVS, 1)
    _libc.prctl(_SET_SECCOMP, ctypes.c_ulong(_FILTER), struct.pack("HP", len(steps), ctypes.addressof(code)))


def landlock_version() -> int:
    """The kernel's Landlock ABI, or 0 without one."""
    try:
        return _syscall(_CREATE_RULESET, None, 0, 1) if LINUX else 0
    except OSError:
        return 0


def confinement() -> str:
    """What a child gets on this machine, as a trial records it."""
    return "landlock" if landlock_version() else "portable"


def landlock(read: Sequence[Path], write: Sequence[Path], deny: Sequence[Path], network: bool = False) -> None:
    """Confines this process and all that it starts, for good."""
    version = landlock_version()
    if not version:
        return
    handled = (1 << min(12 + version, 15)) - 1  # versions 2 and 3 each added a right; device ioctls stay free
    tcp = 0b11 if version >= 4 and not network else 0  # bind and connect
    scopes = 0b11 if version >= 6 else 0  # abstract sockets and signals
    attributes = struct.pack("=QQQ", handled, tcp, scopes)
    ruleset = _syscall(_CREATE_RULESET, attributes, len(attributes), 0)
    for roots, rights in ((read, _READ), (write, handled & ~_MAKE_DEVICES)):
        for root in roots:
            for path, granted in _around(root, rights, deny):
                with suppress(OSError):  # a path that is not there grants nothing
                    _allow(ruleset, path, granted)
    _prctl(_SET_NO_NEW_PRIVS, 1)
    _drop_privileges()
    _syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _around(path: Path, rights: int, deny: Sequence[Path]) -> Iterator[tuple[Path, int]]:
    """Landlock only allows. A denied path inside an allowed folder is left out by allowing all that is beside it."""
    if path in deny:
        return
    inside = [denied for denied in deny if denied.is_relative_to(path)]
    if not inside:
        yield path, rights
    elif path.is_dir():
        yield path, _READ_DIR
        for entry in path.iterdir():
            if not entry.is_symlink():  # a link's target has its own rule, or none
                yield from _around(entry, rights, inside)


def _allow(ruleset: int, path: Path, rights: int) -> None:
    handle = os.open(path, getattr(os, "O_PATH", 0))
    try:
        _syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights if path.is_dir() else rights & _ON_FILES, handle), 0)
    finally:
        os.close(handle)


def _drop_privileges() -> None:
    """Root keeps only its access to files. With more it could read other processes' environments through /proc."""
    if os.geteuid() == 0:
        dac_override = 1 << 1
        header = ctypes.create_string_buffer(struct.pack("=Ii", 0x20080522, 0))
        for kept in (dac_override, 0):  # a container may not have granted even that
            if _libc.capset(header, struct.pack("=6I", kept, kept, 0, 0, 0, 0)) == 0:
                return
