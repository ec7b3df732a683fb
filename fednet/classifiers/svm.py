"""One-vs-rest support vector machines, linear or RBF, with all classes trained at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from fednet.base.arrays import Arrays, Tensor, namespace, squared_distances
from fednet.base.options import Choices, Count, Positive
from fednet.classifiers.base import Classifier, Problem, as_candidates


def rbf(rows: Tensor, landmarks: Tensor, gamma: float) -> Tensor:
    return namespace(rows).exp(-gamma * squared_distances(rows, landmarks))


@dataclass(kw_only=True)
class SVM(Classifier):
    name = "svm"
    default_sharpness = 6.0
    takes_tensors = True
    kernel: Literal["rbf", "linear"]
    loss: Literal["hinge", "squared_hinge"]
    C: Positive | Choices[Positive]
    gamma: Positive
    landmarks: Count

    def candidates(self) -> Sequence[Any]:
        return as_candidates(self.C)

    def fit(self, problem: Problem, setting: Any) -> Arrays:
        return next(self.fit_each(problem, [setting]))

    def fit_each(self, problem: Problem, settings: Sequence[Any]) -> Iterator[Arrays]:
        from fednet.classifiers.svm_solver import solve

        return solve(self, problem, settings)

    def scores(self, state: Arrays, rows: Tensor) -> Tensor:
        inputs = rbf(rows, state["landmarks"], self.gamma) if self.kernel == "rbf" else rows
        return inputs @ state["weights"] + state["bias"]
