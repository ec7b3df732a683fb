"""What encoders over local features share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from fednet.base.arrays import Arrays
from fednet.base.memo import code_version, remembered
from fednet.base.options import Choices, Count, Positive
from fednet.data.samples import Sample
from fednet.encoders.base import Encoder
from fednet.local.features import LocalFeatures


@dataclass(kw_only=True, eq=False)
class LocalEncoder(LocalFeatures, Encoder):
    """Each image's descriptors are pooled as soon as they are computed, and never kept."""

    descriptors: Count = 100_000  # how many to learn from

    @property
    def cost(self) -> float:
        return 0.8

    @property
    def decode_side(self) -> int:
        return self.max_side

    @abstractmethod
    def learn(self, positions: np.ndarray, descriptors: np.ndarray, seed: int) -> Arrays: ...

    @abstractmethod
    def pool(self, positions: np.ndarray, descriptors: np.ndarray) -> np.ndarray: ...

    def fit(self, samples: Sequence[Sample], seed: int) -> None:
        version = code_version("local", "encoders/classic")
        digests = [sample.digest for sample in samples]
        key = version, self.kind, self.feature_options(), digests, seed
        count = max(self.descriptors, len(samples))
        self.arrays = remembered(key, lambda: self.learn(*self.sample(samples, count, seed), seed))

    def prepare(self, picture: Image.Image) -> np.ndarray:
        return self.pool(*self.compute(picture))


@dataclass(kw_only=True, eq=False)
class RicherFeatures(LocalFeatures):
    """Defaults for the encoders that put accuracy before speed."""

    scales: Choices[Count] = field(default_factory=lambda: [3, 4, 6, 8, 12])
    smoothing: Positive | None = 0.7
    mirror: bool = True
