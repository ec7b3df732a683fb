"""Images known by their content, whether they came as paths, PIL images or arrays."""

import hashlib
import os
import stat
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fednet.base.devices import cpu_count
from fednet.base.errors import FEDNetError, UnreadableImageError, with_causes
from fednet.base.folders import user_path
from fednet.base.hashing import file_digests, fingerprint
from fednet.base.store import Store
from fednet.data import images

Source = Path | Image.Image | np.ndarray
_UNREADABLE = "unreadable:"


@dataclass(frozen=True, eq=False)
class Sample:
    source: Source
    name: str
    digest: str

    @property
    def is_hashed(self) -> bool:
        """False for a file that could not be opened."""
        return not self.digest.startswith(_UNREADABLE)

    def read(self, min_side: int | None = None) -> Image.Image:
        if not isinstance(self.source, Path):
            return _picture(self.source)
        content = _content(self.source)
        # Otherwise the new picture's features would be cached under the old picture's hash.
        if hashlib.sha256(content).hexdigest() != self.digest:
            raise UnreadableImageError("the file changed during the run")
        return images.decode(content, min_side)


def _picture(source: Image.Image | np.ndarray) -> Image.Image:
    return images.from_array(source) if isinstance(source, np.ndarray) else images.to_rgb(source)


def _status(path: Path) -> os.stat_result:
    try:
        status = path.stat()
    except (OSError, ValueError) as error:
        raise UnreadableImageError(getattr(error, "strerror", str(error))) from error
    if not stat.S_ISREG(status.st_mode):
        raise UnreadableImageError("not a regular file")
    if status.st_size > images.MAX_FILE_BYTES:
        raise UnreadableImageError(f"larger than the limit of {images.MAX_FILE_BYTES >> 30} GiB")
    return status


def _content(path: Path) -> bytes:
    _status(path)
    try:
        return path.read_bytes()
    except OSError as error:
        raise UnreadableImageError(error.strerror) from error


def _source(image: Any) -> Source:
    if isinstance(image, str | os.PathLike):
        return user_path(image)
    if isinstance(image, Image.Image):
        return image
    if hasattr(image, "__array__"):
        return np.asarray(image)
    raise FEDNetError(f"Expected a path, a PIL image or an array, got {type(image).__name__}.")


def identify(inputs: Iterable[Any]) -> list[Sample]:
    """Hash each image. One that cannot be read is kept, and gives the cause when it is read."""
    if isinstance(inputs, str | os.PathLike | Image.Image):
        raise FEDNetError("Expected a sequence of images; put a single image in a list.")
    given = list(inputs)
    sources = [_source(image) for image in given]
    statuses, digests = {}, {}
    for row, source in enumerate(sources):
        with suppress(UnreadableImageError):
            if isinstance(source, Path):
                statuses[row] = source, _status(source)
            else:
                digests[row] = fingerprint(np.asarray(_picture(source)))
    if statuses:
        hashed = file_digests(*zip(*statuses.values()))
        digests |= {row: digest for row, digest in zip(statuses, hashed) if digest}
    names = [
        os.fspath(image) if isinstance(source, Path) else f"image {row}"
        for row, (image, source) in enumerate(zip(given, sources))
    ]
    return [
        Sample(source, name, digests.get(row, _UNREADABLE + fingerprint(name)))
        for row, (source, name) in enumerate(zip(sources, names))
    ]


def causes_by_name(samples: Sequence[Sample], failures: Mapping[int, str]) -> dict[str, str]:
    return {samples[row].name: failures[row] for row in sorted(failures)}


def unreadable_message(causes: Mapping[str, str], total: int) -> str:
    return f"Cannot read {len(causes)} of {total} images:{with_causes(causes)}"


def find_unreadable(samples: Sequence[Sample]) -> dict[int, str]:
    """Row → cause, for the images that do not decode. Those that did before are not read again."""

    def cause(row: int) -> str | None:
        try:
            samples[row].read(min_side=1)
        except UnreadableImageError as error:
            return str(error)
        return None

    with Store("readable") as store, ThreadPoolExecutor(cpu_count()) as pool:
        known = store.present([sample.digest for sample in samples])
        rows = [row for row, sample in enumerate(samples) if sample.digest not in known]
        causes = dict(zip(rows, pool.map(cause, rows)))
        store.write({samples[row].digest: b"" for row in rows if causes[row] is None})
    return {row: cause for row, cause in causes.items() if cause}
