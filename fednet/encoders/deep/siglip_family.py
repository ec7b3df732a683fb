"""Backbones from transformers: the image tower of SigLIP."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from fednet.base.errors import FEDNetError
from fednet.encoders.deep.card import Card, Preprocessing
from fednet.encoders.deep.family import Family
from fednet.encoders.deep.weights import Weights, hub_file, hub_json

if TYPE_CHECKING:
    from fednet.encoders.deep.network import Trunk


class SiglipFamily(Family):
    def check_name(self, name: str) -> None:
        if "siglip" not in name.lower():
            raise FEDNetError(
                f"Unknown encoder {name!r}. Valid from transformers: SigLIP models, such as "
                "google/siglip-base-patch16-224. Give other networks by their timm name."
            )

    def locate(self, name: str, folder: str | None, revision: str | None = None) -> Weights:
        return hub_file(name, "model.safetensors", folder, revision)

    def describe(
        self, name: str, size: int | None, weights: Weights, folder: str | None
    ) -> tuple[Preprocessing, dict[str, Any]]:
        revision = weights.origin.get("revision")
        config = hub_json(name, "config.json", folder, revision)
        if config.get("model_type") != "siglip":
            raise FEDNetError(f"{name} is a {config.get('model_type')} model. Valid: siglip.")
        images = hub_json(name, "preprocessor_config.json", folder, revision)
        size = size or images["size"]["height"]
        interpolation = Image.Resampling(images["resample"]).name.lower()
        return (
            Preprocessing(size, size, interpolation, images["image_mean"], images["image_std"]),
            {"vision": config["vision_config"], "text": config["text_config"]},
        )

    def build(self, name: str, card: Card, weights: Path | None) -> "Trunk":
        from fednet.encoders.deep.siglip_network import SiglipTrunk, build_tower

        return SiglipTrunk(build_tower("vision", card, weights))


FAMILY = SiglipFamily()
