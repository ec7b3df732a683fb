"""Content hashes: of values, and of files, remembered while a file provably has not changed."""

import hashlib
import json
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fednet.base.store import Store

SETTLED_NS = 2_000_000_000


def fingerprint(*values: Any) -> str:
    """A hash of JSON-like values, which may hold arrays."""

    def describe(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            content = hashlib.sha256(np.ascontiguousarray(value).reshape(-1).data).hexdigest()
            return [str(value.dtype), value.shape, content]
        raise TypeError(f"cannot fingerprint {type(value).__name__}")

    text = json.dumps(values, sort_keys=True, default=describe)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def hash_file(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def _stamp(status: os.stat_result) -> str | None:
    """What identifies this version of a file, or None where its ctime cannot vouch for it."""
    # Windows reports creation time; FAT and many network mounts, told by their coarse clocks,
    # copy mtime. A file touched just now could change again within the same clock tick.
    coarse = status.st_ctime_ns % 10_000_000 == 0
    if os.name == "nt" or coarse or time.time_ns() - status.st_ctime_ns < SETTLED_NS:
        return None
    parts = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return ":".join(map(str, parts))


def file_digests(paths: Sequence[Path], statuses: Sequence[os.stat_result]) -> list[str | None]:
    """The SHA-256 of each file, or None if it cannot be read."""
    stamps = [_stamp(status) for status in statuses]
    digests: list[str | None] = []
    with Store("file-hashes") as store:
        known = dict(store.read([stamp for stamp in stamps if stamp]))
        learnt = {}
        for path, stamp in zip(paths, stamps):
            if stamp in known:
                digests.append(known[stamp].hex())
                continue
            try:
                digest = hash_file(path)
            except OSError:
                digests.append(None)
                continue
            digests.append(digest)
            if stamp:
                learnt[stamp] = bytes.fromhex(digest)
        store.write(learnt)
    return digests


def file_digest(path: Path) -> str:
    # Hashing again raises the error that file_digests passed over.
    return file_digests([path], [path.stat()])[0] or hash_file(path)
