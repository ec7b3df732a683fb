"""Work in threads that stays one batch ahead of its consumer."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from itertools import chain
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

    def begin(batch: Sequence[Job]) -> Iterator[Result]:
        # Handing a job to a thread can take as long as a small job, so they go several at a time.
        run = max(1, len(batch) // (8 * cpu_count()))
        runs = [batch[at : at + run] for at in range(0, len(batch), run)]
        return chain.from_iterable(pool.map(lambda some: list(map(work, some)), runs))

    try:
        running = begin(jobs[:batch_size])
        for start in range(0, len(jobs), batch_size):
            end = start + batch_size
            current, running = running, begin(jobs[end : end + batch_size])
            yield list(zip(jobs[start:end], current))
    finally:
        pool.shutdown(cancel_futures=True)
