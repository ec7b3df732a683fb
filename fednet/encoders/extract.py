"""Features through the cache. Each missing image is decoded once, for all encoders that lack it."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from fednet.base.devices import cpu_count
from fednet.base.errors import UnreadableImageError
from fednet.base.parallel import one_blas_thread, prefetched
from fednet.base.progress import progress
from fednet.base.store import Store
from fednet.data.samples import Sample
from fednet.encoders.base import Encoder


class Features(NamedTuple):
    """One matrix an encoder, with a row for each of the `readable` samples."""

    matrices: list[np.ndarray]
    readable: np.ndarray
    failures: dict[int, str]


class _Table:
    """One encoder's rows for one request, backed by its cache file."""

    def __init__(self, store: Store, positions: dict[str, int]) -> None:
        self.store, self.positions = store, positions
        self.matrix = np.empty((len(positions), 0), np.float32)
        self.missing = set(positions)
        for digest, content in store.read(list(positions)):
            self._place(digest, np.frombuffer(content, "<f4"))

    def add(self, digests: Sequence[str], rows: np.ndarray) -> None:
        self.store.write({d: row.astype("<f4").tobytes() for d, row in zip(digests, rows)})
        for digest, row in zip(digests, rows):
            self._place(digest, row)

    def _place(self, digest: str, row: np.ndarray) -> None:
        if not self.matrix.size:
            self.matrix = np.empty((len(self.positions), len(row)), np.float32)
        self.matrix[self.positions[digest]] = row
        self.missing.discard(digest)


def extract(encoders: Sequence[Encoder], samples: Sequence[Sample], device: str) -> Features:
    distinct = {sample.digest: sample for sample in samples}
    positions = {digest: position for position, digest in enumerate(distinct)}
    # Encoders that differ only in their view share one table.
    keys = [encoder.cache_key(device) for encoder in encoders]
    workers = dict(zip(keys, encoders))
    with ExitStack() as stack:
        tables = {
            key: _Table(stack.enter_context(Store(f"features/{key}")), positions) for key in workers
        }
        causes = _fill(list(workers.values()), list(tables.values()), distinct, device)
    failures = {row: causes[s.digest] for row, s in enumerate(samples) if s.digest in causes}
    readable = np.array([row for row in range(len(samples)) if row not in failures], dtype=int)
    order = [positions[samples[row].digest] for row in readable]
    in_order = len(order) == len(positions) and not failures
    for table in tables.values():
        table.matrix = table.matrix if in_order else table.matrix[order]
    return Features([tables[key].matrix for key in keys], readable, failures)


def _fill(
    encoders: list[Encoder], tables: list[_Table], samples: dict[str, Sample], device: str
) -> dict[str, str]:
    """Encode what the tables lack, a batch at a time. Returns digest → why it is unreadable."""
    jobs = [
        (sample, lacking)
        for digest, sample in samples.items()
        if (lacking := [at for at, table in enumerate(tables) if digest in table.missing])
    ]
    causes: dict[str, str] = {}

    def prepare(job: tuple[Sample, list[int]]) -> dict[int, np.ndarray]:
        sample, lacking = job
        try:
            pictures = {
                side: sample.read(side) for side in {encoders[i].decode_side for i in lacking}
            }
        except UnreadableImageError as error:
            causes[sample.digest] = str(error)
            return {}
        return {at: encoders[at].prepare(pictures[encoders[at].decode_side]) for at in lacking}

    if not jobs:
        return causes
    needed = sorted({at for _, lacking in jobs for at in lacking})
    label = encoders[needed[0]].label if len(needed) == 1 else f"{len(needed)} encoders"
    batch_size = min(256, 64 * cpu_count())  # cores idle at the end of each
    with one_blas_thread(), progress(label, len(jobs)) as bar:
        for batch in prefetched(prepare, jobs, batch_size):
            due = [at for at in needed if any(at in done for _, done in batch)]
            for at in sorted(due, key=lambda at: -encoders[at].cost):  # the slowest starts first
                encoders[at].load(device)
            for at in due:
                ready = {job[0].digest: done[at] for job, done in batch if at in done}
                tables[at].add(list(ready), encoders[at].encode(list(ready.values()), device))
            bar.update(len(batch))
    return causes
