"""For each visual word, the features that have it: their images and binary signatures."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass
class InvertedFile:
    """Postings, in order of word and then of image. Word w's are `starts[w] : starts[w + 1]`."""

    starts: np.ndarray
    images: np.ndarray
    signatures: np.ndarray
    repeats: np.ndarray  # how often the posting's image has its word
    frequencies: np.ndarray  # for each word, how many images have it

    @classmethod
    def build(
        cls, words: np.ndarray, images: np.ndarray, signatures: np.ndarray, n_words: int
    ) -> Self:
        keys = words.astype(np.int64) << 32 | images
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        lengths = np.diff(firsts, append=len(keys))
        return cls(
            np.searchsorted(keys, np.arange(n_words + 1) << 32),
            images[order].astype(np.int32),
            signatures[order],
            lengths.astype(np.uint16).repeat(lengths),
            np.bincount(keys[firsts] >> 32, minlength=n_words),
        )

    def words(self) -> np.ndarray:
        """The word of every posting."""
        return np.arange(len(self.starts) - 1, dtype=np.int32).repeat(np.diff(self.starts))

    def inverse_frequencies(self, n_images: int) -> np.ndarray:
        """ln(N/Nᵢ); nothing for a word that no image has."""
        return np.log(n_images / self.frequencies.clip(min=1)) * (self.frequencies > 0)

    def lookup(self, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a place in `words` and a posting that has that word."""
        lengths = self.starts[words + 1] - self.starts[words]
        shifts = self.starts[words] - (lengths.cumsum() - lengths)
        places = np.arange(len(words)).repeat(lengths)
        return places, np.arange(len(places)) + shifts[places]
