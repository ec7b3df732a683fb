"""An image as the word methods keep it: its keypoints, its size and a small grey copy."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

import numpy as np
import safetensors.numpy
from PIL import Image

from fednet.base.errors import UnreadableImageError
from fednet.base.hashing import fingerprint
from fednet.base.parallel import prefetched
from fednet.base.progress import progress
from fednet.base.store import Store
from fednet.data.images import full_size
from fednet.data.samples import Sample
from fednet.encoders.base import FEATURE_VERSION
from fednet.local.features import LocalFeatures
from fednet.local.grey import working_grey
from fednet.retrieval.shards import Entry

THUMBNAIL_SIDE = 96
SIFT_STEPS = 500  # no part of a unit-length descriptor is much over a half
SIFT_OFFSET = 0.25  # pixels by which OpenCV's doubling of the picture shifts its keypoints
BATCH_SIZE = 256


def read_reduced(sample: Sample, max_side: int) -> Image.Image:
    return sample.read(max_side * 3 // 4)  # of the shorter side


def describe(picture: Image.Image, features: LocalFeatures) -> Entry:
    return describe_grey(working_grey(picture, features.max_side), full_size(picture), features)


def describe_grey(pixels: np.ndarray, size: tuple[int, int], features: LocalFeatures) -> Entry:
    """`size` is that of the picture that `pixels` were reduced from."""
    grey = Image.fromarray(pixels)
    positions, descriptors = features.compute(grey)
    if features.detector != "orb":
        positions -= SIFT_OFFSET / np.array(grey.size)
        descriptors = np.rint(descriptors * SIFT_STEPS).clip(max=255).astype(np.uint8)
    return {
        "size": np.array(size),
        "positions": positions,
        "descriptors": descriptors,
        "thumbnail": np.asarray(grey.resize((THUMBNAIL_SIDE,) * 2, Image.Resampling.BOX)),
    }


def restored(descriptors: np.ndarray) -> np.ndarray:
    """Kept descriptors as `LocalFeatures` gives them: SIFT's 128 floats, or ORB's 32 bytes."""
    return descriptors * np.float32(1 / SIFT_STEPS) if descriptors.shape[1] == 128 else descriptors


def describe_all(samples: Sequence[Sample], features: LocalFeatures) -> Iterator[Entry | str]:
    """Each image's entry, or why it cannot be read. The cache lets a stopped run continue."""
    key = fingerprint(FEATURE_VERSION, "keypoints", asdict(features))
    with Store(f"features/{key}") as store, progress("Keypoints", len(samples)) as bar:
        cached = store.present([sample.digest for sample in samples])

        def work(sample: Sample) -> bytes | str | None:
            if sample.digest in cached:
                return None
            try:
                entry = describe(read_reduced(sample, features.max_side), features)
            except UnreadableImageError as error:
                return str(error)
            return safetensors.numpy.save(entry)

        for batch in prefetched(work, samples, BATCH_SIZE):
            store.write({s.digest: done for s, done in batch if isinstance(done, bytes)})
            known = dict(store.read([s.digest for s, done in batch if done is None]))
            for sample, done in batch:
                content = done or known[sample.digest]
                yield content if isinstance(content, str) else safetensors.numpy.load(content)
            bar.update(len(batch))
