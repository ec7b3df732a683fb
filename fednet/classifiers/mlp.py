"""A perceptron with one hidden layer."""

from dataclasses import dataclass
from typing import Any

from fednet.base.arrays import Arrays, Tensor
from fednet.classifiers.base import Classifier, Problem
from fednet.training.head import Layers, activations, class_scores


@dataclass(kw_only=True)
class MLP(Layers, Classifier):
    name = "mlp"
    takes_tensors = True

    def fit(self, problem: Problem, setting: Any) -> Arrays:
        return self.train(*problem)

    def scores(self, state: Arrays, rows: Tensor) -> Tensor:
        return class_scores(state, activations(state, rows))
