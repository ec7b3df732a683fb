"""One set of options for every kind of local feature, and sampling them from many images."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval
from PIL import Image

from fednet.base.errors import FEDNetError, UnreadableImageError
from fednet.base.options import Choices, Count, Positive
from fednet.base.parallel import prefetched
from fednet.base.progress import progress
from fednet.data.samples import Sample
from fednet.local.grey import working_grey

IMAGES_TO_SAMPLE = 400


@dataclass(kw_only=True, eq=False)
class LocalFeatures:
    detector: Literal["dense", "sift", "orb"] = "dense"
    step: Count = 6  # dense: pixels between descriptors
    scales: Choices[Count] = field(default_factory=lambda: [4, 6, 8])  # dense: bin sizes
    smoothing: Positive | None = None  # dense: σ in pixels; None is a sixth of the bin size
    mirror: bool = False  # dense: a picture and its mirror image give the same features
    root: bool = True
    contrast: Positive = 0.04  # sift
    keypoints: Count = 2000  # sift and orb: the most to keep
    max_side: Annotated[int, Interval(ge=32, le=4096)] = 400

    def compute(self, picture: Image.Image) -> tuple[np.ndarray, np.ndarray]:
        """Positions as fractions of the width and height, and descriptors."""
        from fednet.local.dense_sift import dense_sift, face_right
        from fednet.local.keypoints import detect

        grey = working_grey(picture, self.max_side)
        if self.detector == "dense":
            positions, descriptors = dense_sift(
                grey, self.step, self.scales, root=self.root, sigma=self.smoothing
            )
        else:
            positions, descriptors = detect(
                grey, self.detector, most=self.keypoints, contrast=self.contrast, root=self.root
            )
        positions = (positions + 0.5) / np.array(grey.shape[::-1], np.float32)
        if self.mirror and self.detector == "dense":
            positions[:, 0] = abs(2 * positions[:, 0] - 1)
            face_right(descriptors)
        return positions, descriptors

    def sample(
        self, samples: Sequence[Sample], count: int, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """About `count` features, drawn evenly from a bounded number of the images."""
        chosen = np.random.default_rng(seed).permutation(len(samples))[:IMAGES_TO_SAMPLE].tolist()

        def draw(row: int) -> tuple[np.ndarray, np.ndarray] | None:
            try:
                positions, descriptors = self.compute(samples[row].read(self.max_side))
            except UnreadableImageError:
                return None
            kept = np.random.default_rng([seed, row]).permutation(len(positions))[
                : count // len(chosen)
            ]
            return positions[kept], descriptors[kept]

        drawn = []
        with progress("Sampling descriptors", len(chosen)) as bar:
            for batch in prefetched(draw, chosen, 64):
                drawn += [found for _, found in batch if found and len(found[0])]
                bar.update(len(batch))
        if not drawn:
            raise FEDNetError(
                f"Found no {self.detector} features to learn from in {len(chosen)} images."
            )
        positions, descriptors = zip(*drawn)
        return np.concatenate(positions), np.concatenate(descriptors)
