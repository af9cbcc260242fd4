"""Work side by side on this process's cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")
MAX_THREADS = 8  # each holds a copy of the table


def each(function: Callable[[T], R], jobs: Sequence[T]) -> list[R]:
    """One thread to a job. Boosting's own threads gain little on small tables, and stall on a busy machine."""

    def alone(job: T) -> R:
        with _pools().limit(limits=1, user_api="openmp"):  # OpenMP keeps its limit for each thread
            return function(job)

    with _pools().limit(limits=1, user_api="blas"), ThreadPoolExecutor(min(cpu_count(), MAX_THREADS)) as pool:
        return list(pool.map(alone, jobs))


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()
