"""Training and indexing, killed or out of space, lose nothing."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from samples import blobs, labelled, make_folder, save

from fednet import FEDNet, ImageIndex

# Counts the moments at which a file here is touched or written, and dies at the chosen one.
MORTAL = """
import os, resource, signal, sys
moment, most_bytes, seen = int(sys.argv[1]), int(sys.argv[2]), 0
def watch(event, details):
    global seen
    if event in ("open", "os.rename", "os.remove", "sqlite3.connect"):
        if str(details[0]).startswith(os.getcwd()) and not str(details[0]).endswith(".png"):
            if (seen := seen + 1) == moment:
                os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(watch)
resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
from fednet.cli.main import main
code = main(sys.argv[3:])
print(seen)
sys.exit(code)
"""


class Training:
    command = (
        "train",
        "dataset=folder",
        "dataset.root=photos",
        "ensemble=[tiny,color]",
        "classifier=knn",
        "output=saved",
    )

    def add_images(self, first):
        make_folder(Path("photos"), counts=6, first=first)

    def state(self):
        return FEDNet.load("saved").predict_proba(labelled(2, first=70, noise=300)[0]).tolist()


class Indexing:
    command = ("index", "photos", "--index", "saved", "--method", "tree")

    def add_images(self, first):
        for seed in range(first, first + 4):
            save(blobs(seed), Path("photos") / f"{seed}.png")

    def state(self):
        index = ImageIndex("saved")
        return sorted(index.paths), [(m.path, m.score) for m in index.search(blobs(1))]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and limits")
@pytest.mark.parametrize("job", [Training(), Indexing()], ids=["train", "index"])
def test_an_interrupted_run_leaves_the_old_or_the_new_and_a_rerun_completes(job, cli, monkeypatch):
    monkeypatch.setenv("FEDNET_CACHE", str(Path("cache").resolve()))
    job.add_images(0)
    cli(*job.command)
    old = job.state()
    job.add_images(20)
    for folder in ("saved", "cache"):
        shutil.copytree(folder, f"{folder}.before")

    def attempt(moment=0, most_bytes=2**40):
        for folder in ("saved", "cache"):
            shutil.rmtree(folder)
            shutil.copytree(f"{folder}.before", folder)
        command = [sys.executable, "-B", "-c", MORTAL, str(moment), str(most_bytes), *job.command]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    def check_recovery():
        left = job.state()
        assert left in (old, new)
        cli(*job.command)
        assert job.state() == new
        assert len(list(Path("saved").iterdir())) == n_files
        return left == new

    n_moments = int(attempt().stdout.split()[-1])
    new, n_files = job.state(), len(list(Path("saved").iterdir()))
    assert new != old
    completed = []
    # Some moments at random, and those at which the new version is put in place.
    early = np.random.default_rng(0).choice(range(1, n_moments - 18), 2, replace=False)
    for moment in [*early, *range(n_moments - 18, n_moments + 1, 3)]:
        assert attempt(moment).returncode == -9
        completed.append(check_recovery())
    assert set(completed) == {False, True}

    for most_bytes in (0, 5000, 40_000):
        failed = attempt(most_bytes=most_bytes)
        assert failed.returncode == 2, failed.stderr
        assert "Traceback" not in failed.stderr
        assert not check_recovery()
