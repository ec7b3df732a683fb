"""Peers for object recognition, with the image size and keypoint count that FEDNet uses."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

SIDE, KEYPOINTS = 512, 1000


def read(path: Path, flags: int = cv2.IMREAD_GRAYSCALE) -> np.ndarray:
    grey = cv2.imread(str(path), flags)
    scale = min(1, SIDE / max(grey.shape))
    return cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def read_query(path: Path) -> np.ndarray:
    return read(path, cv2.IMREAD_REDUCED_GRAYSCALE_2)


class Exhaustive:
    """RootSIFT against every cover by one matrix product each, the ratio test, then MAGSAC."""

    def __init__(self, paths: list[Path]) -> None:
        self.paths, self.covers = paths, [self.describe(read(path)) for path in paths]

    def describe(self, grey: np.ndarray) -> tuple:
        keypoints, rows = cv2.SIFT_create(KEYPOINTS, contrastThreshold=0.02).detectAndCompute(
            grey, None
        )
        return cv2.KeyPoint_convert(keypoints), np.sqrt(rows / rows.sum(1, keepdims=True))

    def search(self, path: Path) -> Path:
        points, rows = self.describe(read_query(path))

        def inliers(cover: tuple) -> int:
            cosines, at = cover[1] @ rows.T, np.arange(len(cover[1]))
            nearest = cosines.argmax(1)
            first, cosines[at, nearest] = 1 - cosines[at, nearest], -1
            good = first < 0.8**2 * (1 - cosines.max(1))
            if good.sum() < 8:
                return 0
            mask = cv2.findHomography(cover[0][good], points[nearest[good]], cv2.USAC_MAGSAC, 3)[1]
            return 0 if mask is None else len(set(nearest[good][mask.ravel() > 0]))

        return self.paths[np.argmax([inliers(cover) for cover in self.covers])]


class Colmap:
    """COLMAP's SIFT and vocabulary tree, with as many k-means steps as FEDNet takes."""

    def __init__(self, paths: list[Path], words: int, sample: int, threads: int) -> None:
        import pycolmap

        pycolmap.logging.minloglevel = 2
        self.colmap = pycolmap
        with ThreadPoolExecutor(threads) as pool:
            shares = pool.map(self.describe_all, [paths[n::threads] for n in range(threads)])
            found = dict(pair for share in shares for pair in share)
        rows = np.concatenate([descriptors.data for _, descriptors in found.values()])
        drawn = rows[:: max(1, len(rows) // sample)]
        self.index = pycolmap.VisualIndex.create(128, 64)
        options = pycolmap.VisualIndex.BuildOptions(
            num_visual_words=words, num_iterations=15, num_rounds=1
        )
        self.index.build(
            options, pycolmap.FeatureDescriptorsFloat(pycolmap.FeatureExtractorType.SIFT, drawn)
        )
        for number, path in enumerate(paths):
            self.index.add(pycolmap.VisualIndex.IndexOptions(), number, *found[path])
        self.index.prepare()
        self.extractor = self.new_extractor()

    def new_extractor(self):
        options = self.colmap.FeatureExtractionOptions()
        options.sift.max_num_features = KEYPOINTS
        return self.colmap.FeatureExtractor.create(options, self.colmap.Device.cpu)

    def describe(self, extractor, grey: np.ndarray) -> tuple:
        keypoints, descriptors = extractor.extract_from_uint8_array(grey)
        return keypoints, descriptors.to_float()

    def describe_all(self, paths: list[Path]) -> list[tuple]:
        extractor = self.new_extractor()
        return [(path, self.describe(extractor, read(path))) for path in paths]

    def search(self, path: Path) -> None:
        """pycolmap 4.2 does the work but hands no scores back, so only its time is known."""
        options = self.colmap.VisualIndex.QueryOptions(
            max_num_images=10, num_images_after_verification=10
        )
        self.index.query(options, *self.describe(self.extractor, read_query(path)), [])
