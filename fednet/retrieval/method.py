"""What every search method offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fednet.base.arrays import Arrays
from fednet.base.errors import FEDNetError
from fednet.data.samples import Sample
from fednet.retrieval.shards import Catalogue, Entry


@dataclass(frozen=True, eq=False)
class Match:
    """An indexed image that answers a query. Only `tree` fills in more than `path` and `score`.

    Coordinates are x and y in the pixels of the upright, full-size pictures.
    """

    path: str
    score: float
    inliers: int | None = None
    homography: np.ndarray | None = None  # 3×3, from the indexed image to the query
    corners: np.ndarray | None = None  # 4×2 in the query, clockwise from the object's top left
    points: np.ndarray | None = None  # inliers × 4: in the indexed image, then in the query


Answer = list[Match] | str  # a text is the cause for which the query cannot be read


@dataclass(kw_only=True, eq=False)
class Method(ABC):
    """The dataclass fields are the user's options."""

    name: ClassVar[str]

    def __post_init__(self) -> None:
        self.arrays: Arrays = {}  # what is known of the collection as a whole

    @abstractmethod
    def entries(self, samples: Sequence[Sample], device: str) -> Iterator[Entry | str]:
        """What to keep of each image in turn, or the cause for which it cannot be read."""

    def update(self, catalogue: Catalogue, kept: np.ndarray) -> None:  # noqa: B027
        """Follow a change: `catalogue` starts with the `kept` rows of the one before."""

    @abstractmethod
    def search(
        self, catalogue: Catalogue, queries: Sequence[Sample], top: int, device: str
    ) -> Iterator[Answer]: ...

    def search_text(self, catalogue: Catalogue, text: str, top: int) -> list[Match]:
        raise FEDNetError(
            "Searching by text needs an index with SigLIP in it, as --method deep has by default."
        )

    @abstractmethod
    def similarities(self, catalogue: Catalogue, rows: np.ndarray) -> np.ndarray:
        """The scores of these indexed images against all of them."""

    def describe(self) -> dict[str, Any]:
        """What `restore` needs beside the options and `arrays`."""
        return {}

    def restore(self, description: dict[str, Any], arrays: Arrays) -> None:
        self.arrays = arrays


def best_rows(scores: np.ndarray, top: int) -> np.ndarray:
    """The places of the highest scores, best first; among equals, the earliest."""
    sample = scores[:: max(1, len(scores) // (1000 * top))]  # its best rule out most of the rest
    least = np.partition(sample, -top)[-top] if top < len(sample) else -np.inf
    places = np.flatnonzero(scores >= least)
    return places[np.argsort(-scores[places], kind="stable")[:top]]


def best_matches(catalogue: Catalogue, scores: np.ndarray, top: int) -> list[Match]:
    return [Match(catalogue.path(row), float(scores[row])) for row in best_rows(scores, top)]
