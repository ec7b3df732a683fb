"""Copies of one picture: byte for byte, or resized and re-encoded."""

from collections.abc import Iterator, Sequence

import numpy as np

from fednet.audit.findings import Audited, Finding
from fednet.base.arrays import unit

SIDE = 32
MIN_SIMILARITY = 0.9
ROWS_PER_BLOCK = 1024


def edges(tiny: np.ndarray) -> np.ndarray:
    """Unit vectors of tiny images' fine detail. Broad shading would make all skies alike."""
    grey = tiny.reshape(-1, SIDE, SIDE)
    around = grey[:, :-2, 1:-1] + grey[:, 2:, 1:-1] + grey[:, 1:-1, :-2] + grey[:, 1:-1, 2:]
    detail = (4 * grey[:, 1:-1, 1:-1] - around).reshape(len(grey), (SIDE - 2) ** 2)
    # Roots keep a shared frame or outline, whose edges are strong, from deciding alone.
    return unit(np.sign(detail) * np.sqrt(abs(detail)))


def earlier_copies(vectors: np.ndarray, among: int) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the likest of the first `among` rows that come before it, and how alike."""
    nearest, similarity = np.zeros(len(vectors), int), np.zeros(len(vectors))
    for start in range(0, len(vectors), ROWS_PER_BLOCK):
        rows = np.arange(start, min(start + ROWS_PER_BLOCK, len(vectors)))
        cosines = vectors[rows] @ vectors[: min(rows[-1] + 1, among)].T
        tail = cosines[:, start:]
        tail[np.triu_indices(len(rows), m=tail.shape[1])] = 0
        nearest[rows], similarity[rows] = cosines.argmax(1), cosines.max(1)
    return nearest, similarity


def find_copies(images: Sequence[Audited], tiny: np.ndarray) -> Iterator[Finding]:
    """Each copy once, beside an earlier image, and again if it leaks. Training images are first."""
    vectors = edges(tiny)
    n_train = sum(image.split == "train" for image in images)
    first: dict[str, int] = {}
    for row, image in enumerate(images):
        first.setdefault(image.sample.digest, row)

    def copies(among: int) -> Iterator[tuple[Audited, Audited, float | None]]:
        for row, (nearest, similarity) in enumerate(zip(*earlier_copies(vectors, among))):
            if (original := first[images[row].sample.digest]) < min(row, among):
                yield images[row], images[original], None
            elif similarity >= MIN_SIMILARITY:
                yield images[row], images[nearest], min(float(similarity), 1.0)

    for image, other, similarity in copies(len(images)):
        kind = "duplicate" if similarity is None else "near_duplicate"
        yield _finding(kind, image, other, similarity)
    for image, other, similarity in copies(n_train) if n_train else ():
        if image.split == "test":
            yield _finding("leak", image, other, similarity)


def _finding(kind: str, image: Audited, other: Audited, similarity: float | None) -> Finding:
    detail = "The same bytes" if similarity is None else f"Similarity {similarity:.2f}"
    if image.label and other.label and image.label != other.label:
        detail += f", but labelled {image.label} and {other.label}"
    return Finding(kind, detail, image, other, score=similarity or 1.0)
