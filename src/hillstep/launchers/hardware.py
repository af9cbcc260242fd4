"""The cores and GPUs that this process may use."""

import os
import platform
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"
_CORES = "LOKY_MAX_CPU_COUNT"  # what scikit-learn's n_jobs=-1 obeys


def cores() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else list(range(os.cpu_count() or 1))


def thread_limits(count: int) -> dict[str, str]:
    """Variables that hold the numerical libraries to a number of cores."""
    return dict.fromkeys((_CORES, "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(count))


def gpus() -> dict[str, str]:
    """The name of each visible NVIDIA GPU, by the word that picks it in CUDA_VISIBLE_DEVICES."""
    listing = _ask("nvidia-smi", "--query-gpu=index,uuid,name", "--format=csv,noheader")
    cards = [line.split(", ", 2) for line in listing.splitlines() if line.count(", ") >= 2]
    if not cards or VISIBLE_GPUS not in os.environ:
        return {uuid: name for _, uuid, name in cards}
    found = {}
    for word in map(str.strip, os.environ[VISIBLE_GPUS].split(",")):
        names = [name for index, uuid, name in cards if word == index or (word[:4] == "GPU-" and uuid.startswith(word))]
        if not (names or word.startswith("MIG-")):
            break  # CUDA, too, sees nothing after a word that names no GPU
        found[word] = names[0] if names else f"a MIG slice of {cards[0][2]}"
    return found


def has_other_gpu() -> bool:
    """Whether torch could find one that `gpus` does not list, and that therefore cannot be dealt out."""
    apple = (platform.system(), platform.machine()) == ("Darwin", "arm64")
    return apple or Path("/dev/kfd").exists() or (Path("/dev/nvidiactl").exists() and not shutil.which("nvidia-smi"))


def describe(gpu: bool) -> dict[str, Any]:
    """What a trial records. Two trials with the same `device` had the same speed to work with."""
    count = min(len(cores()), int(os.environ.get(_CORES) or len(cores())))
    processor, card = _processor(), next(iter(gpus().values()), None) if gpu else None
    device = card or f"{count} × {processor}"
    return {"host": platform.node(), "processor": processor, "cores": count, "gpu": card, "device": device}


def _processor() -> str:
    if platform.system() == "Darwin":
        return _ask("/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string").strip()  # cron's PATH lacks that folder
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        for line in lines:
            if line.startswith(("model name", "CPU part")):  # Arm has only the second
                return " ".join(line.partition(":")[2].split())
    return platform.machine()


def _ask(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, stdin=subprocess.DEVNULL).stdout
    except (OSError, subprocess.CalledProcessError):
        return ""
