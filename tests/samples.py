"""Small labelled pictures: stripes whose direction and colour depend on the class."""

import csv
import json
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

CLASSES = ("across", "down", "slant")


def stripes(kind, seed, size=(48, 40), noise=12):
    rng = np.random.default_rng([kind, seed])
    y, x = np.indices(size[::-1]) / max(size)
    angle = [np.pi / 2, 0, np.pi / 4, -np.pi / 4][kind % 4] + rng.normal(0, 0.05)
    wave = 128 + 80 * np.sin(20 * (x * np.cos(angle) + y * np.sin(angle)) + rng.normal(0, 0.3))
    tint = np.roll([1.0, 0.8, 0.6], kind)
    pixels = wave[..., None] * tint + rng.normal(0, noise, (*wave.shape, 3))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def blobs(seed, size=(240, 320)):
    """A picture of random shapes, with keypoints enough to be recognised by."""
    rng, picture = np.random.default_rng(seed), Image.new("RGB", size, "grey")
    draw, tint = ImageDraw.Draw(picture), rng.uniform(0.6, 1, 3)
    for _ in range(500):
        corners = rng.uniform(0, 1, 2) * size + rng.normal(0, 9, (3, 2))
        draw.polygon(corners.ravel().tolist(), tuple((rng.uniform(0, 255, 3) * tint).astype(int)))
    return picture


def save(picture, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path, **options)
    return path


def make_folder(root, classes=CLASSES, counts=10, first=0):
    for kind, name in enumerate(classes):
        for seed in range(first, first + (counts if isinstance(counts, int) else counts[kind])):
            save(stripes(kind, seed), root / name / f"{seed}.png")
    return root


def labelled(count=8, first=0, noise=12):
    """Pictures in memory, and their labels."""
    pairs = [(k, seed) for seed in range(first, first + count) for k in range(len(CLASSES))]
    return [stripes(k, seed, noise=noise) for k, seed in pairs], [CLASSES[k] for k, _ in pairs]


def read_json(path):
    return json.loads(Path(path).read_bytes())


def read_rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
