"""Fusion rules: several voters' log-probabilities in, one set of scores out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fednet.base.arrays import Arrays, Tensor, log_softmax, namespace

# A voter may be sure and wrong. The floor keeps it from vetoing what all the others say.
LOG_FLOOR = -12.0
MAX_VALUES = 2**25  # of held-out scores that a rule learns from


@dataclass(kw_only=True)
class Fusion(ABC):
    """`votes` is voters × images × classes. The scores are calibrated afterwards."""

    name: ClassVar[str]
    joined: bool = False
    class_names: bool = False

    def fit(self, votes: np.ndarray, labels: np.ndarray) -> Arrays:
        """Learn from held-out votes, of which there may be none."""
        return {}

    @abstractmethod
    def scores(self, state: Arrays, votes: Tensor) -> Tensor:
        """Images × classes, like logits."""


def _log(values: Tensor) -> Tensor:
    return namespace(values).log(values.clip(min=1e-30))


class Add(Fusion):
    name = "add"

    def scores(self, state: Arrays, votes: Tensor) -> Tensor:
        return _log(namespace(votes).exp(votes).sum(0))


class Average(Add):
    """The sum divided by a constant, and so the same labels and probabilities."""

    name = "average"


class Early(Add):
    """The classifier on the joined features decides alone; before it can, members are added."""

    name = "early"


class Product(Fusion):
    name = "product"

    def scores(self, state: Arrays, votes: Tensor) -> Tensor:
        return votes.clip(min=LOG_FLOOR).mean(0)


class Max(Fusion):
    name = "max"

    def scores(self, state: Arrays, votes: Tensor) -> Tensor:
        return namespace(votes).amax(votes, 0)


class Vote(Fusion):
    name = "vote"

    def scores(self, state: Arrays, votes: Tensor) -> Tensor:
        xp = namespace(votes)
        ballots = (votes == xp.amax(votes, -1)[..., None]) * xp.ones_like(votes)
        # The mean probability is under one ballot, so it only breaks ties.
        return _log(ballots.sum(0) + 0.99 * xp.exp(votes).mean(0))


class Weighted(Fusion):
    """A weighted sum of probabilities, with the likeliest weights."""

    name = "weighted"

    def fit(self, votes: np.ndarray, labels: np.ndarray) -> Arrays:
        likelihoods = np.exp(votes[:, np.arange(len(labels)), labels].clip(min=LOG_FLOOR))
        weights = np.full(len(votes), 1 / len(votes))
        for _ in range(200):  # EM, with one imagined image in each voter's favour
            shares = weights[:, None] * likelihoods
            weights = ((shares / shares.sum(0)).sum(1) + 1) / (len(labels) + len(votes))
        return {"weights": weights.astype(np.float32)}

    def scores(self, state: Arrays, votes: Tensor) -> Tensor:
        return _log((state["weights"][:, None, None] * namespace(votes).exp(votes)).sum(0))


class Stack(Fusion):
    """Logistic regression over the voters' log-probabilities, with one weight a voter."""

    name = "stack"
    prior: ClassVar[float] = 10.0  # the pull towards equal weights

    def fit(self, votes: np.ndarray, labels: np.ndarray) -> Arrays:
        from scipy.optimize import minimize

        every = max(1, -(-votes.size // MAX_VALUES))
        votes, labels = votes[:, ::every].clip(min=LOG_FLOOR), labels[::every]
        votes = votes.astype(np.float64)
        equal = np.full(len(votes), 1 / len(votes))
        on_truth = votes[:, np.arange(len(labels)), labels].sum(1)

        def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
            log_probs = log_softmax(np.tensordot(weights, votes, 1))
            pull = self.prior * (weights - equal)
            loss = pull @ (weights - equal) / 2 - log_probs[np.arange(len(labels)), labels].sum()
            return loss, np.tensordot(votes, np.exp(log_probs), 2) - on_truth + pull

        best = minimize(loss_and_gradient, equal, jac=True, bounds=[(1e-3, None)] * len(votes))
        return {"weights": best.x.astype(np.float32)}

    def scores(self, state: Arrays, votes: Tensor) -> Tensor:
        return (state["weights"][:, None, None] * votes.clip(min=LOG_FLOOR)).sum(0)


FUSIONS: dict[str, type[Fusion]] = {
    rule.name: rule for rule in (Add, Average, Product, Max, Vote, Weighted, Stack, Early)
}
DEFAULT_FUSION = "stack"


def register_fusion(rule: type[Fusion]) -> type[Fusion]:
    """A class decorator that makes `rule.name` a valid fusion."""
    FUSIONS[rule.name] = rule
    return rule
