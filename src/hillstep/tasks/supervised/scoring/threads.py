"""Work side by side on this process's cores, and libraries that keep to one thread meanwhile."""

import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, Literal, TypeVar

T = TypeVar("T")
R = TypeVar("R")
MAX_THREADS = 8  # each holds a copy of the table


def each(function: Callable[[T], R], jobs: Sequence[T]) -> list[R]:
    """One thread to a job. Boosting's own threads gain little on small tables, and stall on a busy machine."""
    from joblib import cpu_count

    def alone(job: T) -> R:
        with single("openmp"):  # OpenMP keeps its limit for each thread
            return function(job)

    with silent(), single("blas"), ThreadPoolExecutor(min(cpu_count(), MAX_THREADS)) as pool:
        return list(pool.map(alone, jobs))


def silent() -> AbstractContextManager[Any]:
    """Ignores warnings. All threads share the filters, so only the main one changes them."""
    main = threading.current_thread() is threading.main_thread()
    return warnings.catch_warnings(action="ignore", record=True) if main else nullcontext()


def single(library: Literal["blas", "openmp"]) -> AbstractContextManager[Any]:
    limit: AbstractContextManager[Any] = _pools().limit(limits=1, user_api=library)
    return limit


@cache
def _pools() -> Any:
    """Those of the libraries that are loaded by now, so the model's must be."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
