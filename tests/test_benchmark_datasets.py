"""SUN397 and MIT67 on trees laid out from their official lists, and Scene15 itself."""

import hashlib
import io
import json
import shutil
from collections import Counter
from dataclasses import replace

import pyarrow
import pyarrow.parquet
import pytest
from PIL import Image
from samples import make_folder, read_json

from fednet.base.errors import FEDNetError
from fednet.data.download import Remote
from fednet.data.mirrors import Archive, HubParquet
from fednet.data.mit67 import Mit67
from fednet.data.scene15 import CLASSES, Scene15
from fednet.data.sources import data_source
from fednet.data.sun397 import Sun397


def load(name, root=None, seed=0, **options):
    return data_source({"name": name, "root": root and str(root)} | options).load(seed)


def per_class(items):
    return Counter(item.label for item in items)


def lines(*files):
    return [line.lstrip("/") for file in files for line in file.read_text().splitlines()]


@pytest.fixture(scope="module")
def thumbnails(data):
    contents = []
    for path in sorted((data / "sun8").glob("*/*.jpg"))[::50]:
        content = io.BytesIO()
        Image.open(path).convert("RGB").resize((8, 8)).save(content, "JPEG")
        contents.append(content.getvalue())
    return contents


def lay_out(root, paths, thumbnails):
    """Each file is a real picture, made distinct by bytes after its end."""
    for folder in {(root / path).parent for path in paths}:
        folder.mkdir(parents=True, exist_ok=True)
    for at, path in enumerate(paths):
        (root / path).write_bytes(thumbnails[at % len(thumbnails)] + path.encode())
    return root


def test_scene15_given_and_drawn(data):
    given = load("scene15", data / "scene15")
    assert (len(given.train), len(given.test), given.departures) == (1500, 2985, [])
    drawn = load("scene15", data / "scene15", split="seeded")
    assert per_class(drawn.train) == dict.fromkeys(CLASSES, 100) and drawn.departures == []
    assert not {i.sample.digest for i in drawn.train} & {i.sample.digest for i in drawn.test}


def test_scene15_downloads_itself_and_reads_the_original_names(server, tmp_path, monkeypatch):
    folder = make_folder(
        tmp_path / "zip", ["MITinsidecity", "CALsuburb", "PARoffice", "livingroom"]
    )
    server.files["s.zip"] = tmp_path / shutil.make_archive(tmp_path / "s", "zip", folder)
    monkeypatch.setattr(Scene15, "mirrors", [Archive(Remote(f"{server.url}/s.zip", "s.zip"))])
    dataset = load("scene15", train_per_class=6)
    assert per_class(dataset.train) == dict.fromkeys(
        ["InsideCity", "Suburb", "Office", "LivingRoom"], 6
    )
    assert "4 classes, not 15" in dataset.departures


def test_sun397_partition_seeded_and_incomplete(data, thumbnails, tmp_path):
    lists = data / "splits" / "sun397"
    train, test = lines(lists / "Training_01.txt"), lines(lists / "Testing_01.txt")
    images = lay_out(tmp_path / "SUN397", train + test, thumbnails)
    shutil.copytree(lists, tmp_path / "Partitions")

    official = load("sun397", tmp_path)
    assert [item.sample.source for item in official.test] == [images / path for path in test]
    assert set(per_class(official.train)) == {name[2:] for name in lines(lists / "ClassName.txt")}
    assert set(per_class(official.train).values()) == {50} and official.departures == []

    drawn = load("sun397", images, split="seeded", train_per_class=50, test_per_class=2)
    assert len(drawn.train) == 19_850 and set(per_class(drawn.test).values()) == {2}
    assert "39,700 images to draw from, not 108,754" in drawn.departures

    (images / test[0]).unlink()
    (images / "a/apartment_building/outdoor").rename(images / "apartment_building_outdoor")
    partial = load("sun397", images, partition=1)
    assert partial.departures[-1] == "1 images of the official lists are missing"
    with pytest.raises(FEDNetError, match=r"Training_02\.txt"):
        load("sun397", images, partition=2)


def test_mit67_downloads_images_and_lists(data, thumbnails, server, tmp_path, monkeypatch):
    files = [data / "splits" / "mit67" / name for name in ("TrainImages.txt", "TestImages.txt")]
    lay_out(tmp_path / "tar" / "Images", lines(*files), thumbnails)
    server.files = {file.name: file for file in files}
    server.files["i.tar"] = tmp_path / shutil.make_archive(tmp_path / "i", "tar", tmp_path / "tar")
    monkeypatch.setattr(Mit67, "mirrors", [Archive(Remote(f"{server.url}/i.tar", "i.tar"))])
    monkeypatch.setattr(Mit67, "lists_url", f"{server.url}/")
    for dataset in (load("mit67"), load("mit67", tmp_path / "tar", lists=str(files[0].parent))):
        assert ["/".join(item.sample.source.parts[-2:]) for item in dataset.test] == lines(files[1])
        assert (len(dataset.train), dataset.departures) == (5360, [])
    drawn = load("mit67", tmp_path / "tar")
    assert set(per_class(drawn.train).values()) == {80} and drawn.departures


def parquet(names, rows):
    images = [{"bytes": content, "path": path} for content, path, _ in rows]
    table = pyarrow.table({"image": images, "label": [label for *_, label in rows]})
    features = {"info": {"features": {"label": {"names": names, "_type": "ClassLabel"}}}}
    content = io.BytesIO()
    pyarrow.parquet.write_table(
        table.replace_schema_metadata({"huggingface": json.dumps(features)}), content
    )
    return content.getvalue()


def test_sun397_falls_back_to_parquet_on_a_hub(server, thumbnails, monkeypatch):
    rows = [(content, f"sun_{at}.jpg", at % 2) for at, content in enumerate(thumbnails[:8])]
    content = parquet(["/a/abbey", "/c/church/indoor"], rows)
    path = "data/train-00000-of-00001.parquet"
    stored = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content), "pointerSize": 1}
    tree = [{"type": "file", "path": path, "oid": "0", "size": len(content), "lfs": stored}]
    server.files = {
        "api/datasets/own/sun/tree/main": json.dumps(tree).encode(),
        f"datasets/own/sun/resolve/main/{path}": content,
    }
    dead = Archive(replace(Sun397.mirrors[0].remote, url=f"{server.url}/dead.tar.gz"))
    monkeypatch.setattr(Sun397, "mirrors", [dead, HubParquet("own/sun", server.url)])
    dataset = load("sun397", train_per_class=3)
    assert per_class(dataset.train) == {"abbey": 3, "church/indoor": 3}
    assert {item.sample.source.read_bytes() for item in dataset.everything} == set(thumbnails[:8])


def test_a_partial_parquet_copy_runs_but_is_not_the_benchmark(cli, thumbnails, tmp_path):
    (tmp_path / "copy" / "data").mkdir(parents=True)
    for split, contents in (("train", thumbnails[:12]), ("test", thumbnails[12:16])):
        rows = [(c, "../../up.jpg" if at else None, at % 2) for at, c in enumerate(contents)]
        (tmp_path / "copy" / "data" / f"{split}-0.parquet").write_bytes(
            parquet(["abbey", "alley"], rows)
        )
    cli("train", "dataset=sun397", f"dataset.root={tmp_path / 'copy'}", "ensemble=color")
    assert "not the benchmark" in cli("evaluate", "dataset=sun397", "output=results").out
    metrics = read_json("results/metrics.json")
    assert (metrics["n_test"], metrics["benchmark"]) == (4, False)
