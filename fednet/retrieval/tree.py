"""Object recognition with a vocabulary tree, after Nistér and Stewénius (2006)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from annotated_types import Interval
from PIL import Image, ImageFilter

from fednet.base.arrays import Arrays
from fednet.base.options import Count, Positive
from fednet.data.samples import Sample
from fednet.local.grey import working_grey
from fednet.retrieval.described import describe, read_reduced
from fednet.retrieval.method import Match, best_rows
from fednet.retrieval.shards import Catalogue, Entry
from fednet.retrieval.words import WordMethod

FEATURES_PER_WORD = 25
MAX_BRANCHING = 256
# What two signatures at each Hamming distance count for: 1 if equal, nothing once near chance.
_AGREEMENT = (1 - np.arange(65) / 20).clip(min=0) ** 3
_SHARPEN = ImageFilter.UnsharpMask(radius=3, percent=300, threshold=0)


@dataclass(kw_only=True, eq=False)
class Tree(WordMethod):
    name = "tree"
    contrast: Positive = 0.02
    branching: Annotated[int, Interval(ge=2, le=4096)] | None = None
    depth: Annotated[int, Interval(ge=1, le=20)] | None = None
    hamming: bool = True
    shortlist: Count = 10

    def plan(self, n_features: int) -> tuple[int, int, int]:
        words = max(4, n_features / FEATURES_PER_WORD)
        levels = np.log(words) / np.log(self.branching or MAX_BRANCHING)
        depth = self.depth or max(
            2, int(np.ceil(levels - 0.3))
        )  # a level is dear: round down a bit
        branching = self.branching or int(np.clip(np.ceil(words ** (1 / depth)), 2, MAX_BRANCHING))
        return branching, depth, min(max(8 * branching**depth, 30_000), 1_000_000)

    def weigh(self, n_images: int) -> Arrays:
        weights = self.postings.inverse_frequencies(n_images)
        norms = np.bincount(self.postings.images, weights[self.postings.words()], n_images)
        return {"weights": weights, "norms": norms.clip(min=1e-12)}

    def scores(self, words: np.ndarray, signatures: np.ndarray) -> np.ndarray:
        """1 − ½‖q − d‖₁ between vectors that sum to one, which is Σ min(qᵢ, dᵢ).

        With Hamming embedding, a word counts only as far as the closest pair of signatures agrees.
        """
        weights, norms = self.arrays["weights"][words], self.arrays["norms"]
        _, word_of, counts = np.unique(words, return_inverse=True, return_counts=True)
        places, postings = self.postings.lookup(words)
        agreement = np.ones(len(places))
        if self.hamming:
            differing = signatures[places] ^ self.postings.signatures[postings]
            agreement = _AGREEMENT[np.bitwise_count(differing)]
            near = np.flatnonzero(agreement)
            places, postings, agreement = places[near], postings[near], agreement[near]
        if not len(places):
            return np.zeros(len(norms))
        images = self.postings.images[postings]
        # One term for each query feature and image, whose postings lie together.
        firsts = np.flatnonzero(np.diff(places << 32 | images, prepend=-1))
        agreement = np.maximum.reduceat(agreement, firsts)
        places, postings, images = places[firsts], postings[firsts], images[firsts]
        in_image = self.postings.repeats[postings] / norms[images] / counts[word_of[places]]
        shared = weights[places] * np.minimum(1 / max(weights.sum(), 1e-12), in_image)
        return np.bincount(images, shared * agreement, len(norms))

    def answer(self, catalogue: Catalogue, query: Sample, top: int) -> list[Match]:
        from fednet.retrieval.verification import Scene  # other methods do without OpenCV

        for picture, entry, zoom in self._looks(query):
            scores = self.score_entry(entry, len(catalogue))
            scene = Scene(entry, picture, zoom * self.max_side)
            matches = [
                Match(catalogue.path(row), float(scores[row]), len(found.points), *found)
                for row in best_rows(scores, max(top, zoom * self.shortlist))
                if (found := scene.locate(catalogue[row]))
            ]
            if matches:
                break
        return sorted(matches, key=lambda match: -(match.inliers or 0))[:top]

    def _looks(self, query: Sample) -> Iterator[tuple[Image.Image, Entry, int]]:
        """The photo as it is; then sharpened, if it seems blurred; then closer, if it is large."""
        picture = read_reduced(query, self.max_side)
        entry = describe(picture, self.features)
        yield picture, entry, 1
        if len(entry["positions"]) < self.keypoints * 0.6:
            sharp = Image.fromarray(working_grey(picture, self.max_side)).filter(_SHARPEN)
            yield sharp, describe(sharp, self.features) | {"size": entry["size"]}, 1
        if entry["size"].max() > 1.25 * self.max_side:
            closer = replace(
                self.features, max_side=2 * self.max_side, keypoints=4 * self.keypoints
            )
            picture = read_reduced(query, closer.max_side)
            yield picture, describe(picture, closer), 2
