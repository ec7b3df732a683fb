"""Inputs of other shapes than the data sets have, made from their pictures."""

from pathlib import Path

import numpy as np
from harness import DATA
from PIL import Image


def thirty(root: Path, size: tuple[int, int]) -> list[Path]:
    """Two classes of fifteen JPEGs, in train/ and test/. Grain makes large ones real work."""
    if not root.exists():
        grain = np.random.default_rng(0).integers(-6, 7, (*size[::-1], 1), np.int16)
        for name in ("beach", "mountain"):
            for number, source in enumerate(sorted((DATA / "corel1k" / name).iterdir())[:15]):
                path = root / ("train" if number < 12 else "test") / name / source.name
                path.parent.mkdir(parents=True, exist_ok=True)
                pixels = np.asarray(Image.open(source).resize(size)) + grain
                Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path, quality=92)
    return sorted(root.glob("*/*/*"))


def write_crops(root: Path, per_class: int, seed: int = 0) -> None:
    """397 classes of 96-pixel thumbnails. Each class is crops of one SUN photo."""
    rng, photos = np.random.default_rng(seed), sorted((DATA / "sun8").glob("*/*.jpg"))
    for label, path in enumerate(photos[::3][:397]):
        photo = Image.open(path).convert("RGB").resize((160, 160))
        (root / f"c{label}").mkdir(parents=True)
        for number, corner in enumerate(rng.permutation(64 * 64)[:per_class]):
            x, y = divmod(int(corner), 64)
            tag = f"{label}/{number}"  # crops of a flat sky could otherwise be the same bytes
            crop = photo.crop((x, y, x + 96, y + 96))
            crop.save(root / f"c{label}" / f"{number}.jpg", comment=tag)


def flip_labels(root: Path, share: float, seed: int) -> set[str]:
    """Link sun8's images into class folders, some into wrong ones. Returns those files' names."""
    rng, photos = np.random.default_rng(seed), sorted((DATA / "sun8").glob("*/*.jpg"))
    classes = sorted({photo.parent.name for photo in photos})
    flipped = set(rng.permutation(len(photos))[: round(share * len(photos))])
    for at, photo in enumerate(photos):
        shift = rng.integers(1, len(classes)) if at in flipped else 0
        folder = root / classes[(classes.index(photo.parent.name) + shift) % len(classes)]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{at}.jpg").symlink_to(photo)
    return {f"{at}.jpg" for at in flipped}
