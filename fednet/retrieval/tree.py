"""Object recognition with a vocabulary tree, after Nistér and Stewénius (2006)."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Interval

from fednet.base.arrays import Arrays
from fednet.base.options import Count, Positive
from fednet.data.samples import Sample
from fednet.retrieval.looks import Look, looks
from fednet.retrieval.method import Match, best_rows
from fednet.retrieval.shards import Catalogue
from fednet.retrieval.words import WordMethod

FEATURES_PER_WORD = 25
MAX_BRANCHING = 256
ABOVE_CHANCE = 1.3  # times the best score that missed the shortlist
# What two signatures at each Hamming distance count for: 1 if equal, nothing once near chance.
_AGREEMENT = (1 - np.arange(65) / 28).clip(min=0) ** 3


@dataclass(kw_only=True, eq=False)
class Tree(WordMethod):
    name = "tree"
    contrast: Positive = 0.02
    branching: Annotated[int, Interval(ge=2, le=4096)] | None = None
    depth: Annotated[int, Interval(ge=1, le=20)] | None = None
    hamming: bool = True
    shortlist: Count = 10

    @property
    def choices(self) -> int:
        return 4 if self.hamming else 1  # signatures weed out the false matches that this adds

    def plan(self, n_features: int) -> tuple[int, int, int]:
        words = max(4, n_features / FEATURES_PER_WORD)
        levels = np.log(words) / np.log(self.branching or MAX_BRANCHING)
        depth = self.depth or max(2, int(np.ceil(levels - 0.3)))  # a level is dear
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
        matches: list[Match] = []
        for look in looks(query, self.features):
            scores = self.score_entry(look.entry, len(catalogue))
            count = max(top, look.effort * self.shortlist)
            if found := _verified(catalogue, look, scores, count):
                matches = sorted(found, key=lambda match: -(match.inliers or 0))
                if (matches[0].inliers or 0) >= look.least_inliers:
                    break
        return matches[:top]


def _verified(catalogue: Catalogue, look: Look, scores: np.ndarray, count: int) -> list[Match]:
    """Those of the `count` best-scoring images that are in the photo."""
    from fednet.retrieval.verification import Scene  # other methods do without OpenCV

    scene, rows = Scene(look.entry, look.grey), best_rows(scores, count + 1)
    chance = scores[rows[-1]] if len(rows) > count else 0
    matches: list[Match] = []
    for row in rows[:count]:
        if found := scene.locate(catalogue[row]):
            matches.append(
                Match(catalogue.path(row), float(scores[row]), len(found.points), *found)
            )
        elif matches and scores[row] < ABOVE_CHANCE * chance:
            break  # what follows a match and a miss this low is not worth the geometry
    return matches
