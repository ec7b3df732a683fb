"""Search by the cosine between histograms of visual words."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Interval

from fednet.base.arrays import Arrays
from fednet.data.samples import Sample
from fednet.retrieval.described import describe, read_reduced
from fednet.retrieval.method import Match, best_matches
from fednet.retrieval.shards import Catalogue
from fednet.retrieval.words import WordMethod


@dataclass(kw_only=True, eq=False)
class WordCounts(WordMethod):
    name = "bow"
    weighted: ClassVar[bool] = False
    words: Annotated[int, Interval(ge=2, le=20_000)] = 1000

    def plan(self, n_features: int) -> tuple[int, int, int]:
        return self.words, 1, max(100_000, 20 * self.words)

    def weigh(self, n_images: int) -> Arrays:
        weights = np.ones(self.vocabulary.size)
        if self.weighted:
            # With one more, a small collection whose images share every word is still ranked.
            weights = self.postings.inverse_frequencies(n_images + 1)
        squares = weights[self.postings.words()] ** 2 * self.postings.repeats
        norms = np.sqrt(np.bincount(self.postings.images, squares, n_images))
        return {"weights": weights, "norms": norms.clip(min=1e-12)}

    def scores(self, words: np.ndarray, signatures: np.ndarray) -> np.ndarray:
        words, counts = np.unique(words, return_counts=True)
        weights, norms = self.arrays["weights"][words], self.arrays["norms"]
        query = counts * weights / max(np.linalg.norm(counts * weights), 1e-12)
        places, postings = self.postings.lookup(words)
        products = (query * weights)[places]
        return np.bincount(self.postings.images[postings], products, len(norms)) / norms

    def answer(self, catalogue: Catalogue, query: Sample, top: int) -> list[Match]:
        entry = describe(read_reduced(query, self.max_side), self.features)
        if not len(entry["descriptors"]):
            return []
        return best_matches(catalogue, self.score_entry(entry, len(catalogue)), top)


@dataclass(kw_only=True, eq=False)
class TfIdf(WordCounts):
    name = "tfidf"
    weighted = True
