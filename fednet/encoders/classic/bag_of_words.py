"""Histograms of visual words: over the whole image, or over a spatial pyramid."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Interval

from fednet.base.arrays import Arrays, Tensor
from fednet.base.options import Count
from fednet.encoders.classic.kernel_maps import Kernel, kernel_map
from fednet.encoders.classic.local_encoder import LocalEncoder
from fednet.local.vocabulary import Vocabulary


@dataclass(kw_only=True, eq=False)
class BagOfWords(LocalEncoder):
    kind = "bow"
    view_options = ("kernel",)
    words: Count = 1000
    levels: Annotated[int, Interval(ge=1, le=4)] = 1  # level n has 2ⁿ⁻¹ × 2ⁿ⁻¹ cells
    kernel: Kernel = "hellinger"

    def learn(self, positions: np.ndarray, descriptors: np.ndarray, seed: int) -> Arrays:
        vocabulary = Vocabulary.learn(descriptors, branching=self.words, seed=seed)
        return {"centres": vocabulary.centres, "children": vocabulary.children}

    def pool(self, positions: np.ndarray, descriptors: np.ndarray) -> np.ndarray:
        """Sums to one, with the level weights of Lazebnik, Schmid and Ponce; or is all zeros."""
        vocabulary = Vocabulary(**self.arrays)
        words, histograms = vocabulary.words(descriptors), []
        for level in range(self.levels):
            side = 2**level
            cells = (positions * side).astype(np.intp).clip(0, side - 1) @ [1, side]
            counts = np.bincount(
                cells * vocabulary.size + words, minlength=side**2 * vocabulary.size
            )
            histograms.append(counts / 2 ** (self.levels - max(level, 1)))
        return np.concatenate(histograms) / max(len(words), 1)

    def view(self, features: Tensor) -> Tensor:
        return kernel_map(features, self.kernel)


@dataclass(kw_only=True, eq=False)
class SpatialPyramid(BagOfWords):
    kind = "pyramid"
    words: Count = 400
    levels: Annotated[int, Interval(ge=1, le=4)] = 3
