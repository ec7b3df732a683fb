"""What the benchmarks share: the data, timing with peak memory, and verdicts on targets."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

REPOSITORY = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("FEDNET_TEST_DATA", REPOSITORY.parent / "shared" / "data")).resolve()
SCENE15 = ["dataset=scene15", f"dataset.root={DATA / 'scene15'}"]
_missed: list[str] = []


class Run(NamedTuple):
    seconds: float
    peak_gb: float

    def __add__(self, other):
        return Run(self.seconds + other.seconds, max(self.peak_gb, other.peak_gb))

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.peak_gb:.2f} GB"


def python(*arguments, **options) -> Run:
    """Run Python in a new process."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], **options)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {arguments}")
    kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    return Run(time.perf_counter() - start, kilobytes * 1024 / 1e9)


def fednet(*arguments, **options) -> Run:
    return python("-m", "fednet", *arguments, **options)


def train_and_evaluate(folder: Path, *overrides: str) -> Run:
    return fednet("train", *overrides, f"output={folder}") + fednet("evaluate", f"model={folder}")


def seconds(work) -> tuple:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@contextmanager
def cache_at(folder: Path):
    before = dict(os.environ)
    os.environ["FEDNET_CACHE"] = str(folder)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def target(name: str, value: float, *, at_least=None, at_most=None) -> None:
    met = value >= at_least if at_most is None else value <= at_most
    bound = f"≥ {at_least}" if at_most is None else f"≤ {at_most}"
    print(f"{'met   ' if met else 'MISSED'} {name}: {value:.4g} (target {bound})", flush=True)
    if not met:
        _missed.append(name)


def finish() -> None:
    sys.exit(f"Missed: {'; '.join(_missed)}" if _missed else 0)
