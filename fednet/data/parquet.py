"""Writing Hugging Face parquet files of images back out as class folders."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from fednet.base.progress import progress
from fednet.data.download import DownloadError
from fednet.data.images import SUFFIXES
from fednet.data.layout import TEST_NAMES

ROWS_PER_BATCH = 64


def unpack_parquet(files: Sequence[Path], target: Path) -> None:
    """Write `<split>/<class>/<image>`; the split is the first word of each file's name."""
    with progress("Unpacking", len(files), "file") as bar:
        for file in files:
            first_word = re.split(r"[-_.]", file.name.lower())[0]
            split = first_word if first_word in TEST_NAMES else "train"
            for row, (label, name, content) in enumerate(_rows(file)):
                folder = target.joinpath(split, *_safe_parts(label))
                folder.mkdir(parents=True, exist_ok=True)
                path = folder / (_safe_parts(name) or ["image"])[-1]
                if path.suffix.lower() not in SUFFIXES or path.exists():
                    path = folder / f"{file.stem}-{row}.jpg"  # the reader goes by content
                path.write_bytes(content)
            bar.update()


def _safe_parts(name: str) -> list[str]:
    parts = PurePosixPath(re.sub(r"[\\:]", "/", name)).parts
    return [part for part in parts if part.strip("./")]


def _rows(file: Path) -> Iterator[tuple[str, str, bytes]]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(file) as table:
            description = json.loads((table.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
            for batch in table.iter_batches(ROWS_PER_BATCH, columns=["image", "label"]):
                for row in batch.to_pylist():
                    label = row["label"]
                    if not isinstance(label, str):
                        names = description["info"]["features"]["label"]["names"]
                        label = dict(enumerate(names))[label]
                    yield label, row["image"].get("path") or "", row["image"]["bytes"] or b""
    except (pyarrow.ArrowException, KeyError, TypeError, AttributeError) as error:
        raise DownloadError(
            f"{file} is not a parquet file of images with named labels ({error!r})."
        ) from error
