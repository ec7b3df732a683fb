"""Seeded, stratified splits that keep copies of one picture on one side."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np


def shuffled_groups(digests: Sequence[str], seed: int) -> list[list[int]]:
    """The rows of each distinct picture, in an order that depends on content and seed alone."""
    groups: dict[str, list[int]] = {}
    for row, digest in enumerate(digests):
        groups.setdefault(digest, []).append(row)
    ordered = sorted(groups)
    return [groups[ordered[at]] for at in np.random.default_rng(seed).permutation(len(ordered))]


def draw_split(
    digests: Sequence[str],
    labels: Sequence[Hashable],
    *,
    train_sizes: Mapping[Any, int],
    test_size: int | None = None,
    seed: int,
) -> tuple[list[int], list[int]]:
    """Rows to train on, up to each class's size, and to test on: `test_size` a class, or all."""
    train: list[int] = []
    test: list[int] = []
    in_train: Counter[Hashable] = Counter()
    in_test: Counter[Hashable] = Counter()
    for rows in shuffled_groups(digests, seed):
        counts = Counter(labels[row] for row in rows)
        fits = all(in_train[label] + n <= train_sizes[label] for label, n in counts.items())
        if fits or any(not in_train[label] for label in counts):
            train += rows
            in_train.update(counts)
        elif test_size is None or all(in_test[c] + n <= test_size for c, n in counts.items()):
            test += rows
            in_test.update(counts)
    return sorted(train), sorted(test)


def sizes_leaving(fraction: float, labels: Sequence[Hashable]) -> dict[Hashable, int]:
    """Training images per class that leave `fraction` of it aside, and never the whole class."""
    return {label: max(1, n - round(fraction * n)) for label, n in Counter(labels).items()}
