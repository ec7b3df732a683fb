"""The grey picture that local features are computed on."""

import numpy as np
from PIL import Image

MIN_SIDE = 128


def working_grey(picture: Image.Image, max_side: int) -> np.ndarray:
    """Bytes, scaled so that the longer side is from MIN_SIDE to `max_side` pixels."""
    grey = picture.convert("L")
    scale = min(max(*grey.size, MIN_SIDE), max_side) / max(grey.size)
    if scale != 1:
        size = max(1, round(grey.width * scale)), max(1, round(grey.height * scale))
        grey = grey.resize(size, Image.Resampling.BICUBIC)
    return np.asarray(grey)
