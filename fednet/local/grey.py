"""The grey picture that local features are computed on."""

import numpy as np
from PIL import Image

from fednet.data.images import scaled_size

MIN_SIDE = 128


def working_grey(picture: Image.Image, max_side: int) -> np.ndarray:
    """Bytes, scaled so that the longer side is from MIN_SIDE to `max_side` pixels."""
    grey = picture.convert("L")
    scale = min(max(*grey.size, MIN_SIDE), max_side) / max(grey.size)
    if scale != 1:
        grey = grey.resize(scaled_size(grey, scale), Image.Resampling.BICUBIC)
    return np.asarray(grey)
