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
# A process's peak memory starts at its parent's, so a small one stands between.
_MEASURE = """
import os, sys, time
start = time.perf_counter()
child = os.posix_spawn(sys.executable, [sys.executable, *sys.argv[2:]], os.environ)
_, status, usage = os.wait4(child, 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - start, usage.ru_maxrss, file=file)
sys.exit(status != 0)
"""


class Run(NamedTuple):
    seconds: float
    peak_gb: float = 0  # not known of work inside this process

    def __add__(self, other):
        return Run(self.seconds + other.seconds, max(self.peak_gb, other.peak_gb))

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s" + (f", {self.peak_gb:.1f} GB" if self.peak_gb else "")


def python(*arguments, **options) -> Run:
    """Run Python in a new process."""
    # As in an ordinary installation, and for the peers too, Python keeps its bytecode.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.NamedTemporaryFile("r") as figures:
        command = [sys.executable, "-S", "-c", _MEASURE, figures.name, *map(str, arguments)]
        if subprocess.run(command, env=environment, **options).returncode:
            sys.exit(f"Failed: {arguments}")
        took, peak = map(float, figures.read().split())
    return Run(took, peak * (1 if sys.platform == "darwin" else 1024) / 1e9)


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
