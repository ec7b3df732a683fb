"""How often `--method tree` is right: covers, left-out covers, other cameras, Oxford's pairs.

    python benchmarks/covers.py [--tuning] [covers] [cameras] [corners]

Settings were chosen on queries 001-050, which are all that --tuning runs. speed.py has the
index with distractors.
"""

import sys
from pathlib import Path

import harness
import numpy as np
from harness import DATA, target
from PIL import Image, ImageFilter

from fednet import ImageIndex
from fednet.retrieval.verification import project

REFERENCES = sorted((DATA / "covers" / "reference").iterdir())
QUERIES = sorted((DATA / "covers" / "queries").iterdir())[: 50 if "--tuning" in sys.argv else 100]


def answers(index: ImageIndex, queries) -> np.ndarray:
    return np.array(
        [Path(found[0].path).name if found else "" for found in index.search_many(queries)]
    )


def right(name: str, index: ImageIndex, queries=QUERIES) -> np.ndarray:
    given = answers(index, queries)
    correct = given == [path.name for path in QUERIES]
    wrong = (~correct & (given != "")).sum()
    print(f"{name}: {correct[:50].sum()} + {correct[50:].sum()} right, {wrong} wrong", flush=True)
    return correct


def whole(folder: Path, name: str = "all", **options) -> ImageIndex:
    index = ImageIndex(folder / name, "tree", **options)
    index.add(REFERENCES)
    return index


def covers(folder: Path) -> None:
    target("covers right", right("default", whole(folder)).mean(), at_least=0.99)
    right("5 × 5 tree", whole(folder, "5x5", branching=5, depth=5))
    right("no Hamming embedding", whole(folder, "plain", hamming=False))
    right("ORB", whole(folder, "orb", detector="orb"))
    names = np.array([path.name for path in QUERIES])
    kept, refused = np.zeros((2, len(QUERIES)), bool)
    for parity in (0, 1):  # so that every cover is left out once
        index = ImageIndex(folder / f"half{parity}", "tree")
        index.add(REFERENCES[parity::2])
        given = answers(index, QUERIES)
        kept[parity::2] = (given == names)[parity::2]
        refused[1 - parity :: 2] = given[1 - parity :: 2] == ""
    for name, found, least in (("left out: no match", refused, 0.95), ("kept: right", kept, 0.98)):
        print(f"{name}: {found[:50].sum()} + {found[50:].sum()}")
        target(name, found.mean(), at_least=least)


def far_away(photo: Image.Image) -> Image.Image:
    canvas = Image.open(min((DATA / "corel1k" / "food").iterdir())).resize((4000, 3000))
    canvas.paste(photo, (2100, 300))
    return canvas


CAMERAS = {
    "turned 90°": lambda photo: photo.rotate(90, expand=True),
    "turned 35°": lambda photo: photo.rotate(35, Image.Resampling.BILINEAR, expand=True),
    "blurred, σ 5 px": lambda photo: photo.filter(ImageFilter.GaussianBlur(5)),
    "400 × 300": lambda photo: photo.resize((400, 300)),
    "4000 × 3000": lambda photo: photo.resize((4000, 3000)),
    "a sixth of 4000 × 3000": far_away,
}


def cameras(folder: Path) -> None:
    index = whole(folder)
    for name, change in CAMERAS.items():
        for path in QUERIES:
            change(Image.open(path)).save(folder / path.name, quality=85)
        correct = right(name, index, [folder / path.name for path in QUERIES])
        if change is not far_away:  # not another camera, but a harder job
            target(name, correct.mean(), at_least=0.99)


def corners(folder: Path) -> None:
    for scene in sorted((DATA / "oxford_affine").iterdir()):
        images = sorted(scene.glob("img*"))
        index = ImageIndex(folder / scene.name, "tree")
        index.add(images[0])
        width, height = Image.open(images[0]).size
        outline = np.array([[0, 0], [width, 0], [width, height], [0, height]]) - 0.5
        for number in (2, 3, 4):
            (match,) = index.search(images[number - 1])
            expected = project(np.loadtxt(scene / f"H1to{number}p"), outline)
            error = np.linalg.norm(match.corners - expected, axis=1).mean()
            if number < 4:
                target(f"{scene.name} 1→{number}, mean corner error", error, at_most=3)
            else:
                print(f"{scene.name} 1→{number}: {error:.2f}")


if __name__ == "__main__":
    parts = [part for part in sys.argv[1:] if part != "--tuning"]
    with harness.scratch() as folder:
        for part in parts or ["covers", "cameras", "corners"]:
            globals()[part](folder)
    harness.finish()
