"""A data set, and the steps from labelled files to its training and test parts."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from fednet.base.errors import FEDNetError, some
from fednet.base.folders import user_path
from fednet.base.hashing import fingerprint
from fednet.base.options import Count, Fraction
from fednet.data.layout import Entry, Listing
from fednet.data.samples import Sample, find_unreadable, identify
from fednet.data.splits import draw_split, sizes_leaving


class Item(NamedTuple):
    sample: Sample
    label: str


@dataclass
class Dataset:
    name: str
    root: Path
    train: list[Item]
    test: list[Item]
    given_split: bool
    # Every labelled file, also those that a drawn split leaves unused.
    everything: list[Item]
    unreadable: dict[str, str] = field(default_factory=dict)
    # For a benchmark: each way in which this copy or split departs from the protocol.
    departures: list[str] | None = None

    @property
    def fingerprint(self) -> str:
        return fingerprint(sorted((item.sample.digest, item.label) for item in self.everything))


def check_known_classes(test: Sequence[Item], known: Sequence[str]) -> None:
    if unknown := sorted({item.label for item in test} - set(known)):
        raise FEDNetError(
            f"The test images have classes that training lacks: {some(map(repr, unknown))}. "
            f"Training has {some(map(repr, sorted(set(known))))}."
        )


def few_of_each(items: Sequence[Item], count: int = 4) -> list[Item]:
    """The first few distinct pictures of each class."""
    chosen: dict[str, dict[str, Item]] = {}
    for item in items:
        if len(found := chosen.setdefault(item.label, {})) < count:
            found.setdefault(item.sample.digest, item)
    return [item for found in chosen.values() for item in found.values()]


def _items(entries: list[Entry]) -> list[Item]:
    samples = identify([path for path, _ in entries])
    return [Item(sample, label) for sample, (_, label) in zip(samples, entries)]


@dataclass(kw_only=True)
class DataSource(ABC):
    """Where labelled images come from, and how they are split. Defaults are in conf/dataset."""

    name: ClassVar[str]
    needs_location: ClassVar[bool] = False
    root: str | None
    split: Literal["auto", "seeded"]
    test_fraction: Fraction | None
    train_per_class: Count | None
    test_per_class: Count | None

    @abstractmethod
    def listing(self, root: Path) -> Listing: ...

    @property
    def is_located(self) -> bool:
        return bool(self.root)

    def check(self) -> None:
        """Fail at once on a missing or mistyped path."""
        if self.root and not user_path(self.root).exists():
            raise FEDNetError(f"dataset.root: {user_path(self.root)} does not exist.")
        if self.needs_location and not self.is_located:
            raise FEDNetError(f"dataset={self.name} needs dataset.root=PATH.")

    def default_root(self) -> Path:
        """The images' folder when no root is given, downloading them if need be."""
        raise NotImplementedError

    def departures(self, dataset: Dataset) -> list[str] | None:
        return None

    def load(self, seed: int) -> Dataset:
        self.check()
        root = user_path(self.root) if self.root else self.default_root()
        listing = self.listing(root)
        train, test = _items(listing.train), _items(listing.test)
        given = bool(test) and self.split == "auto"
        dataset = Dataset(self.name, root, train, test, given, train + test)
        if not given:
            self._draw(dataset, seed)
        dataset.departures = self.departures(dataset)
        return dataset

    def _draw(self, dataset: Dataset, seed: int) -> None:
        """Split by seed. Unreadable test images are found now, as training will not meet them."""
        pool = dataset.everything
        labels = [item.label for item in pool]
        if self.test_fraction == 0 or not self.train_per_class:
            sizes = sizes_leaving(self.test_fraction or 0, labels)
        else:
            sizes = dict.fromkeys(labels, self.train_per_class)
        train, test = draw_split(
            [item.sample.digest for item in pool],
            labels,
            train_sizes=sizes,
            test_size=self.test_per_class,
            seed=seed,
        )
        causes = find_unreadable([pool[row].sample for row in test])
        dataset.unreadable = {pool[test[at]].sample.name: cause for at, cause in causes.items()}
        dataset.train = [pool[row] for row in train]
        dataset.test = [pool[row] for at, row in enumerate(test) if at not in causes]
