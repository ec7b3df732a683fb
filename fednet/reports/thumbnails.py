"""Small pictures as data URLs, within a budget of bytes for the page."""

import base64
import io
from collections.abc import Sequence
from typing import NamedTuple

from fednet.base.errors import UnreadableImageError
from fednet.base.parallel import prefetched
from fednet.base.progress import progress
from fednet.base.store import Store
from fednet.data.images import full_size, scaled_size
from fednet.data.samples import Sample

BUDGET = 13_000_000
SIDES = (480, 320, 224, 160, 128, 96, 64, 48, 32)
BYTES_PER_PIXEL = 0.3  # of a square, as a photo usually takes in this encoding


class Thumbnail(NamedTuple):
    url: str
    width: int  # of the original
    height: int


def thumbnails(samples: Sequence[Sample], largest: int) -> dict[str, Thumbnail]:
    """By digest. Many pictures are made smaller; if that is not enough, the last are left out."""
    distinct = list({sample.digest: sample for sample in samples}.values())
    affordable = BUDGET / max(len(distinct), 1) / BYTES_PER_PIXEL
    side = next((side for side in SIDES if side <= largest and side**2 <= affordable), SIDES[-1])
    found: dict[str, Thumbnail] = {}
    spent = 0
    with Store(f"thumbnails/{side}") as store, progress("Thumbnails", len(distinct)) as bar:
        cached = store.present([sample.digest for sample in distinct])
        for batch in prefetched(
            lambda s: None if s.digest in cached else _make(s, side), distinct, 512
        ):
            store.write({sample.digest: made for sample, made in batch if made})
            for digest, content in store.read([sample.digest for sample, _ in batch]):
                url, width, height = content.decode().split()
                if (spent := spent + len(url)) > BUDGET:
                    return found
                found[digest] = Thumbnail(url, int(width), int(height))
            bar.update(len(batch))
    return found


def _make(sample: Sample, side: int) -> bytes | None:
    try:
        picture = sample.read(side)
    except UnreadableImageError:
        return None
    size, content = full_size(picture), io.BytesIO()
    small = scaled_size(picture, min(1, side / max(picture.size)))
    picture.resize(small, reducing_gap=2).save(content, "WEBP", quality=60, method=1)
    return b"data:image/webp;base64,%b %d %d" % (base64.b64encode(content.getvalue()), *size)
