"""Whether an indexed object is in a photo, and where.

Inliers alone cannot decide it, since different covers share logos, banners and lettering. So the
photo is warped back by the homography, and must look like the object over much of its surface.
"""

from typing import NamedTuple

import cv2
import numpy as np

from fednet.local.vocabulary import as_vectors, closeness_to
from fednet.retrieval.described import THUMBNAIL_SIDE, restored
from fednet.retrieval.shards import Entry

RATIO = 0.85
MIN_INLIERS = 8
TOLERANCE = 3.0  # pixels, at the size at which keypoints were found
MIN_LIKENESS = 0.3
MIN_CORRELATION = 0.6
CELL = 8  # thumbnail pixels
_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float)


class Location(NamedTuple):
    homography: np.ndarray
    corners: np.ndarray
    points: np.ndarray


def project(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    mapped = points @ homography[:, :2].T + homography[:, 2]
    return mapped[:, :2] / mapped[:, 2:]


def _to_pixels(size: np.ndarray | tuple[int, ...]) -> np.ndarray:
    """From fractions of the width and height, to pixels whose centres are whole numbers."""
    return np.array([[size[0], 0, -0.5], [0, size[1], -0.5], [0, 0, 1]])


class Scene:
    """A query photo. Homographies inside map fractions of an object to pixels of `grey`."""

    def __init__(self, entry: Entry, grey: np.ndarray) -> None:
        self.size, self.grey = entry["size"], grey
        self.to_grey = _to_pixels(self.grey.shape[::-1])
        self.points = project(self.to_grey, entry["positions"])
        self._closeness = closeness_to(as_vectors(restored(entry["descriptors"])))

    def locate(self, candidate: Entry) -> Location | None:
        if min(len(candidate["positions"]), len(self.points)) < MIN_INLIERS:
            return None
        theirs, ours = self._pairs(as_vectors(restored(candidate["descriptors"])))
        source, target = candidate["positions"][theirs].astype(float), self.points[ours]
        homography = _fit(source, target)
        if homography is None:
            return None
        inliers = np.linalg.norm(project(homography, source) - target, axis=1) < TOLERANCE
        if len(np.unique(target[inliers].round(), axis=0)) < MIN_INLIERS:
            return None
        if self.likeness(homography, candidate["thumbnail"]) < MIN_LIKENESS:
            return None
        to_query = _to_pixels(self.size) @ np.linalg.inv(self.to_grey)
        to_object = _to_pixels(candidate["size"])
        between = to_query @ homography @ np.linalg.inv(to_object)
        return Location(
            between / between[2, 2],
            project(to_query @ homography, _SQUARE),
            np.hstack([project(to_object, source[inliers]), project(to_query, target[inliers])]),
        )

    def _pairs(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows of theirs and of ours that pass Lowe's ratio test, the surest first, one to one."""
        closeness = self._closeness(vectors)
        rows, nearest = np.arange(len(vectors)), closeness.argmax(1)
        squares = np.einsum("ij,ij->i", vectors, vectors)
        first = squares - 2 * closeness[rows, nearest]
        closeness[rows, nearest] = -np.inf
        ratios = first.clip(min=0) / (squares - 2 * closeness.max(1)).clip(min=1e-6)
        passed = np.argsort(ratios, kind="stable")[: (ratios < RATIO**2).sum()]
        passed = passed[np.sort(np.unique(nearest[passed], return_index=True)[1])]
        return passed, nearest[passed]

    def likeness(self, homography: np.ndarray, thumbnail: np.ndarray) -> float:
        """The share of the object's texture in view that correlates with the photo, by cells."""
        side = 4 * THUMBNAIL_SIDE  # warping does not smooth, so it is done larger and reduced
        warp = homography @ np.linalg.inv(_to_pixels((side, side)))
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        seen = cv2.warpPerspective(
            self.grey.astype(np.float32), warp, (side, side), flags=flags, borderValue=np.nan
        )
        seen = cv2.resize(seen, thumbnail.shape, interpolation=cv2.INTER_AREA)
        expected, found = _cells(thumbnail.astype(np.float32)), _cells(seen)
        contrast, contrast_found = expected.std(1), found.std(1)
        weights = contrast.clip(max=20) * np.isfinite(contrast_found)
        correlation = (expected * found).mean(1) / (contrast * contrast_found + 1)
        return float(weights[correlation > MIN_CORRELATION].sum() / max(weights.sum(), 1))


def _cells(image: np.ndarray) -> np.ndarray:
    """A row for each cell, less its mean."""
    count = len(image) // CELL
    rows = image.reshape(count, CELL, count, CELL).swapaxes(1, 2).reshape(count**2, -1)
    return rows - rows.mean(1, keepdims=True)


def _fit(source: np.ndarray, target: np.ndarray) -> np.ndarray | None:
    """MAGSAC's homography, unless it is one that no camera could give."""
    if len(source) < MIN_INLIERS:
        return None
    homography, _ = cv2.findHomography(source, target, cv2.USAC_MAGSAC, TOLERANCE, maxIters=2000)
    if homography is None:
        return None
    depths = _SQUARE @ homography[2, :2] + homography[2, 2]
    # Every corner is in front of the camera, and the object is neither mirrored nor flattened.
    plausible = (depths * np.linalg.det(homography) > 0).all()
    return (
        homography
        if plausible and cv2.contourArea(project(homography, _SQUARE).astype("f4")) > 256
        else None
    )
