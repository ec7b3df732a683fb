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
_table: list[str] = []
QUIET = {"stdout": subprocess.DEVNULL}


class Run(NamedTuple):
    seconds: float
    peak_gb: float = 0  # not known of work inside this process

    def __add__(self, other):
        return Run(self.seconds + other.seconds, max(self.peak_gb, other.peak_gb))

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s" + (f", {self.peak_gb:.1f} GB" if self.peak_gb else "")


def python(*arguments, **options) -> Run:
    """Run Python in a new process."""
    start = time.perf_counter()
    # As in an ordinary installation, and for the peers too, Python keeps its bytecode.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    process = subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, **options)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {arguments}")
    kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    return Run(time.perf_counter() - start, kilobytes * 1024 / 1e9)


def fednet(*arguments, **options) -> Run:
    return python("-m", "fednet", *arguments, **options)


def peer(script: str, *arguments, **options) -> Run:
    return python(Path(__file__).with_name(f"plain_{script}.py"), *arguments, **options)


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


def compare(job: str, ours: Run, theirs: Run, at_least: float = 2) -> None:
    """A row of the table that `finish` prints."""
    ratio = theirs.seconds / ours.seconds
    shown = f"{ratio:.2f}" if ratio >= at_least else f"**{ratio:.2f}, short**"
    _table.append(f"| {job} | {ours} | {theirs} | {shown} | {at_least} |")
    target(f"{job}: {ours} against {theirs}", ratio, at_least=at_least)


def finish() -> None:
    if _table:
        print("| Job | FEDNet | Peer | Ratio | Target |", "|---" * 5 + "|", *_table, sep="\n")
    sys.exit(f"Missed: {'; '.join(_missed)}" if _missed else 0)
