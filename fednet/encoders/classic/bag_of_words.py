"""Histograms of visual words: over the whole image, or over a spatial pyramid."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

from fednet.base.arrays import Arrays, Tensor
from fednet.base.options import Count
from fednet.encoders.classic.kernel_maps import Kernel, kernel_map
from fednet.encoders.classic.local_encoder import LocalEncoder, RicherFeatures
from fednet.local.vocabulary import Vocabulary


@dataclass(kw_only=True, eq=False)
class BagOfWords(LocalEncoder):
    kind = "bow"
    view_options = ("kernel",)
    words: Count = 1000
    levels: Annotated[int, Interval(ge=1, le=4)] = 1  # level n cuts each side into 2ⁿ⁻¹
    cells: Literal["grid", "bands"] = "grid"  # bands are the picture's whole width
    kernel: Kernel = "hellinger"

    def learn(self, positions: np.ndarray, descriptors: np.ndarray, seed: int) -> Arrays:
        vocabulary = Vocabulary.learn(descriptors, branching=self.words, seed=seed)
        return {"centres": vocabulary.centres, "children": vocabulary.children}

    def pool(self, positions: np.ndarray, descriptors: np.ndarray) -> np.ndarray:
        """Sums to one, or is all zeros. A grid's levels are weighted as Lazebnik et al. do."""
        vocabulary = Vocabulary(**self.arrays)
        words, histograms = vocabulary.words(descriptors), []
        for level in range(self.levels):
            side = 2**level
            columns, rows = (positions * side).astype(np.intp).clip(0, side - 1).T
            if self.cells == "bands":
                cells, n_cells, parts = rows, side, self.levels
            else:
                cells, n_cells = rows * side + columns, side**2
                parts = 2 ** (self.levels - max(level, 1))
            bins = cells * vocabulary.size + words
            histograms.append(np.bincount(bins, minlength=n_cells * vocabulary.size) / parts)
        return np.concatenate(histograms) / max(len(words), 1)

    def view(self, features: Tensor) -> Tensor:
        return kernel_map(features, self.kernel)


@dataclass(kw_only=True, eq=False)
class SpatialPyramid(RicherFeatures, BagOfWords):
    kind = "pyramid"
    levels: Annotated[int, Interval(ge=1, le=4)] = 3
    cells: Literal["grid", "bands"] = "bands"
