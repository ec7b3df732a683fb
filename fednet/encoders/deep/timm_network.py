"""Building a timm network."""

from pathlib import Path
from typing import Any

import timm
from torch import Tensor, nn

from fednet.encoders.deep.network import Trunk, loading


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


def build(name: str, size: int, weights: Path | None) -> Trunk:
    options = {"img_size": size} if timm.models.get_pretrained_cfg(name).fixed_input_size else {}
    if weights is None:
        model = timm.create_model(name, **options)
    else:
        # Built with its own class layer: without one, timm would load non-strictly.
        source = {"file": str(weights), "custom_load": False}
        with loading(weights):
            model = timm.create_model(name, True, pretrained_cfg_overlay=source, **options)
    model.reset_classifier(0)
    return TimmTrunk(model)
