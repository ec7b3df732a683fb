"""A backbone as a torch module, from bytes to features."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import save
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from fednet.base.atomic import write_bytes
from fednet.base.errors import FEDNetError
from fednet.encoders.deep.card import Preprocessing


class Trunk(nn.Module):
    """Normalised B×3×H×W to the penultimate layer and, for transformers, the mean patch token."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return (self.model(images).flatten(1),)

    def stages(self) -> list[list[nn.Parameter]]:
        """The parameters from input to output, in the groups that fine-tuning unfreezes."""
        return [found for child in self.model.children() if (found := list(child.parameters()))]


class Network(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, trunk: Trunk, preprocessing: Preprocessing, *, flip: bool) -> None:
        super().__init__()
        self.trunk, self.size = trunk, preprocessing.size
        self.bgr, self.flip = preprocessing.bgr, flip
        for name, values in (("mean", preprocessing.mean), ("std", preprocessing.std)):
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1), persistent=False)
        self.eval()

    def forward(self, pixels: Tensor) -> Tensor:  # B×H×W×3 bytes → B×D
        images = self.normalise(pixels)
        features = torch.cat(self.trunk(images), 1)
        if self.flip:
            features = (features + torch.cat(self.trunk(images.flip(3)), 1)) / 2
        return features

    def normalise(self, pixels: Tensor) -> Tensor:
        images = (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std
        return images.flip(1) if self.bgr else images

    def example(self, batch: int = 1) -> Tensor:
        return torch.zeros(batch, self.size, self.size, 3, dtype=torch.uint8)

    def save_trunk(self, path: Path) -> None:
        save_weights(self.trunk, path)

    def measure(self) -> tuple[float, int]:
        """Billions of multiply-adds for one view, and the width of the penultimate layer."""
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            pooled = self.trunk(self.normalise(self.example()))[0]
        return counter.get_total_flops() / 2e9, pooled.shape[1]


@contextmanager
def loading(path: Path) -> Iterator[None]:
    """Turn a failed strict load into an error that names the file."""
    try:
        yield
    except (RuntimeError, SafetensorError) as error:
        cause = " ".join(str(error).split())[:300]
        raise FEDNetError(f"The weights in {path} do not fit the network: {cause}") from error


def save_weights(module: nn.Module, path: Path) -> None:
    state = {name: tensor.cpu().contiguous() for name, tensor in module.state_dict().items()}
    write_bytes(path, save(state))
