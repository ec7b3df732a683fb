"""The three Places365 Caffe networks. Layers with weights carry their Caffe names."""

from collections import OrderedDict

import torch
from torch import Tensor, nn

Layers = list[tuple[str, nn.Module]]
PLACES = 365
# Widths of 1x1, 3x3_reduce, 3x3, 5x5_reduce, 5x5 and pool_proj.
INCEPTIONS = {
    "3a": (64, 96, 128, 16, 32, 32),
    "3b": (128, 128, 192, 32, 96, 64),
    "4a": (192, 96, 208, 16, 48, 64),
    "4b": (160, 112, 224, 24, 64, 64),
    "4c": (128, 128, 256, 24, 64, 64),
    "4d": (112, 144, 288, 32, 64, 64),
    "4e": (256, 160, 320, 32, 128, 128),
    "5a": (256, 160, 320, 32, 128, 128),
    "5b": (384, 192, 384, 48, 128, 128),
}


def _chain(layers: Layers) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def _rectified(name: str, layer: nn.Module) -> Layers:
    return [(name, layer), (f"{name}/relu", nn.ReLU(inplace=True))]


def _conv(
    name: str, inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1
) -> Layers:
    return _rectified(name, nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups))


def _pool(name: str, kernel: int = 3) -> tuple[str, nn.Module]:
    return name, nn.MaxPool2d(kernel, stride=2, ceil_mode=True)


def _lrn(name: str) -> tuple[str, nn.Module]:
    return name, nn.LocalResponseNorm(5, alpha=1e-4, beta=0.75, k=1)


def _fully_connected(inputs: int, class_layer: str) -> Layers:
    return [
        ("flatten", nn.Flatten()),
        *_rectified("fc6", nn.Linear(inputs, 4096)),
        *_rectified("fc7", nn.Linear(4096, 4096)),
        (class_layer, nn.Linear(4096, PLACES)),
    ]


def alexnet() -> nn.Sequential:
    """CaffeNet: unlike the 2012 paper, it pools before it normalises."""
    return _chain(
        [
            *_rectified("conv1", nn.Conv2d(3, 96, 11, stride=4)),
            _pool("pool1"),
            _lrn("norm1"),
            *_conv("conv2", 96, 256, 5, groups=2),
            _pool("pool2"),
            _lrn("norm2"),
            *_conv("conv3", 256, 384, 3),
            *_conv("conv4", 384, 384, 3, groups=2),
            *_conv("conv5", 384, 256, 3, groups=2),
            _pool("pool5"),
            *_fully_connected(256 * 6 * 6, "fc8"),
        ]
    )


def vgg16() -> nn.Sequential:
    layers: Layers = []
    inputs = 3
    for block, (width, depth) in enumerate([(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)], 1):
        for number in range(1, depth + 1):
            layers += _conv(f"conv{block}_{number}", inputs, width, 3)
            inputs = width
        layers.append(_pool(f"pool{block}", kernel=2))
    return _chain(layers + _fully_connected(512 * 7 * 7, "fc8a"))


class Inception(nn.Module):
    def __init__(self, name: str, inputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        one, reduce3, three, reduce5, five, projection = widths
        branches = [
            _conv(f"{name}/1x1", inputs, one, 1),
            _conv(f"{name}/3x3_reduce", inputs, reduce3, 1)
            + _conv(f"{name}/3x3", reduce3, three, 3),
            _conv(f"{name}/5x5_reduce", inputs, reduce5, 1)
            + _conv(f"{name}/5x5", reduce5, five, 5),
            [("pool", nn.MaxPool2d(3, 1, 1)), *_conv(f"{name}/pool_proj", inputs, projection, 1)],
        ]
        self.branches = nn.ModuleList(map(_chain, branches))
        self.outputs = one + three + five + projection

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat([branch(images) for branch in self.branches], 1)


def googlenet() -> nn.Sequential:
    layers = [
        *_conv("conv1/7x7_s2", 3, 64, 7, stride=2),
        _pool("pool1"),
        _lrn("norm1"),
        *_conv("conv2/3x3_reduce", 64, 64, 1),
        *_conv("conv2/3x3", 64, 192, 3),
        _lrn("norm2"),
    ]
    inputs = 192
    for number, widths in INCEPTIONS.items():
        if number.endswith("a"):
            layers.append(_pool(f"pool_before_{number}"))
        block = Inception(f"inception_{number}", inputs, widths)
        layers.append((f"inception_{number}", block))
        inputs = block.outputs
    layers += [("pool5", nn.AvgPool2d(7, stride=1)), ("flatten", nn.Flatten())]
    return _chain([*layers, ("loss3/classifier", nn.Linear(inputs, PLACES))])
