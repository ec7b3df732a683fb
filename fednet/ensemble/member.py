"""A member's encoder and head, and the voters that read them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fednet.base.arrays import Arrays, Tensor, log_softmax, namespace, unit
from fednet.classifiers.base import Classifier
from fednet.encoders.base import Encoder
from fednet.training.head import activations


def uncentred(head: Arrays, viewed: Tensor) -> Tensor:
    return activations(head, viewed) if "hidden_weight" in head else viewed


def embed(embedding: Arrays, viewed: Tensor) -> Tensor:
    """What classifiers see: the head's activations if there is one, centred and of unit length."""
    return unit(uncentred(embedding, viewed) - embedding["centre"])


def join(embedded: Sequence[Tensor]) -> Tensor:
    if len(embedded) == 1:
        return embedded[0]
    return namespace(embedded[0]).concatenate(list(embedded), 1) / len(embedded) ** 0.5


@dataclass
class Member:
    name: str
    encoder: Encoder
    embedding: Arrays

    def embed(self, features: Tensor) -> Tensor:
        return embed(self.embedding, self.encoder.view(features))


@dataclass
class Voter:
    """A calibrated classifier on one or more members. With no classifier, it is the text tower."""

    name: str
    inputs: list[int]
    classifier: Classifier | None
    setting: Any
    state: Arrays
    sharpness: float

    def vote(
        self,
        members: Sequence[Member],
        features: Mapping[int, Tensor],
        embedded: Mapping[int, Tensor],
        device: str | None,
    ) -> Tensor:
        """Log-probabilities. With no device, the arithmetic is done on the tensors as given."""
        if self.classifier is None:
            (at,) = self.inputs
            backbone: Any = members[at].encoder
            scores = backbone.pooled(features[at]) @ self.state["texts"].T
        else:
            rows = join([embedded[at] for at in self.inputs])
            if device is None:
                scores = self.classifier.scores(self.state, rows)
            else:
                scores = self.classifier.score_rows(self.state, rows, device)
        return log_softmax(self.sharpness * scores)


def prompts(label: object) -> list[str]:
    """Captions for a class: `InsideCity`, `inside_city` and `city/inside` are "inside city"."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[_\-]+", " ", " ".join(reversed(str(label).split("/"))))
    name = " ".join(words.lower().split())
    return [f"a photo of a {name}.", f"{name}"]
