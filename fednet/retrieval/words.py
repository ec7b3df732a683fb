"""What the methods on visual words share: a vocabulary, and an inverted file kept up to date."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

from fednet.base.arrays import Arrays, prefixed, under
from fednet.base.errors import UnreadableImageError
from fednet.base.options import Positive
from fednet.base.parallel import one_blas_thread, prefetched
from fednet.base.progress import progress
from fednet.data.samples import Sample
from fednet.local.features import LocalFeatures
from fednet.local.vocabulary import Vocabulary
from fednet.retrieval.described import describe_all, restored
from fednet.retrieval.inverted_file import InvertedFile
from fednet.retrieval.method import Answer, Match, Method
from fednet.retrieval.shards import Catalogue, Entry

RELEARN_AT = 3  # times the features that the vocabulary was learnt for
FEATURES_PER_BLOCK = 2**15


@dataclass(kw_only=True, eq=False)
class WordMethod(Method):
    detector: Literal["sift", "orb"] = "sift"
    contrast: Positive = 0.04
    keypoints: Annotated[int, Interval(ge=4, le=20_000)] = 1000
    max_side: Annotated[int, Interval(ge=128, le=4096)] = 512

    @property
    def features(self) -> LocalFeatures:
        return LocalFeatures(
            detector=self.detector,
            contrast=self.contrast,
            keypoints=self.keypoints,
            max_side=self.max_side,
        )

    @property
    def choices(self) -> int:
        """How many words each of a query's features may take."""
        return 1

    @abstractmethod
    def plan(self, n_features: int) -> tuple[int, int, int]:
        """The vocabulary's branching and depth, and how many descriptors to learn it from."""

    @abstractmethod
    def weigh(self, n_images: int) -> Arrays:
        """The `weights` of words and `norms` of images, from the inverted file."""

    @abstractmethod
    def scores(self, words: np.ndarray, signatures: np.ndarray) -> np.ndarray:
        """A query's score against every image."""

    def entries(self, samples: Sequence[Sample], device: str) -> Iterator[Entry | str]:
        return describe_all(samples, self.features)

    def restore(self, description: dict, arrays: Arrays) -> None:
        super().restore(description, arrays)
        if arrays:
            self.vocabulary = Vocabulary(**under("vocabulary", arrays))
            self.postings = InvertedFile(**under("postings", arrays))

    def update(self, catalogue: Catalogue, kept: np.ndarray) -> None:
        """New images take the old words, until the collection has outgrown them."""
        bounds = [shard.arrays["bounds/descriptors"] for shard in catalogue.shards]
        counts = np.concatenate([np.empty(0, int), *map(np.diff, bounds)])
        if not counts.sum():
            self.arrays = {}
            return
        if self.arrays and self._still_suits(counts, kept):
            renumbered = np.full(len(self.arrays["norms"]), -1, np.int32)
            renumbered[kept] = np.arange(len(kept))
            images = renumbered[self.postings.images]
            old = self.postings.words(), images, self.postings.signatures
            parts, first = [tuple(column[images >= 0] for column in old)], len(kept)
        else:
            self._learn(catalogue, int(counts.sum()))
            parts, first = [], 0
        with one_blas_thread():
            for batch in prefetched(
                lambda rows: self._postings_of(catalogue, rows), _blocks(counts, first), 8
            ):
                parts += [part for _, part in batch]
        words, images, signatures = map(np.concatenate, zip(*parts))
        self.postings = InvertedFile.build(words, images, signatures, self.vocabulary.size)
        self.arrays |= prefixed("postings", vars(self.postings)) | self.weigh(len(catalogue))

    def _still_suits(self, counts: np.ndarray, kept: np.ndarray) -> bool:
        """Also keeps count of the features added since the vocabulary was learnt."""
        self.arrays["seen"] = self.arrays["seen"] + [0, counts[len(kept) :].sum()]
        learnt_for, seen = self.arrays["seen"]
        return bool(seen < RELEARN_AT * learnt_for)

    def _learn(self, catalogue: Catalogue, n_features: int) -> None:
        branching, depth, wanted = self.plan(n_features)
        every = max(1, n_features // wanted)
        drawn = np.concatenate([shard.arrays["descriptors"][::every] for shard in catalogue.shards])
        self.vocabulary = Vocabulary.learn(
            restored(drawn), branching=branching, depth=depth, seed=0
        )
        noise = np.random.default_rng(0).normal(size=(self.vocabulary.centres.shape[1], 64))
        self.arrays = {
            "vocabulary/centres": self.vocabulary.centres,
            "vocabulary/children": self.vocabulary.children,
            "axes": np.linalg.qr(noise).Q.astype(np.float32),
            "seen": np.array([n_features, n_features]),
        }

    def _postings_of(self, catalogue: Catalogue, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        descriptors = [catalogue[row]["descriptors"] for row in rows]
        words, signatures = self._embed(np.concatenate(descriptors))
        images = rows.repeat([len(found) for found in descriptors])
        return words.astype(np.int32), images.astype(np.int32), signatures

    def _embed(self, descriptors: np.ndarray, choices: int = 1) -> tuple[np.ndarray, np.ndarray]:
        return self.vocabulary.embed(restored(descriptors), self.arrays["axes"], choices)

    def score_entry(self, entry: Entry, n_images: int) -> np.ndarray:
        if not self.arrays or not len(entry["descriptors"]):
            return np.zeros(n_images)
        return self.scores(*self._embed(entry["descriptors"], self.choices))

    def similarities(self, catalogue: Catalogue, rows: np.ndarray) -> np.ndarray:
        return np.stack([self.score_entry(catalogue[row], len(catalogue)) for row in rows])

    def search(
        self, catalogue: Catalogue, queries: Sequence[Sample], top: int, device: str
    ) -> Iterator[Answer]:
        def work(query: Sample) -> Answer:
            try:
                return self.answer(catalogue, query, top)
            except UnreadableImageError as error:
                return str(error)

        with one_blas_thread(), progress("Searching", len(queries)) as bar:
            for batch in prefetched(work, queries, 32):
                yield from (answer for _, answer in batch)
                bar.update(len(batch))

    @abstractmethod
    def answer(self, catalogue: Catalogue, query: Sample, top: int) -> list[Match]: ...


def _blocks(counts: np.ndarray, first: int) -> list[np.ndarray]:
    """The rows from `first` on, in runs of about FEATURES_PER_BLOCK features."""
    ends = np.flatnonzero(np.diff(counts[first:].cumsum() // FEATURES_PER_BLOCK)) + 1
    return [rows for rows in np.split(np.arange(first, len(counts)), ends) if len(rows)]
