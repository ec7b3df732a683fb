"""What the public benchmarks share: mirrors, official lists and the check for a whole copy."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import ClassVar

from fednet.base.errors import FEDNetError
from fednet.base.folders import user_path
from fednet.data.dataset import Dataset, DataSource
from fednet.data.layout import Entry, Listing, read_layout
from fednet.data.lists import read_path_list
from fednet.data.mirrors import Mirror, obtain, unpacked
from fednet.data.scan import find_files


@dataclass(kw_only=True)
class Benchmark(DataSource):
    mirrors: ClassVar[Sequence[Mirror]]
    n_classes: ClassVar[int]
    n_images: ClassVar[int]
    n_train: ClassVar[int]
    n_test: ClassVar[int]
    _missing: int = field(default=0, init=False)

    def class_name(self, folder: str) -> str:
        return folder

    def official_lists(self, root: Path) -> tuple[Path, Path] | None:
        return None

    def default_root(self) -> Path:
        return obtain(self.name, self.mirrors)

    def listing(self, root: Path) -> Listing:
        images = self._images_folder(root)
        lists = self.official_lists(root) if self.split == "auto" else None
        if lists is None and self.split == "auto" and images != root:
            lists = self.official_lists(images)
        found = read_layout(images)
        train, test = (
            [(path, self.class_name(folder)) for path, folder in part]
            for part in (found.train, found.test)
        )
        if lists is None:
            return Listing(train, test)
        listed = [read_path_list(file) for file in lists]
        train, test = self._match(listed, train + test)
        if not train or not test:
            raise FEDNetError(f"{images} has none of the images in {lists[bool(train)]}.")
        self._missing = sum(map(len, listed)) - len(train) - len(test)
        return Listing(train, test)

    def departures(self, dataset: Dataset) -> list[str]:
        classes = len({item.label for item in dataset.train})
        counts = [
            ("classes", classes, self.n_classes),
            ("training images", len(dataset.train), self.n_train),
            ("test images", len(dataset.test), self.n_test),
        ]
        if not dataset.given_split:
            counts.append(("images to draw from", len(dataset.everything), self.n_images))
        found = [f"{n:,} {what}, not {due:,}" for what, n, due in counts if n != due]
        if self._missing:
            found.append(f"{self._missing:,} images of the official lists are missing")
        return found

    def _images_folder(self, root: Path) -> Path:
        if root.is_file():
            return unpacked(self.name, [root])
        parquet = [*root.glob("[!.]*.parquet"), *root.glob("[!.]*/[!.]*.parquet")]
        return unpacked(self.name, sorted(parquet)) if parquet else root

    def _match(self, listed: list[list[PurePosixPath]], found: list[Entry]) -> list[list[Entry]]:
        """Find listed images by class and name or, if folders were renamed, by a unique name."""
        by_class = {(label, path.name): path for path, label in found}
        in_copy = Counter(path.name for path, _ in found)
        in_lists = Counter(line.name for lines in listed for line in lines)
        known = {self.class_name(str(line.parent)) for lines in listed for line in lines}
        by_name = {
            path.name: path
            for path, label in found
            if label not in known and in_copy[path.name] == in_lists[path.name] == 1
        }
        parts = []
        for lines in listed:
            wanted = [(self.class_name(str(line.parent)), line.name) for line in lines]
            located = [(by_class.get(key) or by_name.get(key[1]), key[0]) for key in wanted]
            parts.append([(path, label) for path, label in located if path])
        return parts


def find_lists(names: tuple[str, str], root: Path, given: str | None) -> tuple[Path, Path] | None:
    """A pair of official lists: in the folder given, or else in or just around the images."""
    if given:
        folders = [file.parent for file in find_files(user_path(given), [".txt"])]
    else:
        folders = [root, root.parent, root.parent / "Partitions", root.parent.parent]
        folders += sorted(root.glob("[!.]*/")) + sorted(root.glob("[!.]*/Partitions"))
    for folder in folders:
        if all((folder / name).is_file() for name in names):
            return folder / names[0], folder / names[1]
    if given:
        raise FEDNetError(f"dataset.lists={given} does not hold {names[0]} and {names[1]}.")
    return None
