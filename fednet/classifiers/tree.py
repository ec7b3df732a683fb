"""scikit-learn's decision tree, grown on the directions in which the classes differ most."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fednet.base.arrays import Arrays, Tensor, namespace
from fednet.base.options import Choices, Count
from fednet.classifiers.base import Classifier, Problem, as_candidates


def class_directions(problem: Problem, most: int) -> np.ndarray:
    """The leading principal axes of the class means, as columns."""
    means = np.stack([problem.rows[problem.labels == c].mean(0) for c in range(problem.n_classes)])
    axes = np.linalg.svd(means - means.mean(0), full_matrices=False).Vh
    return axes[: min(most, problem.n_classes - 1)].T


@dataclass(kw_only=True)
class DecisionTree(Classifier):
    name = "dt"
    takes_tensors = True
    dimensions: Count | None  # None: no projection
    min_samples_leaf: Count | Choices[Count]
    criterion: Literal["gini", "entropy"]

    def candidates(self) -> Sequence[Any]:
        return as_candidates(self.min_samples_leaf)

    def fit(self, problem: Problem, setting: Any) -> Arrays:
        from sklearn.tree import DecisionTreeClassifier

        state = {"axes": class_directions(problem, self.dimensions)} if self.dimensions else {}
        model = DecisionTreeClassifier(
            criterion=self.criterion, min_samples_leaf=setting, random_state=problem.seed
        )
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # one row a class
            tree = model.fit(_project(state, problem.rows), problem.labels).tree_
        leaves, nodes = tree.children_left < 0, np.arange(tree.node_count)
        counts = tree.value[leaves, 0] * tree.n_node_samples[leaves, None] + 1 / problem.n_classes
        # A leaf leads to itself, so that every row can take the same number of steps.
        return state | {
            "left": np.where(leaves, nodes, tree.children_left),
            "right": np.where(leaves, nodes, tree.children_right),
            "feature": tree.feature.clip(min=0),
            "threshold": tree.threshold.astype(np.float32),
            "leaf": (leaves.cumsum() - 1).clip(min=0),
            "log_shares": np.log(counts / counts.sum(1, keepdims=True)).astype(np.float32),
            "steps": np.zeros(max(1, tree.max_depth), np.int64),
        }

    def scores(self, state: Arrays, rows: Tensor) -> Tensor:
        xp, values = namespace(rows), _project(state, rows)
        pick = np.take_along_axis if xp is np else lambda x, at, axis: x.gather(axis, at)
        node = xp.zeros_like(values[:, :1], dtype=xp.int64)
        for _ in range(state["steps"].shape[0]):
            goes_left = pick(values, state["feature"][node], 1) <= state["threshold"][node]
            node = xp.where(goes_left, state["left"][node], state["right"][node])
        return state["log_shares"][state["leaf"][node[:, 0]]]


def _project(state: Arrays, rows: Tensor) -> Tensor:
    return rows @ state["axes"] if "axes" in state else rows
