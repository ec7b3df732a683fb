import sqlite3
from pathlib import Path

import pytest
import standin as standins
from samples import read_json

# train.py, with the stand-in backbone and a note of each image that it encodes.
SCRIPT = """
import os, sys
sys.path.insert(0, {tests!r})
import fednet, standin
from fednet.cli.main import main
from fednet.encoders.deep.backbone import Backbone

fednet.register_backbone("standin", standin.network, {weights!r}, size=32)
encode = Backbone.encode

def noting(self, prepared, device):
    with open(f"encoded-{{os.getpid()}}", "a") as file:
        file.write("x" * len(prepared))
    return encode(self, prepared, device)

Backbone.encode = noting
sys.exit(main(["train", "ensemble=standin", "device=cpu", "output=m", *sys.argv[1:]]))
"""
TORCHRUN = [
    "-m",
    "torch.distributed.run",
    "--nproc-per-node=2",
    "--rdzv-backend=c10d",
    "--rdzv-endpoint=127.0.0.1:0",
    "--local-addr=127.0.0.1",
]


@pytest.fixture
def arguments(photos, tmp_path, empty_cache, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    standins.register(tmp_path / "w.safetensors", "for two processes")
    script = SCRIPT.format(
        tests=str(Path(__file__).parent), weights=str(tmp_path / "w.safetensors")
    )
    Path("run.py").write_text(script)
    return ["dataset=folder", f"dataset.root={photos}"]


def encoded():
    return sorted(len(note.read_text()) for note in Path().glob("encoded-*"))


def cached(cache):
    (file,) = (cache / "features").glob("*.sqlite")
    return file.name, dict(sqlite3.connect(file).execute("SELECT key, value FROM entries"))


def test_two_processes_fill_one_cache_as_one_does(python, cli, arguments, tmp_path, monkeypatch):
    python("run.py", *arguments, "devices=2")
    assert encoded() == [12, 12]
    monkeypatch.setenv("FEDNET_CACHE", str(tmp_path / "alone"))
    cli("train", *arguments, "ensemble=for two processes", "device=cpu")
    assert cached(tmp_path / "cache") == cached(tmp_path / "alone")


def test_torchrun_fine_tunes_in_two_processes(python, arguments):
    python(*TORCHRUN, "run.py", *arguments, "finetune.epochs=2")
    assert encoded() == [24, 24]  # half of the images each, before tuning and after
    model = read_json("m/model.json")
    assert model["members"][0]["weights"] and model["record"]["held_out"]["accuracy"] == 1


def test_srun_decides_the_shape(monkeypatch):
    from fednet.training.cluster import launched_shape

    monkeypatch.setenv("SLURM_NTASKS", "8")
    assert launched_shape() == (1, 1)  # a batch script that did not call srun
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "8")
    monkeypatch.setenv("SLURM_STEP_NUM_NODES", "2")
    assert launched_shape() == (4, 2)
