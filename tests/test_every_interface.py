"""Awkward files and folders give the same result as clean ones, through every interface."""

import io
import os
import shutil
import struct
import zlib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image
from samples import blobs, make_folder, read_json, read_rows, save, stripes

from fednet import FEDNet, FEDNetError, ImageIndex

PICTURE = blobs(0).quantize(200).convert("RGB")
QUICK = ["ensemble=tiny", "classifier=logistic"]
CAUSES = {"empty": "empty", "text": "not an image", "cut": "truncated", "huge": "megapixels"}


def disguises(folder):
    """PICTURE, saved in every way that people save pictures."""
    exif = Image.Exif()
    exif[0x0112] = 6
    save(PICTURE.rotate(90, expand=True), folder / "turned.jpg", exif=exif, quality=98)
    for name in ("a.JPG", "a.jpeg", "a.webp", "a.avif"):
        save(PICTURE, folder / name, quality=98)
    for name in ("a.tiff", "a.bmp", "a.gif", "a.ppm", "=1+1, [é] 厨房 ~.png"):
        save(PICTURE, folder / name)
    save(PICTURE, folder / "png_inside.jpg", format="PNG", compress_level=1)
    save(PICTURE.convert("RGBA"), folder / "rgba.png")
    save(PICTURE.quantize(), folder / "palette.png")
    save(PICTURE.convert("CMYK"), folder / "cmyk.jpg", quality=98)
    save(PICTURE.resize((6000, 8000), Image.Resampling.NEAREST), folder / "48 megapixels.jpg")
    pillow_heif.from_pillow(PICTURE).save(folder / "a.heic", quality=95)
    return sorted(folder.iterdir())


def extremes(folder):
    grey = np.asarray(PICTURE.convert("L"))
    save(Image.fromarray(grey.astype(np.uint16) * 257), folder / "16-bit.png")
    for name, size in {"dot": (1, 1), "strip": (4000, 20), "blank": (200, 200)}.items():
        save(Image.new("RGB", size, "red"), folder / f"{name}.png")
    return sorted(folder.iterdir())


def unreadables(folder):
    jpeg, png = io.BytesIO(), io.BytesIO()
    PICTURE.save(jpeg, "JPEG")
    PICTURE.save(png, "PNG")
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + png.getvalue()[24:29]
    huge = (
        png.getvalue()[:12] + header + struct.pack(">I", zlib.crc32(header)) + png.getvalue()[33:]
    )
    folder.mkdir(parents=True)
    for name, content in zip(CAUSES, (b"", b"words", jpeg.getvalue()[:3000], huge)):
        (folder / f"{name}.jpg").write_bytes(content)
    return sorted(folder.iterdir())


def clutter(folder):
    for name in (
        ".DS_Store",
        "._a.jpg",
        "Thumbs.db",
        "notes.txt",
        "__MACOSX/a.jpg",
        ".ipynb_checkpoints/a.png",
    ):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("not a picture")
    (folder / "loop").symlink_to(folder)


@pytest.fixture(scope="module")
def messy(tmp_path_factory):
    root = tmp_path_factory.mktemp("messy") / "my photos, é 厨房 =[1] ~"
    files = {
        kind.__name__: kind(root / kind.__name__) for kind in (disguises, extremes, unreadables)
    }
    clutter(root)
    return root, files


def names_causes(text):
    return all(
        any(f"{name}.jpg" in line and cause in line for line in text.splitlines())
        for name, cause in CAUSES.items()
    )


@pytest.fixture
def model(cli):
    make_folder(Path("clean"), counts=6)
    for seed in range(6):
        save(blobs(0).rotate(seed), Path(f"clean/shapes/{seed}.png"))
    cli("train", "dataset=folder", "dataset.root=clean", *QUICK, "output=model")
    return FEDNet.load("model")


def test_predict(cli, messy, model):
    root, files = messy
    done = cli("predict", "model", root, "--full", code=1)
    rows = {Path(row["path"]): row for row in done.rows}
    assert len(rows) == sum(map(len, files.values()))
    assert names_causes(done.err)
    assert all(rows[file]["error"] and not rows[file]["label"] for file in files["unreadables"])
    assert all(0 < float(rows[file]["confidence"]) <= 1 for file in files["extremes"])
    expected = model.predict_proba([PICTURE])[0]
    for file, chances in zip(files["disguises"], model.predict_proba(files["disguises"])):
        np.testing.assert_allclose(chances, expected, atol=0.02, err_msg=file.name)
        assert float(rows[file]["confidence"]) == pytest.approx(chances.max(), abs=1e-5)
    with pytest.raises(FEDNetError) as refusal:
        model.predict(files["unreadables"])
    assert names_causes(str(refusal.value))


