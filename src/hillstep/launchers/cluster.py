"""Connecting to Ray: joining a cluster, or starting one on this machine that no other can reach."""

import atexit
import logging
import os
import secrets
import site
import socket
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

from hillstep import files
from hillstep.errors import UserError

CONNECT_SECONDS, JOIN_SECONDS = 3, 20
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Keeps what starts here on loopback, and stops Ray from finding its own address by a route to a public one.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Under `uv run`, Ray would upload the working directory, and the test split with it.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
_OPTIONS: dict[str, Any] = {"namespace": "hillstep", "log_to_driver": False, "logging_level": logging.ERROR}


def secluded(folder: Path) -> dict[str, str]:
    """The environment for Ray's daemons on a private cluster, whose state goes in `folder`.

    Even with usage statistics off, a head node asks three clouds' metadata services where it is, unless this file is
    in its home folder.
    """
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    home = {"HOME": str(folder), "PYTHONUSERBASE": site.getuserbase()}
    return QUIET | home | {"RAY_TMPDIR": str(folder), "RAY_worker_niceness": "0"}  # trials would inherit a niceness


def start(cpus: int) -> Path:
    """Starts a cluster of one node that ends with this process. Returns its temporary folder."""
    folder = Path(tempfile.mkdtemp(prefix="hs-", dir="/tmp"))  # short, since it holds sockets
    atexit.register(files.remove, folder)
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with _environment(secluded(folder) | token), chdir(folder):
        ray = _quiet_ray()
        ray.init("local", num_cpus=cpus, include_dashboard=False, object_store_memory=512 << 20, **_OPTIONS)
    atexit.register(ray.shutdown)
    return folder


def join(address: str) -> None:
    advice = "Check launcher.address, and that `ray status` works on this machine, which must be a node of the cluster."
    host, _, port = address.rpartition(":")
    if address != "auto":
        if not (host and port.isdecimal() and int(port) < 2**16) or "://" in address:
            raise UserError(f"launcher.address is '{address}'. Give the head node's HOST:PORT, or auto.")
        try:
            socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
        except OSError as error:  # Ray itself would keep trying for minutes
            raise UserError(f"No Ray cluster answers at {address}: {error.strerror or error}. {advice}") from error
    failures: list[Exception] = []

    def connect() -> None:
        try:
            ray.init(address, **_OPTIONS)
        except Exception as error:
            failures.append(error)

    with _environment(QUIET), chdir("/"):  # Ray would have its workers import from the working directory
        ray = _quiet_ray()
        thread = threading.Thread(target=connect, daemon=True)
        thread.start()
        thread.join(JOIN_SECONDS)
    if failures or thread.is_alive():
        cause = " ".join(str(failures[0]).split()).rstrip(".") if failures else f"no answer in {JOIN_SECONDS} s"
        raise UserError(f"The Ray cluster at {address} cannot be joined: {cause}. {advice}")


def _quiet_ray() -> Any:
    """Ray reads its environment on import. No option keeps its notices off standard output, which carries results."""
    import ray

    ray._private.worker._worker_logs_enabled = False
    return ray


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)
