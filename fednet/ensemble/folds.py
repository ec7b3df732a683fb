"""The folds of the training images, and the table of held-out scores that they give."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from fednet.data.splits import draw_split, shuffled_groups, sizes_leaving

NEVER = -1
# With many images, fewer folds lose little and save time.
FOLDS, FEWER_FOLDS, MANY_ROWS = 5, 3, 6000


@dataclass(frozen=True)
class Folds:
    """The fold that holds out each row. Every fold's training part has every class."""

    of_row: np.ndarray

    @classmethod
    def cross_validation(cls, digests: Sequence[str], labels: np.ndarray, seed: int) -> Self:
        """Deal each class's pictures out in turn. Copies of a picture stay together."""
        count = min(FOLDS if len(labels) < MANY_ROWS else FEWER_FOLDS, np.bincount(labels).max())
        groups = sorted(shuffled_groups(digests, seed), key=lambda rows: labels[rows[0]])
        group_of = np.empty(len(labels), int)
        for number, rows in enumerate(groups):
            group_of[rows] = number
        of_row = group_of % count
        for label in np.unique(labels):
            if len(set(of_row[labels == label])) == 1:  # holding these out would lose the class
                of_row[np.isin(group_of, group_of[labels == label])] = NEVER
        return cls(of_row)

    @classmethod
    def validation(
        cls, digests: Sequence[str], labels: np.ndarray, fraction: float, seed: int
    ) -> Self:
        """One fold, for when a backbone is tuned on all the other rows."""
        classes = labels.tolist()
        _, aside = draw_split(
            digests, classes, train_sizes=sizes_leaving(fraction, classes), seed=seed
        )
        of_row = np.full(len(labels), NEVER)
        of_row[aside] = 0
        return cls(of_row)

    @property
    def parts(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The training rows and the held-out rows of each fold."""
        folds = np.unique(self.of_row[self.of_row != NEVER])
        return [(np.flatnonzero(self.of_row != f), np.flatnonzero(self.of_row == f)) for f in folds]

    @property
    def held_out(self) -> np.ndarray:
        """Every row that a fold holds out, in the order of `parts`."""
        return np.concatenate([np.empty(0, int), *(rows for _, rows in self.parts)])


@dataclass
class HeldOutTable:
    """Log-probabilities for training images, each from parts that never saw that image.

    Fusion, early exit, abstention and the audit learn from this table and nothing else.
    """

    rows: np.ndarray
    labels: np.ndarray
    votes: dict[str, np.ndarray] = field(default_factory=dict)

    def stacked(self, voters: Sequence[str]) -> np.ndarray:
        return np.stack([self.votes[name] for name in voters])
