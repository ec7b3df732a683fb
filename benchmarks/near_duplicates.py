"""How many altered copies of real photos `fednet audit` pairs with their originals."""

import csv
from pathlib import Path

import harness
from PIL import Image, ImageEnhance

ORIGINALS = [
    path for name in ("corel1k", "sun8") for path in sorted((harness.DATA / name).glob("*/*.jpg"))
]
CHANGES = {
    "halved.jpg": lambda photo: photo.reduce(2),
    "tripled.jpg": lambda photo: photo.resize((3 * photo.width, 3 * photo.height)),
    "squashed.png": lambda photo: photo.resize((128, 128)),
    "re-encoded.jpg": lambda photo: photo,
    "re-encoded.webp": lambda photo: photo,
    "brighter grey.jpg": lambda photo: ImageEnhance.Brightness(photo.convert("L")).enhance(1.2),
}
QUALITY, EVERY = 50, 5

if __name__ == "__main__":
    with harness.scratch() as folder, harness.cache_at(folder / "cache"):
        (photos := folder / "photos").mkdir()
        for number, path in enumerate(ORIGINALS):
            (photos / f"{number}.jpg").symlink_to(path)
        copied = range(0, len(ORIGINALS), EVERY)
        for name, change in CHANGES.items():
            for number in copied:
                photo = change(Image.open(ORIGINALS[number]).convert("RGB"))
                photo.save(photos / f"{number}_{name}", quality=QUALITY)
        harness.fednet("audit", photos, "--output", folder, **harness.QUIET)
        rows = csv.DictReader((folder / "audit.csv").read_text("utf-8").splitlines())
        pairs = [[Path(row[column]).name for column in ("path", "other_path")] for row in rows]
    sources = [[Path(name).stem.partition("_")[0] for name in pair] for pair in pairs]
    found = {name for pair, (a, b) in zip(pairs, sources) if a == b for name in pair}
    for name in CHANGES:
        share = sum(f"{number}_{name}" in found for number in copied) / len(copied)
        harness.target(f"{name}, of {len(copied)}", share, at_least=0.95)
    print(
        "Different files paired:",
        {(ORIGINALS[int(a)], ORIGINALS[int(b)]) for a, b in sources if a != b},
    )
    harness.finish()
