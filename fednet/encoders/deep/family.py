"""Families of backbones: where their weights are, and how their networks are built."""

from abc import ABC, abstractmethod
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fednet.base.errors import FEDNetError
from fednet.encoders.deep.card import Card, Preprocessing
from fednet.encoders.deep.weights import Weights

if TYPE_CHECKING:
    from fednet.encoders.deep.network import Trunk


class Family(ABC):
    @abstractmethod
    def check_name(self, name: str) -> None: ...

    @abstractmethod
    def locate(self, name: str, folder: str | None, revision: str | None = None) -> Weights: ...

    @abstractmethod
    def describe(
        self, name: str, size: int | None, weights: Weights, folder: str | None
    ) -> tuple[Preprocessing, dict[str, Any]]:
        """The preprocessing that belongs to the weights, and the config that `build` needs."""

    @abstractmethod
    def build(self, name: str, card: Card, weights: Path | None) -> "Trunk":
        """The network with these weights, loaded strictly. With None, the caller loads its own."""


CUSTOM: dict[str, Family] = {}


def family_of(name: str) -> str:
    if name in CUSTOM:
        return "custom"
    if "_places365" in name:
        return "places365"
    return "siglip" if "/" in name and not name.startswith("timm/") else "timm"


def get_family(family: str, name: str) -> Family:
    if family == "custom":
        if name not in CUSTOM:
            raise FEDNetError(f"Call fednet.register_backbone({name!r}, …) first.")
        return CUSTOM[name]
    # Imported on demand: they import this module, and some bring torch.
    return import_module(f"fednet.encoders.deep.{family}_family").FAMILY
