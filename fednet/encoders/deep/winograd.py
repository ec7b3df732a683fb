"""3×3 convolutions with a quarter of the multiplications: F(4×4, 3×3) of Lavin and Gray, 2016.

OpenVINO's own convolutions already run at the CPU's peak, so only less arithmetic is faster.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

_INPUT = torch.tensor(
    [
        [4.0, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_KERNEL = (
    torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)
_OUTPUT = torch.tensor(
    [[1.0, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
)
# Below these, the transforms or the fourfold larger weights cost more than is saved.
MIN_CHANNELS, MIN_SIDE = 64, 14


class WinogradConv(nn.Module):
    """Equals `conv` on inputs of one fixed batch size and side."""

    def __init__(self, conv: nn.Conv2d, batch: int, side: int) -> None:
        super().__init__()
        self.side, self.inputs, self.outputs = side, conv.in_channels, conv.out_channels
        self.bias = conv.bias
        kernels = _KERNEL @ conv.weight.detach() @ _KERNEL.T
        self.kernels = nn.Buffer(kernels.flatten(2).permute(2, 1, 0).contiguous())  # 36 × in × out
        self.transform, self.inverse = torch.kron(_INPUT, _INPUT), torch.kron(_OUTPUT, _OUTPUT)

        tiles, pixels = -(-side // 4), batch * side * side
        margin = 4 * tiles + 1 - side
        numbers = torch.arange(pixels).view(batch, side, side)
        numbers = functional.pad(numbers, (1, margin, 1, margin), value=pixels)  # a row of zeros
        self.to_tiles = numbers.unfold(1, 6, 4).unfold(2, 6, 4).reshape(-1, 36).T.flatten()
        numbers = torch.arange(16 * batch * tiles**2).view(4, 4, batch, tiles, tiles)
        numbers = numbers.permute(2, 3, 0, 4, 1).reshape(batch, 4 * tiles, 4 * tiles)
        self.to_pixels = numbers[:, :side, :side].flatten()

    def forward(self, images: Tensor) -> Tensor:
        rows = images.permute(0, 2, 3, 1).reshape(-1, self.inputs)
        tiles = torch.cat([rows, torch.zeros(1, self.inputs)]).index_select(0, self.to_tiles)
        spectra = (self.transform @ tiles.reshape(36, -1)).reshape(36, -1, self.inputs)
        tiles = self.inverse @ (spectra @ self.kernels).reshape(36, -1)  # 16 × (tiles · out)
        rows = tiles.reshape(-1, self.outputs).index_select(0, self.to_pixels)
        rows = rows if self.bias is None else rows + self.bias
        return rows.reshape(-1, self.side, self.side, self.outputs).permute(0, 3, 1, 2)


def use_winograd(network: nn.Module, example: Tensor) -> bool:
    """Replace the convolutions that gain, for inputs of the example's shape. True if any did."""
    shapes: dict[nn.Module, set[torch.Size]] = {}
    plain = {
        conv: name
        for name, conv in network.named_modules()
        if type(conv) is nn.Conv2d
        and (conv.kernel_size, conv.padding, conv.padding_mode) == ((3, 3), (1, 1), "zeros")
        and (conv.stride, conv.dilation, conv.groups) == ((1, 1), (1, 1), 1)
        and min(conv.in_channels, conv.out_channels) >= MIN_CHANNELS
    }
    if not plain:
        return False

    def note_shape(conv: nn.Module, inputs: tuple[Tensor]) -> None:
        shapes.setdefault(conv, set()).add(inputs[0].shape)

    hooks = [conv.register_forward_pre_hook(note_shape) for conv in plain]
    network(example)
    for hook in hooks:
        hook.remove()
    replaced = False
    for conv, name in plain.items():
        if len(shapes.get(conv, ())) == 1:
            ((batch, _, height, width),) = shapes[conv]
            if height == width >= MIN_SIDE:
                network.set_submodule(name, WinogradConv(conv, batch, height))
                replaced = True
    return replaced
