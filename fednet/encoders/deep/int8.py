"""Convolutions and linear layers in 8-bit integers, which many CPUs multiply twice as fast.

Ranges are measured on a fixed set of pictures and not on the user's, so that features stay valid
for every data set. Each input channel gets its own step, which the weights absorb (SmoothQuant,
Xiao et al., 2023), and the bias takes up the mean error of rounding the weights.
"""

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from fednet.base.arrays import Arrays, under
from fednet.encoders.deep.card import Preprocessing
from fednet.encoders.deep.network import Network

PICTURES = 12
SHARE_KEPT = 0.06  # of the work stays in fp32: errors in the first layers grow the most
HEADROOM = 1.5
LARGEST_WEIGHT = 63  # with 127, AVX2's 16-bit sums of two products would overflow
Layer = nn.Conv2d | nn.Linear


def _pictures() -> list[Image.Image]:
    """Crops of scikit-learn's two sample photos, turned, recoloured and greyed."""
    from sklearn.datasets import load_sample_images

    photos, random, pictures = load_sample_images().images, np.random.default_rng(0), []
    for number in range(PICTURES):
        photo = photos[number % 2]
        side = int(random.uniform(0.35, 1) * len(photo))
        top, left = (random.integers(length - side + 1) for length in photo.shape[:2])
        crop = np.rot90(photo[top : top + side, left : left + side], number // 2)
        picture = Image.fromarray(np.roll(crop, number // 4, axis=2))
        pictures.append(picture.convert("L").convert("RGB") if number % 3 == 2 else picture)
    return pictures


@torch.no_grad()
def calibrate(network: Network, preprocessing: Preprocessing) -> Arrays:
    """Layer name → the lowest, highest and mean value of each input channel."""
    seen: dict[str, list[Tensor]] = {}
    work: dict[str, int] = {}

    def watch(name: str, layer: Layer) -> torch.utils.hooks.RemovableHandle:
        def note(_: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
            values = inputs[0].movedim(1, -1) if isinstance(layer, nn.Conv2d) else inputs[0]
            rows = values.flatten(0, -2)
            if len(rows) > 16:  # a layer on pooled features is little work
                work[name] = output.numel() * layer.weight[0].numel()
                seen.setdefault(name, []).append(torch.stack([*rows.aminmax(dim=0), rows.mean(0)]))

        return layer.register_forward_hook(note)

    hooks = [watch(name, layer) for name, layer in network.named_modules() if _is_dense(layer)]
    pixels = torch.tensor(np.stack([preprocessing.pixels(picture) for picture in _pictures()]))
    for batch in pixels.split(2):
        network(batch)
    for hook in hooks:
        hook.remove()
    ranges = {}
    work_so_far = np.cumsum(list(work.values())) / max(sum(work.values()), 1)
    for name in np.array(list(work))[work_so_far > SHARE_KEPT].tolist():
        lows, highs, means = torch.stack(seen[name], 1)
        is_padded = any(getattr(network.get_submodule(name), "padding", ()))
        # Padding adds zeros, which must stay zeros as integers.
        if lows.min() >= 0 or not is_padded:
            ranges[f"int8/{name}"] = torch.stack(
                [lows.amin(0), highs.amax(0), means.mean(0)]
            ).numpy()
    return ranges


def _is_dense(layer: nn.Module) -> bool:
    if type(layer) is nn.Conv2d:
        return layer.groups == 1 and layer.in_channels > 3 and layer.padding_mode == "zeros"
    return type(layer) is nn.Linear


@torch.no_grad()
def quantise(network: Network, arrays: Arrays) -> Network:
    for name, ranges in under("int8", arrays).items():
        network.set_submodule(name, Int8Layer(network.get_submodule(name), *torch.tensor(ranges)))  # type: ignore[arg-type]
    return network


class Int8Layer(nn.Module):
    """Rounds as OpenVINO's integer kernels do, and is compiled to them."""

    def __init__(self, layer: Layer, lows: Tensor, highs: Tensor, means: Tensor) -> None:
        super().__init__()
        self.is_linear = isinstance(layer, nn.Linear)
        self.geometry = () if self.is_linear else (layer.stride, layer.padding, layer.dilation)
        weight = layer.weight[..., None, None] if self.is_linear else layer.weight
        if lows.min() < -0.5:  # centred on each channel's mean
            centre, zero = means, 127
        else:  # after a ReLU or the like
            centre, zero = lows.min().clamp(max=0).expand_as(means), 0
        reach = torch.maximum(highs - centre, centre - lows) + 1e-6
        reach = reach.clamp(min=reach.median())  # a channel may be quiet only on these pictures
        use = functional.normalize(weight.flatten(1)).view_as(weight).square().sum((0, 2, 3))
        steps = (reach / (use.sqrt() + 1e-6)).sqrt()
        steps *= (reach / steps).max() * HEADROOM / (255 - zero)

        steps, centre, means = (column[:, None, None] for column in (steps, centre, means))
        self.gain, self.shift = 1 / steps, zero - centre / steps
        scaled = weight * steps
        self.units = (scaled.abs().amax((1, 2, 3)) / LARGEST_WEIGHT).clamp(min=1e-20)
        units = self.units.view(-1, 1, 1, 1)
        # As a plain attribute, the tracer would keep it for the life of the process.
        self.weight = nn.Buffer((scaled / units).round() * units)
        lost = (weight * means - self.weight * (means * self.gain + self.shift)).sum((1, 2, 3))
        self.bias = lost if layer.bias is None else lost + layer.bias

    def forward(self, inputs: Tensor) -> Tensor:
        # As a 1×1 convolution: OpenVINO's integer matrix product is no faster than its fp32.
        planes = (
            inputs.reshape(1, 1, -1, len(self.gain)).permute(0, 3, 1, 2)
            if self.is_linear
            else inputs
        )
        integers = torch.fake_quantize_per_tensor_affine(
            planes * self.gain + self.shift, 1.0, 0, 0, 255
        )
        zeros = torch.zeros(len(self.units), dtype=torch.int32)
        weight = torch.fake_quantize_per_channel_affine(
            self.weight, self.units, zeros, 0, -128, 127
        )
        outputs = functional.conv2d(integers, weight, self.bias, *self.geometry)
        if self.is_linear:
            return outputs.permute(0, 2, 3, 1).reshape(*inputs.shape[:-1], -1)
        return outputs
