"""Multinomial logistic regression, by scikit-learn."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fednet.base.arrays import Arrays, Tensor
from fednet.base.options import Choices, Count, Positive
from fednet.classifiers.base import Classifier, Problem, as_candidates


@dataclass(kw_only=True)
class Logistic(Classifier):
    name = "logistic"
    default_sharpness = 2.0
    takes_tensors = True
    C: Positive | Choices[Positive]
    max_iterations: Count

    def candidates(self) -> Sequence[Any]:
        return as_candidates(self.C)

    def fit(self, problem: Problem, setting: Any) -> Arrays:
        from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(C=setting, max_iter=self.max_iterations)
        # It warns of reaching the iteration limit, and of classes that have one row each.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            model.fit(problem.rows, problem.labels)
        weights, bias = model.coef_, model.intercept_
        if problem.n_classes == 2:  # scikit-learn keeps one row, for the second class
            weights, bias = (
                np.concatenate([-weights, weights]) / 2,
                np.concatenate([-bias, bias]) / 2,
            )
        return {"weights": weights.T.astype(np.float32), "bias": bias.astype(np.float32)}

    def scores(self, state: Arrays, rows: Tensor) -> Tensor:
        return rows @ state["weights"] + state["bias"]
