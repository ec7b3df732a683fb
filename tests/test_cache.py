import os
import sqlite3
import subprocess
import sys
import time

import numpy as np
import pytest
from samples import labelled, make_folder, save, stripes

from fednet.base import hashing, memo
from fednet.base.errors import FEDNetError
from fednet.data.samples import identify
from fednet.encoders.classic.pixels import TinyImage
from fednet.encoders.extract import extract


class Counting(TinyImage):
    seen = 0
    fail_after = None

    def encode(self, prepared, device):
        if self.fail_after is not None and self.seen >= self.fail_after:
            raise KeyboardInterrupt
        self.seen += len(prepared)
        return super().encode(prepared, device)


def encode(encoder, images):
    return extract([encoder], identify(images), "cpu").matrices[0]


def test_each_picture_is_encoded_once_whatever_its_name(empty_cache, tmp_path):
    paths = [save(stripes(0, seed % 3), tmp_path / f"{seed}.png") for seed in range(6)]
    encoder = Counting()
    first = encode(encoder, paths[:4])
    assert (encode(encoder, paths[::-1])[::-1][:4] == first).all() and (first[0] == first[3]).all()
    assert encoder.seen == 3
    assert encode(Counting(size=8), paths).shape == (6, 64)


def test_an_edit_with_the_same_size_and_time_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(hashing, "SETTLED_NS", 0)
    path = save(stripes(0, 0), tmp_path / "a.bmp")
    before, stamp = encode(TinyImage(), [path]), path.stat()
    with monkeypatch.context() as patch:
        patch.setattr(hashing, "hash_file", None)  # the remembered hash is used
        assert (encode(TinyImage(), [path]) == before).all()
    time.sleep(0.02)
    save(stripes(1, 0), path)
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert path.stat().st_size == stamp.st_size
    assert (encode(TinyImage(), [path]) == encode(TinyImage(), [stripes(1, 0)])).all()


def test_an_interrupted_run_continues(empty_cache):
    images, _ = labelled(100)
    stopped, resumed = Counting(), Counting()
    stopped.fail_after = 1
    with pytest.raises(KeyboardInterrupt):
        encode(stopped, images)
    features = encode(resumed, images)
    assert stopped.seen > 0 and stopped.seen + resumed.seen == len(images)
    assert np.allclose(features, [TinyImage().prepare(image) for image in images])


def test_a_full_disk_is_explained_and_leaves_the_cache_valid(empty_cache, monkeypatch):
    images, _ = labelled(200)
    connect = sqlite3.connect

    def small_disk(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute("PRAGMA max_page_count = 120")
        return database

    with monkeypatch.context() as patch, pytest.raises(FEDNetError, match="disk is full"):
        patch.setattr(sqlite3, "connect", small_disk)
        encode(TinyImage(), images)
    resumed = Counting()
    assert np.allclose(encode(resumed, images), [TinyImage().prepare(image) for image in images])
    assert resumed.seen < len(images)


def test_runs_share_a_cache_even_if_one_is_killed(empty_cache, tmp_path):
    root = make_folder(tmp_path / "photos", counts=150)
    paths = sorted(root.glob("*/*.png"))
    script = """
import sys
from fednet.data.samples import identify
from fednet.encoders.classic.pixels import TinyImage
from fednet.encoders.extract import extract
print(flush=True)
extract([TinyImage()], identify(sys.argv[1:]), "cpu")
"""
    command = [sys.executable, "-c", script]
    runs = [
        subprocess.Popen([*command, *order], stdout=subprocess.PIPE)
        for order in (paths, paths[::-1], paths)
    ]
    runs[2].stdout.readline()
    time.sleep(0.1)
    runs[2].kill()
    assert [run.wait(120) for run in runs][:2] == [0, 0]
    encoder = Counting()
    expected = [encoder.prepare(sample.read()) for sample in identify(paths)]
    assert np.allclose(encode(encoder, paths), expected) and encoder.seen == 0


def test_remembered_fits_are_bounded(empty_cache, monkeypatch):
    monkeypatch.setattr(memo, "MAX_BYTES", 2500)
    for key in range(4):
        memo.remembered(key, lambda key=key: {"a": np.full(1000, key, np.uint8)})
        time.sleep(0.02)
    assert len(list((empty_cache / "fits").iterdir())) == 2
    assert memo.remembered(3, None)["a"][0] == 3
