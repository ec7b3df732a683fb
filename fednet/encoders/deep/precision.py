"""Choosing int8 for a backbone: only where it is faster, and faithful on the user's images."""

import gc
import time
from collections.abc import Sequence

import numpy as np

from fednet.base.arrays import Arrays, unit
from fednet.base.memo import noted, remembered
from fednet.base.progress import log
from fednet.data.samples import Sample
from fednet.encoders.deep.backbone import Backbone
from fednet.encoders.deep.runtime_openvino import ConversionError, machine
from fednet.encoders.extract import extract

# With fewer images or billions of multiply-adds, preparing int8 takes longer than it saves.
MIN_IMAGES, MIN_WORK = 500, 1000
IMAGES_TO_CHECK = 8
MIN_COSINE = 0.99  # to fp32, on average
MIN_SPEED_UP = 1.2


def choose_precision(backbone: Backbone, samples: Sequence[Sample], device: str) -> None:
    """Give the backbone its int8 ranges, or none. `precision=int8` skips the checks."""
    backbone.arrays = {}
    pays = len(samples) >= MIN_IMAGES and len(samples) * backbone.cost >= MIN_WORK
    if backbone.precision == "int8":
        backbone.arrays = _ranges(backbone)
    elif backbone.precision == "auto" and device == "cpu" and pays:
        try:
            key = "int8 speed", backbone.cache_key(device), machine()
        except ConversionError:
            return
        backbone.arrays = _ranges(backbone)
        speed_up = noted(key, lambda: _speed_up(backbone))
        if speed_up < MIN_SPEED_UP or not _is_faithful(backbone, samples):
            backbone.arrays = {}
        backbone.release()


def _ranges(backbone: Backbone) -> Arrays:
    def calibrate() -> Arrays:
        from fednet.encoders.deep import int8

        return int8.calibrate(backbone.network(), backbone.card.preprocessing)

    return remembered(("int8 ranges", backbone.cache_key("cpu")), calibrate)


def _speed_up(backbone: Backbone) -> float:
    side = backbone.card.preprocessing.size
    images = [np.zeros((side, side, 3), np.uint8)] * 4

    def seconds(encoder: Backbone) -> float:
        start = time.perf_counter()
        encoder.encode(images, "cpu")
        return time.perf_counter() - start

    for encoder in (backbone.exact, backbone):
        encoder.encode(images[:1], "cpu")  # compiles it
        gc.collect()  # the traced network is in reference cycles, and may take gigabytes
    # The better of two turns, as other programs may disturb either.
    fp32, int8 = np.min([[seconds(backbone.exact), seconds(backbone)] for _ in range(2)], axis=0)
    return float(fp32 / int8)


def _is_faithful(backbone: Backbone, samples: Sequence[Sample]) -> bool:
    chosen = sorted(samples, key=lambda sample: sample.digest)[:IMAGES_TO_CHECK]
    (rounded, exact), readable, _ = extract([backbone, backbone.exact], chosen, "cpu")
    cosine = (unit(rounded) * unit(exact)).sum() / max(len(readable), 1)
    if cosine < MIN_COSINE:
        log.info(f"{backbone.label} stays in fp32: int8's cosine to it here is {cosine:.3f}.")
    return bool(cosine >= MIN_COSINE)
