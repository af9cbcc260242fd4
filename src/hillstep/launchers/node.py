"""What runs on a Ray node. It keeps a partial copy of the workspace, and starts jobs as the local launcher does."""

import json
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from hillstep import files
from hillstep.launchers import hardware, local, transfer
from hillstep.launchers.interface import WORKER_LOG

ABANDONED_SECONDS = 300  # without a word from the coordinator, before a job has started
_DELIVERED = ".delivered.json"  # for each fixed file, its stamps at the sender and here
_AT_START = "stamps.json"


class Seat:
    """An actor that holds one job's cores and GPU. It outlives the coordinator, and ends with its job."""

    def __init__(self, scratch: str | None, key: str) -> None:
        import ray

        context = ray.get_runtime_context()
        self.node, self.handle = context.get_node_id(), context.current_actor
        home = Path(scratch or tempfile.gettempdir()).resolve() / f"hillstep-node-{self.node[:12]}"
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.root, self.heard = home / key, time.monotonic()
        self.job: Path | None = None
        threading.Thread(target=self._leave, daemon=True).start()

    def place(self) -> tuple[str, str]:
        return self.node, str(self.root)

    def lacking(self, fixed: Mapping[str, str], own: Sequence[str]) -> list[str]:
        """Clears what an earlier attempt left, and names the fixed files that are absent, old or tampered with."""
        for name in own:
            files.remove(self.root / name)
        delivered, here = self._delivered(), transfer.stamps(self.root, fixed)
        return [name for name, stamp in fixed.items() if delivered.get(name) != [stamp, here.get(name)]]

    def receive(self, batch: list[transfer.Piece]) -> None:
        self.heard = time.monotonic()
        transfer.receive(self.root, batch)

    def note(self, sent: Mapping[str, str]) -> None:
        if sent:
            new = {name: [sent[name], here] for name, here in transfer.stamps(self.root, sent).items()}
            files.write(self.root / _DELIVERED, json.dumps(self._delivered() | new))

    def start(
        self, entry: str, job: str, fixed: Sequence[str], own: Sequence[str], env: Mapping[str, str], gpu: bool
    ) -> None:
        at_start = {
            "fixed": transfer.stamps(self.root, fixed),
            "own": transfer.stamps(self.root, transfer.listing(self.root, own)),
        }
        files.write(self.root / job / _AT_START, json.dumps(at_start))
        hidden = {} if gpu else {hardware.VISIBLE_GPUS: ""}  # Ray sets it only where it has granted a GPU
        # Tethered, so that the job never has the GPU after Ray has taken it back.
        self.starter = local.spawn(entry, self.root / job, {**env, **hidden}, tethered=True)
        self.starter.wait()
        self.job = self.root / job

    def _delivered(self) -> dict[str, list[str]]:
        with suppress(FileNotFoundError):
            return dict(json.loads((self.root / _DELIVERED).read_bytes()))
        return {}

    def _leave(self) -> None:
        while self.job is None and time.monotonic() < self.heard + ABANDONED_SECONDS:
            time.sleep(0.1)
        if self.job:
            local.wait(self.job)
            time.sleep(0.1)  # `start` may not have answered yet
        import ray

        ray.kill(self.handle)


def collect(copy: str, job: str, own: Sequence[str]) -> Iterator[list[transfer.Piece]]:
    """Waits for a job, and yields what it wrote. The job's folder comes last, since it marks the work as done."""
    root = Path(copy)
    if not (root / job / _AT_START).exists():
        return
    local.wait(root / job)
    at_start = json.loads((root / job / _AT_START).read_bytes())
    if changed := at_start["fixed"].items() - transfer.stamps(root, at_start["fixed"]).items():
        (root / job / WORKER_LOG).write_text(f"{min(changed)[0]} changed on the node while the trial ran.", "utf-8")
        names = [f"{job}/{WORKER_LOG}"]
    else:
        now = transfer.stamps(root, transfer.listing(root, own))
        names = [name for name, _ in now.items() - at_start["own"].items() if name != f"{job}/{_AT_START}"]
    yield from transfer.batches(
        root, sorted(names, key=lambda name: (name.startswith(f"{job}/"), (root / name).lstat().st_mtime_ns))
    )


def clear(copy: str, own: Sequence[str]) -> None:
    for name in own:
        files.remove(Path(copy, name))
