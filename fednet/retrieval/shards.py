"""What an index keeps of each image, in immutable files that are mapped and not read."""

import os
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate, chain, islice, pairwise
from pathlib import Path

import numpy as np

from fednet.base.arrays import Arrays, map_arrays, save_arrays
from fednet.base.versioned import Draft

Entry = Arrays  # one image's columns, each of any length along its first axis
MAX_SHARD_BYTES = 2**27


def text_column(text: str) -> np.ndarray:
    return np.frombuffer(os.fsencode(text), np.uint8)


class Shard:
    """Each column is its entries' arrays end to end, and `bounds/column` says where they part."""

    def __init__(self, file: Path) -> None:
        self.file, self.arrays = file, map_arrays(file)
        self.columns = [name for name in self.arrays if not name.startswith("bounds/")]

    @classmethod
    def write(cls, file: Path, entries: Sequence[Entry]) -> "Shard":
        arrays: Arrays = {}
        for name in entries[0]:
            parts = [entry[name] for entry in entries]
            arrays |= {
                name: np.concatenate(parts),
                f"bounds/{name}": np.cumsum([0, *map(len, parts)]),
            }
        save_arrays(file, arrays)
        return cls(file)

    def __len__(self) -> int:
        return len(self.arrays["bounds/path"]) - 1

    def entry(self, at: int) -> Entry:
        return {
            name: self.arrays[name][slice(*self.arrays[f"bounds/{name}"][at : at + 2])]
            for name in self.columns
        }

    def texts(self, column: str) -> list[str]:
        content, bounds = self.arrays[column].tobytes(), self.arrays[f"bounds/{column}"].tolist()
        return [os.fsdecode(content[start:end]) for start, end in pairwise(bounds)]


class Catalogue:
    """Every shard of an index. An image's row counts on from one shard to the next."""

    def __init__(self, shards: Iterable[Shard] = ()) -> None:
        self.shards = list(shards)
        self.starts = [0, *accumulate(map(len, self.shards))]

    def __len__(self) -> int:
        return self.starts[-1]

    def __getitem__(self, row: int) -> Entry:
        at = bisect_right(self.starts, row) - 1
        return self.shards[at].entry(row - self.starts[at])

    def path(self, row: int) -> str:
        return os.fsdecode(self[row]["path"].tobytes())

    def texts(self, column: str) -> list[str]:
        return [text for shard in self.shards for text in shard.texts(column)]

    def changed(
        self, dropped: Collection[int], added: Iterable[Entry], draft: Draft
    ) -> tuple["Catalogue", np.ndarray]:
        """The next version, and the rows of this one that it starts with.

        Shards that are full and lose nothing are kept as they are, so a small change is quick.
        """
        kept, rows, moved = [], [], []
        for shard, start in zip(self.shards, self.starts):
            staying = [row for row in range(start, start + len(shard)) if row not in dropped]
            if len(staying) == len(shard) and shard.file.stat().st_size > MAX_SHARD_BYTES / 2:
                kept.append(shard)
                draft.files.append(shard.file.name)
                rows += staying
            else:
                moved += staying
        written = [
            Shard.write(draft.new_file("index_images", "safetensors"), entries)
            for entries in _shardfuls(chain(map(self.__getitem__, moved), added))
        ]
        return Catalogue(kept + written), np.array(rows + moved, int)


def _shardfuls(entries: Iterator[Entry]) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    size = 0
    while more := list(islice(entries, 16)):
        batch += more
        size += sum(column.nbytes for entry in more for column in entry.values())
        if size >= MAX_SHARD_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
