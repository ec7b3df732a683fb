"""Visual words by hierarchical k-means. A flat vocabulary is a tree of depth one.

Binary descriptors are unpacked to zeros and ones, and their centres rounded to bits, so that the
squared distance between them is the Hamming distance.
"""

import warnings
from collections import deque
from dataclasses import dataclass
from typing import Self

import numpy as np

ITERATIONS = 15
ENOUGH_PER_CENTRE = 256


def as_vectors(descriptors: np.ndarray) -> np.ndarray:
    binary = descriptors.dtype == np.uint8
    return np.unpackbits(descriptors, axis=1).astype(np.float32) if binary else descriptors


def _nearest(vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    closeness = vectors @ centres.T
    closeness -= np.einsum("ij,ij->i", centres, centres) / 2
    return closeness.argmax(1)


def _cluster(vectors: np.ndarray, count: int, seed: int) -> np.ndarray:
    from sklearn.cluster import KMeans

    means = KMeans(count, init="random", n_init=1, max_iter=ITERATIONS, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # repeated descriptors
        every = max(1, len(vectors) // (count * ENOUGH_PER_CENTRE))
        return means.fit(vectors[::every]).cluster_centers_


@dataclass
class Vocabulary:
    """Nodes in breadth-first order, the root first. The leaves are the words."""

    centres: np.ndarray  # nodes × dimensions
    children: np.ndarray  # nodes × 2: the first child and the number of children

    @classmethod
    def learn(cls, descriptors: np.ndarray, *, branching: int, depth: int = 1, seed: int) -> Self:
        """A node with too few descriptors for `branching` children has fewer."""
        vectors = as_vectors(descriptors)
        centres, children = [vectors.mean(0)], []
        waiting = deque([(np.arange(len(vectors)), 0)])
        while waiting:
            rows, level = waiting.popleft()
            if level == depth or (level and len(rows) <= branching):
                children.append((0, 0))
                continue
            found = _cluster(vectors[rows], min(branching, len(rows)), seed)
            found = np.rint(found) if descriptors.dtype == np.uint8 else found
            children.append((len(centres), len(found)))
            centres += list(found)
            nearest = (
                _nearest(vectors[rows], found) if level + 1 < depth else np.full(len(rows), -1)
            )
            waiting += [(rows[nearest == child], level + 1) for child in range(len(found))]
        return cls(np.array(centres, np.float32), np.array(children, np.int64))

    def __post_init__(self) -> None:
        leaves = self.children[:, 1] == 0
        self.size = int(leaves.sum())
        self._word_of = leaves.cumsum() - 1

    def words(self, descriptors: np.ndarray) -> np.ndarray:
        """The word, from 0 to `size` - 1, that each descriptor descends to."""
        return self._word_of[self._leaves(as_vectors(descriptors))]

    def embed(self, descriptors: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Words, and Hamming embedding (Jégou, Douze and Schmid, 2008) along 64 `axes`.

        Each bit of a signature says on which side of its word's centre the descriptor lies.
        """
        vectors = as_vectors(descriptors)
        leaves = self._leaves(vectors)
        sides = (vectors - self.centres[leaves]) @ axes > 0
        return self._word_of[leaves], np.packbits(sides, axis=1).view("<u8").ravel()

    def _leaves(self, vectors: np.ndarray) -> np.ndarray:
        nodes = 1 + _nearest(vectors, self.centres[1 : 1 + self.children[0, 1]])
        while len(inner := np.flatnonzero(self.children[nodes, 1])):
            inner = inner[np.argsort(nodes[inner])]
            for rows in np.split(inner, np.flatnonzero(np.diff(nodes[inner])) + 1):
                first, count = self.children[nodes[rows[0]]]
                nodes[rows] = first + _nearest(vectors[rows], self.centres[first : first + count])
        return nodes
