"""Starts the confined processes that run an idea's code, and holds them to deadlines."""

import os
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from hillstep.errors import Crash, UserError
from hillstep.sandbox import Access, Limits, confined
from hillstep.sandbox.channel import Channel
from hillstep.sandbox.crashes import OverLimit
from hillstep.tasks import Bench

START_SECONDS = 300.0  # for importing torch, which takes minutes from a cold network disk
_GPU_FILES = ("nvidia*", "dxg", "kfd", "dri")  # under /dev: NVIDIA, WSL and AMD
_GPU_VARIABLES = ("CUDA_", "NVIDIA_", "HIP_", "ROCR_", "HSA_", "PYTORCH_")
_SETTINGS = {
    # Only the worker itself may start CUDA. This lets the compiler's own processes see the GPU without doing so.
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
    # Without this, a model with an autograd.Function of its own is traced again in every trial.
    "TORCHINDUCTOR_AUTOGRAD_CACHE_ALLOW_CUSTOM_AUTOGRAD": "1",
    # glibc keeps freed memory, instead of faulting in every large tensor afresh.
    "MALLOC_MMAP_THRESHOLD_": str(2**30),
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
}


@dataclass(frozen=True)
class Enclosure:
    """What all of a trial's processes are held to."""

    bench: Bench
    device: str  # as the user set it: may be "auto"
    private: Sequence[Path]
    limits: Limits


class Worker:
    """One process. It loads torch at once, but none of the idea's code until it gets its order."""

    def __init__(self, entry: str, enclosure: Enclosure, compile_cache: Path | None = None) -> None:
        """A worker without the compile cache can leave nothing behind, which suits one that sees held-out text."""
        env = _SETTINGS | {name: value for name, value in os.environ.items() if name.startswith(_GPU_VARIABLES)}
        write = [path for pattern in _GPU_FILES for path in Path("/dev").glob(pattern)]
        write.append(Path("/proc/self/task"))  # CUDA names its threads there
        deny = list(enclosure.private)
        if compile_cache:
            compile_cache.mkdir(parents=True, exist_ok=True)
            write.append(compile_cache)
            env["TORCHINDUCTOR_CACHE_DIR"] = str(compile_cache.resolve() / "inductor")
            env["TRITON_CACHE_DIR"] = str(compile_cache.resolve() / "triton")
        else:
            deny.append(Path("/dev/shm"))
        idea = enclosure.bench.idea.resolve()
        ours, theirs = socket.socketpair()
        with theirs, ExitStack() as stack:
            self.channel = Channel(stack.enter_context(ours))
            self.child = stack.enter_context(
                confined(
                    f"hillstep.tasks.gpt.child.{entry}:main",
                    {"connection": theirs.fileno(), "folder": str(idea), "device": enclosure.device},
                    log=enclosure.bench.log,
                    limits=enclosure.limits,
                    access=Access(read=[idea], write=write, deny=deny, env=env),
                    pass_fds=[theirs.fileno()],
                )
            )
            self.end = stack.pop_all().close
        self.device = self.device_name = ""

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def ready(self) -> None:
        """Waits until torch is loaded. The idea has not run yet, so what goes wrong here is not its fault."""
        if self.device:
            return
        try:
            with self.within(START_SECONDS, f"it took more than {START_SECONDS:g} s") as channel:
                hello = channel.receive()
        except Crash as crash:
            raise UserError(f"torch could not start: {crash}") from None
        self.device, self.device_name = hello["device"], hello["name"]

    @contextmanager
    def within(self, seconds: float, too_late: str) -> Iterator[Channel]:
        """An exchange that must be over in time. However the other side fails, the result is a `Crash`."""
        self.channel.deadline = time.monotonic() + seconds
        try:
            yield self.channel
        except TimeoutError:
            raise OverLimit(too_late) from None
        except (EOFError, ConnectionError):
            self.child.wait()
            raise Crash("the idea ended its process before it had returned a result") from None
        except (ValueError, TypeError, KeyError) as error:
            raise Crash(f"the idea's process sent something other than a result ({error})") from error
