"""Visual words by hierarchical k-means. A flat vocabulary is a tree of depth one.

Binary descriptors are unpacked to zeros and ones, and their centres rounded to bits, so that the
squared distance between them is the Hamming distance.
"""

import warnings
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

ITERATIONS = 15
ENOUGH_PER_CENTRE = 256
SIBLINGS_PER_CHOICE = 8
ROWS_PER_BLOCK = 512  # whose distances stay in a core's cache


def as_vectors(descriptors: np.ndarray) -> np.ndarray:
    binary = descriptors.dtype == np.uint8
    return np.unpackbits(descriptors, axis=1).astype(np.float32) if binary else descriptors


def closeness_to(targets: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Gives vectors × targets: half of a vector's square, less half the squared distance."""
    half_squares = np.einsum("ij,ij->i", targets, targets) / 2

    def measure(vectors: np.ndarray) -> np.ndarray:
        products = vectors @ targets.T
        products -= half_squares
        return products

    return measure


def _nearest(vectors: np.ndarray, centres: np.ndarray, count: int = 1) -> np.ndarray:
    """count × vectors: the nearest centres, in order."""
    measure = closeness_to(centres)
    nearest = np.empty((count, len(vectors)), int)
    for start in range(0, len(vectors), ROWS_PER_BLOCK):
        rows = slice(start, start + ROWS_PER_BLOCK)
        closeness = measure(vectors[rows])
        nearest[:, rows] = closeness.argmax(1) if count == 1 else (-closeness).argsort(1).T[:count]
    return nearest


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
            is_last = level + 1 == depth
            nearest = np.full(len(rows), -1) if is_last else _nearest(vectors[rows], found)[0]
            waiting += [(rows[nearest == child], level + 1) for child in range(len(found))]
        return cls(np.array(centres, np.float32), np.array(children, np.int64))

    def __post_init__(self) -> None:
        leaves = self.children[:, 1] == 0
        self.size = int(leaves.sum())
        self._word_of = leaves.cumsum() - 1

    def words(self, descriptors: np.ndarray) -> np.ndarray:
        """The word, from 0 to `size` - 1, that each descriptor descends to."""
        return self._word_of[self._descend(as_vectors(descriptors), 1)[0]]

    def embed(
        self, descriptors: np.ndarray, axes: np.ndarray, choices: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Words, and Hamming embedding (Jégou, Douze and Schmid, 2008) along 64 `axes`.

        Each bit of a signature says on which side of its word's centre the descriptor lies.
        With more `choices` a descriptor also takes the next nearest of its word's siblings.
        """
        vectors = as_vectors(descriptors)
        nodes = self._descend(vectors, choices)
        turns, rows = np.nonzero(self.children[nodes, 1] == 0)
        leaves = nodes[turns, rows]
        sides = (vectors[rows] - self.centres[leaves]) @ axes > 0
        return self._word_of[leaves], np.packbits(sides, axis=1).view("<u8").ravel()

    def _descend(self, vectors: np.ndarray, choices: int) -> np.ndarray:
        """choices × vectors. The first choice is a leaf; one that is not stands for none."""
        nodes = np.zeros((choices, len(vectors)), int)
        nodes[:1] = 1 + _nearest(vectors, self.centres[1 : 1 + self.children[0, 1]])
        while len(inner := np.flatnonzero(self.children[nodes[0], 1])):
            inner = inner[np.argsort(nodes[0, inner])]
            for rows in np.split(inner, np.flatnonzero(np.diff(nodes[0, inner])) + 1):
                first, count = self.children[nodes[0, rows[0]]]
                taken = min(choices, 1 + count // SIBLINGS_PER_CHOICE)
                siblings = self.centres[first : first + count]
                nodes[:taken, rows] = first + _nearest(vectors[rows], siblings, taken)
        return nodes
