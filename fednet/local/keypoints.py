"""SIFT and ORB at detected keypoints, from OpenCV."""

from collections.abc import Sequence
from typing import Literal

import cv2
import numpy as np

from fednet.local.dense_sift import finish_sift

MIN_SIDE = 16  # OpenCV's image pyramids fail on thinner strips

# Having freed one block this large, glibc keeps SIFT's pyramids from one picture to the next.
# Otherwise a quarter of the time goes on faulting in fresh pages.
np.empty(31 * 2**20, np.uint8)


def detect(
    grey: np.ndarray, kind: Literal["sift", "orb"], *, most: int, contrast: float, root: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Positions (N×2, x then y) and descriptors: unit-length floats, or ORB's 32 bytes."""
    keypoints: Sequence[cv2.KeyPoint] = ()
    descriptors = None
    if min(grey.shape) >= MIN_SIDE:
        sift = kind == "sift"
        detector = (
            cv2.SIFT_create(most, contrastThreshold=contrast) if sift else cv2.ORB_create(most)
        )
        keypoints, descriptors = detector.detectAndCompute(grey, None)
    if not keypoints:
        descriptors = (
            np.empty((0, 128), np.float32) if kind == "sift" else np.empty((0, 32), np.uint8)
        )
    assert descriptors is not None
    positions = np.array([keypoint.pt for keypoint in keypoints], np.float32).reshape(-1, 2)
    return positions, finish_sift(descriptors, root=root) if kind == "sift" else descriptors
