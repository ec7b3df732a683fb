"""What every encoder offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
from PIL import Image

from fednet.base.arrays import Arrays, Tensor
from fednet.base.hashing import fingerprint
from fednet.data.samples import Sample

# Raise this when the same image and options come to give other features.
FEATURE_VERSION = 1


@dataclass(kw_only=True, eq=False)
class Encoder(ABC):
    """Images in, one vector each out. The dataclass fields are the user's options."""

    kind: ClassVar[str]
    # Options that only change `view`, and so share cached features.
    view_options: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        self.arrays: Arrays = {}  # what `fit` learnt

    @property
    def label(self) -> str:
        return self.kind

    @property
    @abstractmethod
    def cost(self) -> float:
        """Work per image, in billions of multiply-adds or their equal in time."""

    @property
    def decode_side(self) -> int:
        """Large JPEGs are decoded at a reduced size whose sides are at least this long."""
        return 320

    @property
    def exact(self) -> "Encoder":
        """This encoder without any rounding that it does for speed."""
        return self

    def fit(self, samples: Sequence[Sample], seed: int) -> None:  # noqa: B027 (most need none)
        """Learn from training images, passing over unreadable ones."""

    @abstractmethod
    def prepare(self, picture: Image.Image) -> np.ndarray:
        """The work on one picture, done in the decoding threads."""

    def load(self, device: str) -> None:  # noqa: B027
        """Start on what `encode` will need, so that several encoders get ready together."""

    def encode(self, prepared: Sequence[np.ndarray], device: str) -> np.ndarray:
        """The work on a batch: one float32 row a picture, as it is cached."""
        return np.stack(prepared, dtype=np.float32)

    def view(self, features: Tensor) -> Tensor:
        """Cached rows as classifiers and indexes see them."""
        return features

    def release(self) -> None:  # noqa: B027
        """Free whatever `encode` loaded."""

    def feature_options(self) -> dict[str, Any]:
        """The options that what is learnt and cached depends on."""
        return {k: v for k, v in asdict(self).items() if k not in self.view_options}

    def cache_key(self, device: str) -> str:
        return fingerprint(FEATURE_VERSION, self.kind, self.feature_options(), self.arrays)

    def describe(self) -> dict[str, Any]:
        """With `arrays`, all that is needed to rebuild this encoder."""
        return {"kind": self.kind, "options": asdict(self)}