def test_train_and_evaluate(cli, messy, tmp_path):
    (root, files), data = messy, tmp_path / messy[0].name
    for part, first in (("Train", 0), ("VAL", 30)):
        make_folder(data / "wrapper" / part, ["church/indoor", "church/outdoor"], 5, first)
        shapes = data / "wrapper" / part / "=shapes"
        shapes.mkdir()
        for file in root.glob("[deu]*s/*"):
            shutil.copy(file, shapes)
        clutter(shapes)
    trained = cli("train", "dataset=folder", f"dataset.root={data}", *QUICK, "output=model")
    scored = cli("evaluate", "model=model", "output=out")
    assert names_causes(trained.err)
    assert names_causes(scored.err)
    metrics, n_shapes = read_json("out/metrics.json"), len(files["disguises"] + files["extremes"])
    assert (metrics["n_test"], metrics["n_unscored"]) == (10 + n_shapes, 4)
    assert metrics["n_also_in_training"] == n_shapes
    assert f"{n_shapes} test images are copies" in Path("out/report.html").read_text("utf-8")
    labels = {row["true_label"] for row in read_rows("out/predictions.csv")}
    assert labels == {"church/indoor", "church/outdoor", "'=shapes"}

    images = [file for found in files.values() for file in found]
    fitted = FEDNet("tiny", "knn").fit(images, [at % 2 for at in range(len(images))])
    assert set(fitted.left_out_) == set(map(str, files["unreadables"]))


@pytest.mark.parametrize("method", ["deep", "bow", "tfidf", "color", "tree"])
def test_index_and_search(cli, messy, standin, method):
    root, files = messy
    options = {
        "deep": ["--encoder", standin],
        "bow": ["--words", "200"],
        "tfidf": ["--words", "200"],
    }
    how = ["--method", method, *options.get(method, [])]
    for seed in range(4):
        save(blobs(seed), Path(f"clean/{seed}.png"))
    cli("index", "clean", "--index", "small", *how)
    done = cli("search", "small", root, "--top", "1", "--report", "found.html", code=1)
    assert names_causes(done.err)
    best = {Path(row["query"]): row["path"] for row in done.rows}
    # Counts of words do not survive a change of scale.
    alike = files["disguises"][method in ("bow", "tfidf") :]
    assert {Path(best[file]).name for file in alike} == {"0.png"}
    assert not any(best[file] for file in files["unreadables"])
    assert bool(best[root / "extremes/blank.png"]) == (method in ("deep", "color"))
    with pytest.raises(FEDNetError) as refusal:
        ImageIndex("small").search_many(files["unreadables"])
    assert names_causes(str(refusal.value))

    assert names_causes(cli("index", root, "--index", "small").err)
    index = ImageIndex("small")
    assert len(index) == 4 + len(files["disguises"] + files["extremes"])
    matches = index.search(PICTURE, top=30)
    assert all(np.isfinite(match.score) for match in matches)
    scores = {Path(match.path).name: match.score for match in matches}
    assert scores["a.bmp"] == pytest.approx(scores["rgba.png"]) == max(scores.values())


def test_audit(cli, messy):
    root, files = messy
    cli("audit", root, "--output", "out", "--ensemble", "color")
    found = defaultdict(list)
    for row in read_rows("out/audit.csv"):
        found[row["kind"]].append(row)
    assert names_causes("\n".join(row["path"] + row["detail"] for row in found["unreadable"]))
    copies = found["duplicate"] + found["near_duplicate"]
    copied = {Path(row[column]) for row in copies for column in ("path", "other_path")}
    assert copied == {*files["disguises"], root / "extremes/16-bit.png"}


def test_an_edit_that_keeps_size_and_time_is_noticed(cli, model):
    file = save(stripes(0, 50), Path("live/a.bmp"))
    answers = []
    for kind in (0, 1):
        status = file.stat()
        save(stripes(kind, 50), file)
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        cli("index", "live", "--index", "index", "--method", "color")
        assert ImageIndex("index").search(stripes(kind, 50))[0].score == pytest.approx(1)
        answers += [cli("predict", "model", file).rows[0]["label"], *model.predict([file])]
    assert answers == ["across", "across", "down", "down"]


def test_runs_that_share_an_index_and_a_cache_are_all_right(python, empty_cache):
    folders = [save(blobs(seed), Path(f"{seed}/a.png")).parent for seed in range(3)]
    with ThreadPoolExecutor() as pool:
        command = "-m", "fednet", "index", "--index", "index", "--method", "tree"
        list(pool.map(lambda folder: python(*command, folder), folders))
    found = ImageIndex("index").search_many([blobs(seed) for seed in range(3)])
    assert [Path(match.path).parent.name for (match,) in found] == ["0", "1", "2"]


@pytest.mark.parametrize(
    "arguments",
    [
        "audit nowhere",
        "audit . --ensemble fats",
        "export nowhere a.onnx",
        "score nowhere",
        "indx .",
    ],
)
def test_a_mistake_gets_one_line(cli, arguments):
    make_folder(Path(), counts=2)
    assert cli(*arguments.split(), code=2).err.count("\n") == 1
