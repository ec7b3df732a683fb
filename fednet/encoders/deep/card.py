"""All that is known of a backbone without loading it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from PIL import Image


@dataclass(frozen=True)
class Preprocessing:
    """Squash to `resize`, cut out the central `size`, then normalise (RGB, on a 0–1 scale)."""

    size: int
    resize: int
    interpolation: str
    mean: list[float]
    std: list[float]
    bgr: bool = False

    def pixels(self, picture: Image.Image) -> np.ndarray:
        """size × size × 3 bytes. The network itself normalises them."""
        shape = self.resize, self.resize
        if self.interpolation == "opencv":  # bilinear with no smoothing, as Caffe had it
            import cv2

            resized = cv2.resize(np.asarray(picture), shape)
        else:
            resized = np.asarray(
                picture.resize(shape, Image.Resampling[self.interpolation.upper()])
            )
        start = (self.resize - self.size) // 2
        return resized[start : start + self.size, start : start + self.size]


@dataclass(frozen=True)
class Card:
    family: str
    origin: dict[str, str]  # where the pretrained weights come from
    sha256: str  # of that file
    preprocessing: Preprocessing
    config: dict[str, Any]  # what the family needs to build the network
    gmacs: float = 0.0
    pooled_width: int = 0  # any columns after these are the mean of the patch tokens
    tuned_sha256: str | None = None

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        return replace(cls(**saved), preprocessing=Preprocessing(**saved["preprocessing"]))
