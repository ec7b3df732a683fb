"""A whole model as one torch module, from an image of any size to probabilities, for export."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from fednet.base.arrays import Arrays
from fednet.base.errors import FEDNetError
from fednet.encoders.deep.backbone import Backbone
from fednet.encoders.deep.card import Preprocessing
from fednet.ensemble.model import Model

OPSET = 18
# ONNX's Resize, set to compute what Pillow and OpenCV do.
_LIKE_PILLOW = {"antialias": 1, "exclude_outside": 1}
_RESIZE: dict[str, dict[str, Any]] = {
    "bicubic": {"mode": "cubic", "cubic_coeff_a": -0.5} | _LIKE_PILLOW,
    "bilinear": {"mode": "linear"} | _LIKE_PILLOW,
    "opencv": {"mode": "linear"},
}


def exportable_backbones(model: Model) -> list[Backbone]:
    """The members' encoders; or an error that names every part that cannot be exported."""
    backbones, problems = [], []
    for member in model.members:
        if not isinstance(encoder := member.encoder, Backbone):
            problems.append(f"the classic encoder {member.name}")
        elif (interpolation := encoder.card.preprocessing.interpolation) not in _RESIZE:
            problems.append(f"the {interpolation} resizing of {member.name}")
        else:
            backbones.append(encoder)
    problems += dict.fromkeys(
        f"the classifier {voter.classifier.name}, whose scores take no tensors"
        for voter in model.voters
        if voter.classifier and not voter.classifier.takes_tensors
    )
    if problems:
        raise FEDNetError(f"Cannot export {'; '.join(problems)}.")
    return backbones


def _resized(images: Tensor, preprocessing: Preprocessing) -> Tensor:
    """N×3×H×W floats to what `Preprocessing.pixels` gives. Pillow rounds after each direction."""
    side, settings = preprocessing.resize, _RESIZE[preprocessing.interpolation]
    for axes in ([3], [2]) if "antialias" in settings else ([2, 3],):
        shape = [side if axis in axes else length for axis, length in enumerate(images.shape)]
        sizes = torch.stack([torch.scalar_tensor(length, dtype=torch.int64) for length in shape])
        images = torch.onnx.ops.symbolic(
            "Resize",
            (images, None, None, sizes),
            settings,
            dtype=images.dtype,
            shape=shape,
            version=OPSET,
        )
        images = (images + 0.5).floor().clip(0, 255)
    start = (side - preprocessing.size) // 2
    kept = slice(start, start + preprocessing.size)
    return images[:, :, kept, kept].permute(0, 2, 3, 1)


def _tensors(arrays: Arrays) -> Arrays:
    return {name: torch.tensor(array) for name, array in arrays.items()}


class WholeModel(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        backbones = exportable_backbones(model)
        self.networks = nn.ModuleList(backbone.network() for backbone in backbones)
        self.preprocessing = [backbone.card.preprocessing for backbone in backbones]
        self.model = replace(
            model,
            members=[replace(m, embedding=_tensors(m.embedding)) for m in model.members],
            voters=[replace(voter, state=_tensors(voter.state)) for voter in model.voters],
        )
        self.stage = replace(model.stages[-1], state=_tensors(model.stages[-1].state))
        self.eval().requires_grad_(False)

    def forward(self, image: Tensor) -> Tensor:  # N×H×W×3 bytes → N × classes
        planes = image.permute(0, 3, 1, 2).float()
        features = {
            at: network(_resized(planes, preprocessing))
            for at, (network, preprocessing) in enumerate(zip(self.networks, self.preprocessing))
        }
        return self.model.fuse(self.stage, self.model.vote(features, None, self.stage.voters))
