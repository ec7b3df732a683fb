"""Nearest neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fednet.base.arrays import Arrays, Tensor, namespace, squared_distances
from fednet.base.options import Choices, Count
from fednet.classifiers.base import Classifier, Problem, as_candidates

# Keeps a class that no neighbour has from being impossible.
VOTE_FLOOR = 0.01


def _nearest(distances: Tensor, k: int) -> tuple[Tensor, Tensor]:
    if isinstance(distances, np.ndarray):
        columns = np.argpartition(distances, k - 1, axis=1)[:, :k]
        return np.take_along_axis(distances, columns, 1), columns
    return distances.topk(k, largest=False)


def _tally(labels: Tensor, weights: Tensor, n_classes: int) -> Tensor:
    if isinstance(labels, np.ndarray):
        votes = np.zeros((len(labels), n_classes), np.float32)
        np.add.at(votes, (np.arange(len(labels))[:, None], labels), weights)
        return votes
    return weights.new_zeros(labels.shape[0], n_classes).scatter_add(1, labels, weights)


@dataclass(kw_only=True)
class KNN(Classifier):
    name = "knn"
    default_sharpness = 0.5
    takes_tensors = True
    k: Count | Choices[Count]
    weights: Literal["distance", "uniform"]

    def candidates(self) -> Sequence[Any]:
        return as_candidates(self.k)

    def fit(self, problem: Problem, setting: Any) -> Arrays:
        # k and the number of classes are carried as shapes, which an exported graph can see.
        return {
            "rows": problem.rows,
            "labels": problem.labels,
            "neighbours": np.ones(min(setting, len(problem.rows)), np.float32),
            "floor": np.full(problem.n_classes, VOTE_FLOOR / problem.n_classes, np.float32),
        }

    def scores(self, state: Arrays, rows: Tensor) -> Tensor:
        xp, k = namespace(rows), state["neighbours"].shape[0]
        distances, columns = _nearest(squared_distances(rows, state["rows"]), k)
        weights = xp.ones_like(distances)
        if self.weights == "distance":
            weights = weights / xp.sqrt(distances.clip(min=1e-8))
        shares = weights / weights.sum(-1)[:, None]
        votes = _tally(state["labels"][columns], shares, state["floor"].shape[0])
        return xp.log(votes + state["floor"])
