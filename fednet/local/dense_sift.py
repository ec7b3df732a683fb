"""SIFT on a regular grid, computed for the whole image at once.

Neighbouring descriptors overlap, so each orientation's gradients are pooled once, by a filter, and
descriptors are read off the result. Like VLFeat, this weights whole bins by SIFT's Gaussian window.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

ORIENTATIONS, BINS = 8, 4
CLIP = 0.2
BIN_PER_SIGMA = 6
_OFFSETS = np.arange(BINS) - 1.5
_WINDOW = np.exp(-(_OFFSETS[:, None] ** 2 + _OFFSETS**2) / 8).repeat(ORIENTATIONS).astype("f4")


def dense_sift(
    grey: np.ndarray, step: int, bin_sizes: Sequence[int], *, root: bool, sigma: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Centres (N×2, x then y) and unit-length descriptors (N×128), for each bin size in turn.

    The image is smoothed in proportion to the bin size, unless `sigma` says by how much.
    A patch with no gradient gives zeros.
    """
    image = grey.astype(np.float32)
    centres, descriptors = [np.empty((0, 2), np.float32)], [np.empty((0, 128), np.float32)]
    for size in bin_sizes:
        span, margin = (BINS - 1) * size + 1, size // 2
        if min(image.shape) < span + 2 * margin:
            continue
        blur = max((sigma or size / BIN_PER_SIGMA) ** 2 - 0.25, 0.01) ** 0.5  # pixels have 0.5
        tent = (1 - abs(np.arange(1 - size, size)) / size).astype(np.float32)
        planes = _orientation_planes(cv2.GaussianBlur(image, (0, 0), blur))
        pooled = cv2.sepFilter2D(planes, -1, tent, tent, borderType=cv2.BORDER_CONSTANT)
        inner = pooled[margin : len(pooled) - margin, margin : pooled.shape[1] - margin]
        grid = sliding_window_view(inner, (span, span), (0, 1))[::step, ::step, :, ::size, ::size]
        rows = np.array(grid.transpose(0, 1, 3, 4, 2), order="C").reshape(-1, 128)
        descriptors.append(_normalise(rows, root))
        ys, xs = np.indices(grid.shape[:2], np.float32) * step + margin + (span - 1) / 2
        centres.append(np.stack([xs.ravel(), ys.ravel()], 1))
    return np.concatenate(centres), np.concatenate(descriptors)


def _orientation_planes(image: np.ndarray) -> np.ndarray:
    """H×W×8: each gradient's length, shared between its two nearest orientations."""
    right, down = (cv2.Sobel(image, -1, *axis, ksize=1) for axis in ((1, 0), (0, 1)))
    length, angle = (values.ravel() for values in cv2.cartToPolar(right, -down))
    position = angle * np.float32(ORIENTATIONS / (2 * np.pi))
    whole = np.floor(position)
    upper_share, lower = length * (position - whole), whole.astype(np.intp)
    planes = np.zeros(image.size * ORIENTATIONS, np.float32)
    pixels = np.arange(0, planes.size, ORIENTATIONS)
    planes[pixels + (lower & 7)] = length - upper_share
    planes[pixels + ((lower + 1) & 7)] = upper_share
    return planes.reshape(*image.shape, ORIENTATIONS)


def _lengths(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]


def _normalise(rows: np.ndarray, root: bool) -> np.ndarray:
    rows *= _WINDOW
    lengths = _lengths(rows)
    np.minimum(rows, CLIP * lengths * (lengths > 0.1), out=rows)  # below that, rounding noise
    return finish_sift(rows, root=root)


def finish_sift(rows: np.ndarray, *, root: bool) -> np.ndarray:
    """Scale to unit length in place; RootSIFT (Arandjelović and Zisserman) takes roots first."""
    if root:
        np.sqrt(np.abs(rows, out=rows), out=rows)
    rows *= 1 / _lengths(rows).clip(min=1e-12)
    return rows


def face_right(rows: np.ndarray) -> None:
    """Mirror, in place, each descriptor whose gradients point more to the left than the right."""
    turns = np.arange(ORIENTATIONS)
    mirrored = np.arange(128).reshape(BINS, BINS, -1)[:, ::-1, (4 - turns) % ORIENTATIONS].ravel()
    rightness = np.tile(np.cos(turns * np.pi / 4), BINS**2).astype(np.float32)
    leftward = np.flatnonzero(rows @ rightness < 0)
    rows[leftward] = rows[leftward].take(mirrored, 1)
