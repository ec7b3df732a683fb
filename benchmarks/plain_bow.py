"""The peer for `bow`: OpenCV and scikit-learn on every core, with the same grid and vocabulary.

python benchmarks/plain_bow.py FOLDER_WITH_TRAIN_AND_TEST
"""

import sys
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import balanced_accuracy_score
from sklearn.svm import LinearSVC

STEP, BIN_SIZES, WORDS, MAX_SIDE = 6, (4, 6, 8), 1000, 400
SIFT = cv2.SIFT_create()  # it spreads each image's keypoints over the cores


@lru_cache(64)
def grid(height: int, width: int) -> list:
    def centres(length: int, size: int) -> np.ndarray:
        return np.arange(size // 2, length - size // 2 - 3 * size, STEP) + 1.5 * size

    return [
        cv2.KeyPoint(x, y, size / 1.5, 0)
        for size in BIN_SIZES
        for y in centres(height, size)
        for x in centres(width, size)
    ]


def read(path: Path) -> np.ndarray:
    grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    scale = MAX_SIDE / max(grey.shape)
    return (
        cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        if scale < 1
        else grey
    )


def describe(grey: np.ndarray) -> np.ndarray:
    descriptors = SIFT.compute(grey, grid(*grey.shape))[1]
    return np.sqrt(descriptors / descriptors.sum(1, keepdims=True).clip(min=1e-9))


def main(root: Path) -> None:
    train, test = (sorted((root / part).glob("*/*.jpg")) for part in ("train", "test"))
    rng = np.random.default_rng(0)
    drawn = [
        rng.permutation(describe(read(path)))[:250].copy() for path in rng.permutation(train)[:400]
    ]
    means = KMeans(WORDS, init="random", n_init=1, max_iter=15, random_state=0).fit(
        np.concatenate(drawn)
    )

    def histograms(paths: list[Path]) -> np.ndarray:
        counts = np.array(
            [np.bincount(means.predict(describe(read(p))), minlength=WORDS) for p in paths]
        )
        return np.sqrt(counts / counts.sum(1, keepdims=True))

    svm = LinearSVC().fit(histograms(train), [path.parent.name for path in train])
    accuracy = balanced_accuracy_score(
        [path.parent.name for path in test], svm.predict(histograms(test))
    )
    print(f"plain bow: {100 * accuracy:.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
