"""Work in threads that stays one batch ahead of its consumer."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from fednet.base.devices import cpu_count

Job = TypeVar("Job")
Result = TypeVar("Result")
_libraries = cache(ThreadpoolController)  # finding them takes as long as a small query


def one_blas_thread() -> AbstractContextManager[object]:
    """For NumPy's products in threads that already use every core."""
    return _libraries().limit(limits=1, user_api="blas")


def prefetched(
    work: Callable[[Job], Result], jobs: Sequence[Job], batch_size: int
) -> Iterator[list[tuple[Job, Result]]]:
    """Batches of (job, result), in order. At most two batches are in memory."""
    pool = ThreadPoolExecutor(cpu_count())
    try:
        running = pool.map(work, jobs[:batch_size])
        for start in range(0, len(jobs), batch_size):
            end = start + batch_size
            current, running = running, pool.map(work, jobs[end : end + batch_size])
            yield list(zip(jobs[start:end], current))
    finally:
        pool.shutdown(cancel_futures=True)
