"""The new layers on a backbone: a 1000-d FC layer and a class layer, as plain arrays."""

from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np

from fednet.base.arrays import Arrays, Tensor, linear, relu
from fednet.base.options import Count, Fraction, Positive


@dataclass(kw_only=True)
class Layers:
    """The shape and training schedule of a hidden layer with a class layer above it."""

    width: Count
    epochs: Count
    min_steps: Count  # small data gets more epochs
    batch_size: Count
    learning_rate: Positive
    dropout: Fraction

    def train(self, rows: np.ndarray, labels: np.ndarray, seed: int, device: str) -> Arrays:
        from fednet.training.dense import train_layers

        return train_layers(rows, labels, self, seed, device)


@dataclass(kw_only=True)
class Head(Layers):
    enabled: bool | Literal["auto"]  # auto: on backbones, and not on classic encoders

    def settings(self) -> dict[str, object]:
        return {name: value for name, value in asdict(self).items() if name != "enabled"}


def activations(layers: Arrays, rows: Tensor) -> Tensor:
    standard = (rows - layers["mean"]) / layers["scale"]
    return relu(linear(standard, layers["hidden_weight"], layers["hidden_bias"]))


def class_scores(layers: Arrays, hidden: Tensor) -> Tensor:
    return linear(hidden, layers["class_weight"], layers["class_bias"])
