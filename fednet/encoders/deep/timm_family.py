"""Backbones from timm."""

import difflib
from pathlib import Path
from typing import Any

import timm
from torch import Tensor, nn

from fednet.base.errors import FEDNetError
from fednet.base.options import presets
from fednet.encoders.deep.card import Card, Preprocessing
from fednet.encoders.deep.family import Family
from fednet.encoders.deep.network import Trunk, loading
from fednet.encoders.deep.weights import Weights, hub_file


class TimmTrunk(Trunk):
    model: Any

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        tokens = self.model.forward_features(images)
        pooled = self.model.forward_head(tokens, pre_logits=True).flatten(1)
        if getattr(self.model, "global_pool", None) in ("token", "map") and tokens.ndim == 3:
            return pooled, tokens[:, getattr(self.model, "num_prefix_tokens", 0) :].mean(1)
        return (pooled,)

    def stages(self) -> list[list[nn.Parameter]]:
        matcher = self.model.group_matcher(coarse=True)
        groups = timm.models.group_parameters(self.model, matcher)
        return [list(map(self.model.get_parameter, groups[number])) for number in sorted(groups)]


def _config(name: str) -> Any:
    return timm.models.get_pretrained_cfg(name.removeprefix("timm/"))


class TimmFamily(Family):
    def check_name(self, name: str) -> None:
        try:
            known = bool(_config(name) and _config(name).hf_hub_id)
        except RuntimeError:  # a known architecture with an unknown tag
            known = False
        if not known:
            own = list(presets("ensemble"))
            near = difflib.get_close_matches(name, own + timm.list_pretrained(), n=2)
            raise FEDNetError(
                f"Unknown ensemble or encoder {name!r}. "
                + (f"Did you mean {' or '.join(near)}? " if near else "")
                + f"Valid: {', '.join(own)}, or a list of encoders and pretrained timm names."
            )

    def locate(self, name: str, folder: str | None, revision: str | None = None) -> Weights:
        config = _config(name)
        filename = config.hf_hub_filename or "model.safetensors"
        filename = filename.replace("pytorch_model.bin", "model.safetensors")
        return hub_file(config.hf_hub_id, filename, folder, revision)

    def describe(
        self, name: str, size: int | None, weights: Weights, folder: str | None
    ) -> tuple[Preprocessing, dict[str, Any]]:
        config = _config(name)
        size = size or config.input_size[-1]
        return (
            Preprocessing(size, size, config.interpolation, list(config.mean), list(config.std)),
            # With its tag, since what a bare name means can change with timm's version.
            {"model": f"{config.architecture}.{config.tag}" if config.tag else config.architecture},
        )

    def build(self, name: str, card: Card, weights: Path | None) -> Trunk:
        name = card.config["model"]
        options = {"img_size": card.preprocessing.size} if _config(name).fixed_input_size else {}
        if weights is None:
            model = timm.create_model(name, **options)
        else:
            # Built with its own class layer: without one, timm would load non-strictly.
            source = {"file": str(weights), "custom_load": False}
            with loading(weights):
                model = timm.create_model(name, True, pretrained_cfg_overlay=source, **options)
        model.reset_classifier(0)
        return TimmTrunk(model)


FAMILY = TimmFamily()
