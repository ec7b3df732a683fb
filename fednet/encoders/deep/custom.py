"""A user's own network as a backbone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from torch import nn

from fednet.base.folders import user_path
from fednet.encoders.deep.card import Card, Preprocessing
from fednet.encoders.deep.family import CUSTOM, Family
from fednet.encoders.deep.network import Trunk, loading
from fednet.encoders.deep.weights import MissingWeightsError, Weights

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


@dataclass
class CustomFamily(Family):
    make: Callable[[], nn.Module]
    weights: Path
    size: int
    mean: list[float]
    std: list[float]

    def check_name(self, name: str) -> None:
        """Registering the name made it valid."""

    def locate(self, name: str, folder: str | None, revision: str | None = None) -> Weights:
        if not self.weights.is_file():
            raise MissingWeightsError(f"The weights of {name}, {self.weights}, do not exist.")
        return Weights(self.weights, {"filename": self.weights.name})

    def describe(
        self, name: str, size: int | None, weights: Weights, folder: str | None
    ) -> tuple[Preprocessing, dict[str, Any]]:
        size = size or self.size
        # The layers' description puts a change of architecture into the cache key.
        layers = {"layers": repr(self.make())}
        return Preprocessing(size, size, "bicubic", self.mean, self.std), layers

    def build(self, name: str, card: Card, weights: Path | None) -> Trunk:
        model = self.make()
        if weights:
            with loading(weights):
                model.load_state_dict(load_file(weights))
        return Trunk(model)


def register_backbone(
    name: str,
    make: Callable[[], nn.Module],
    weights: str | Path,
    *,
    size: int = 224,
    mean: Sequence[float] = IMAGENET_MEAN,
    std: Sequence[float] = IMAGENET_STD,
) -> None:
    """Make `name` an encoder: `make()` maps B×3×H×W to B×D, and `weights` is its safetensors."""
    CUSTOM[name] = CustomFamily(make, user_path(weights), size, list(mean), list(std))
