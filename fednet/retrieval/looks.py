"""The ways in which a photo is searched for an object, cheapest first."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from fednet.data.images import full_size
from fednet.data.samples import Sample
from fednet.local.features import LocalFeatures
from fednet.local.grey import working_grey
from fednet.retrieval.described import describe_grey, read_reduced
from fednet.retrieval.shards import Entry

GLANCE_SCALE = 0.75
GLANCE_INLIERS = 40  # with fewer, the outline would be rough
_SHARPEN = ImageFilter.UnsharpMask(radius=3, percent=300, threshold=0)


class Look(NamedTuple):
    grey: np.ndarray
    entry: Entry
    least_inliers: int = 0
    effort: int = 1  # in shortlists


def looks(query: Sample, features: LocalFeatures) -> Iterator[Look]:
    """A glance; at full working size; sharpened, if it seems blurred; closer, if it is large."""
    side = features.max_side
    picture = read_reduced(query, side)
    size = full_size(picture)

    def look(grey: np.ndarray, features: LocalFeatures = features, **options: int) -> Look:
        return Look(grey, describe_grey(grey, size, features), **options)

    if max(size) > side:
        yield look(working_grey(picture, int(GLANCE_SCALE * side)), least_inliers=GLANCE_INLIERS)
    yield (plain := look(working_grey(picture, side)))
    if len(plain.entry["positions"]) < 0.6 * features.keypoints:
        yield look(np.asarray(Image.fromarray(plain.grey).filter(_SHARPEN)))
    if max(size) > 1.25 * side:
        closer = replace(features, max_side=2 * side, keypoints=4 * features.keypoints)
        yield look(working_grey(read_reduced(query, 2 * side), 2 * side), closer, effort=2)
