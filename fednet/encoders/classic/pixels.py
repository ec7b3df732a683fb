"""Encoders that look at pixels alone: tiny images and colour histograms."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Interval
from PIL import Image

from fednet.base.arrays import Tensor, unit
from fednet.encoders.base import Encoder


@dataclass(kw_only=True, eq=False)
class TinyImage(Encoder):
    """The grey picture squashed to a few pixels, with zero mean and unit length."""

    kind = "tiny"
    size: Annotated[int, Interval(ge=2, le=128)] = 16

    @property
    def cost(self) -> float:
        return 0.02

    def prepare(self, picture: Image.Image) -> np.ndarray:
        small = picture.convert("L").resize((self.size, self.size), Image.Resampling.BICUBIC)
        values = np.asarray(small, np.float32).ravel()
        return unit(values - values.mean())


@dataclass(kw_only=True, eq=False)
class ColourHistogram(Encoder):
    """A joint RGB histogram, compared by the Hellinger kernel."""

    kind = "color"
    bins: Annotated[int, Interval(ge=2, le=32)] = 8  # for each channel

    @property
    def cost(self) -> float:
        return 0.05

    def prepare(self, picture: Image.Image) -> np.ndarray:
        import cv2

        every = -(-max(picture.size) // 512)
        pixels = np.asarray(picture)[::every, ::every]
        counts = cv2.calcHist([pixels], [0, 1, 2], None, [self.bins] * 3, [0, 256] * 3).ravel()
        return counts / counts.sum()

    def view(self, features: Tensor) -> Tensor:
        return np.sqrt(features)
