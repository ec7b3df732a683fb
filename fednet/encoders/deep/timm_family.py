"""Backbones from timm."""

import difflib
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fednet.base.errors import FEDNetError
from fednet.base.memo import noted
from fednet.base.options import presets
from fednet.encoders.deep.card import Card, Preprocessing
from fednet.encoders.deep.family import Family
from fednet.encoders.deep.weights import Weights, hub_file

if TYPE_CHECKING:
    from fednet.encoders.deep.network import Trunk


def _config(name: str) -> dict[str, Any]:
    """timm's record of these weights. It is noted, as importing timm takes seconds."""
    return noted(("timm", metadata.version("timm"), name), lambda: _look_up(name))


def _look_up(name: str) -> dict[str, Any]:
    import timm

    try:
        config = timm.models.get_pretrained_cfg(name.removeprefix("timm/"))
    except RuntimeError:  # a known architecture with an unknown tag
        config = None
    if not config or not config.hf_hub_id:
        own = list(presets("ensemble"))
        near = difflib.get_close_matches(name, own + timm.list_pretrained(), n=2)
        raise FEDNetError(
            f"Unknown ensemble or encoder {name!r}. "
            + (f"Did you mean {' or '.join(near)}? " if near else "")
            + f"Valid: {', '.join(own)}, or a list of encoders and pretrained timm names."
        )
    return config.to_dict(remove_null=False)


class TimmFamily(Family):
    def check_name(self, name: str) -> None:
        _config(name)

    def locate(self, name: str, folder: str | None, revision: str | None = None) -> Weights:
        config = _config(name)
        filename = config["hf_hub_filename"] or "model.safetensors"
        filename = filename.replace("pytorch_model.bin", "model.safetensors")
        return hub_file(config["hf_hub_id"], filename, folder, revision)

    def describe(
        self, name: str, size: int | None, weights: Weights, folder: str | None
    ) -> tuple[Preprocessing, dict[str, Any]]:
        config = _config(name)
        size = size or config["input_size"][-1]
        return (
            Preprocessing(size, size, config["interpolation"], config["mean"], config["std"]),
            # With its tag, since what a bare name means can change with timm's version.
            {"model": ".".join(filter(None, [config["architecture"], config["tag"]]))},
        )

    def build(self, name: str, card: Card, weights: Path | None) -> "Trunk":
        from fednet.encoders.deep.timm_network import build

        return build(card.config["model"], card.preprocessing.size, weights)


FAMILY = TimmFamily()
