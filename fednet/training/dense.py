"""Training a hidden layer and a class layer on cached features."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn
from torch.nn import functional

from fednet.base.arrays import Arrays
from fednet.training.head import Layers, activations, class_scores
from fednet.training.trainer import make_trainer, seeded_and_quiet

LABEL_SMOOTHING = 0.1
WEIGHT_DECAY = 0.05
_FIXED = ("mean", "scale")


class TwoLayers(nn.Module):
    """The arrays of `head.activations` and `head.class_scores`, made trainable."""

    def __init__(self, arrays: Arrays, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.tensors = nn.ParameterDict(
            {k: nn.Parameter(torch.tensor(a), k not in _FIXED) for k, a in sorted(arrays.items())}
        )

    def loss(self, rows: Tensor, labels: Tensor) -> Tensor:
        layers = dict(self.tensors.items())
        hidden = activations(layers, rows)
        # On a CPU, nn.Dropout's way of drawing the mask is a fifth of a step's time.
        kept = torch.rand_like(hidden).ge_(self.dropout).div_(1 - self.dropout)
        scores = class_scores(layers, hidden * kept)
        return functional.cross_entropy(scores, labels, label_smoothing=LABEL_SMOOTHING)

    def arrays(self) -> Arrays:
        return {name: tensor.detach().cpu().numpy() for name, tensor in self.tensors.items()}


def warm_then_cool(groups: list[dict[str, Any]], steps: int) -> Any:
    """AdamW whose rates rise for a tenth of the steps and then fall to zero."""
    optimizer = torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / math.ceil(steps / 10), 1 - step / steps)
    )
    return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


class _OnFeatures(LightningModule):
    def __init__(self, layers: TwoLayers, learning_rate: float, steps: int) -> None:
        super().__init__()
        self.layers, self.learning_rate, self.steps = layers, learning_rate, steps

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        return self.layers.loss(*batch)

    def configure_optimizers(self) -> Any:
        trained = [tensor for tensor in self.parameters() if tensor.requires_grad]
        return warm_then_cool([{"params": trained, "lr": self.learning_rate}], self.steps)


def _initial(rows: np.ndarray, n_classes: int, width: int) -> Arrays:
    hidden, top = nn.Linear(rows.shape[1], width), nn.Linear(width, n_classes)
    # One scale for all columns: scaling each would amplify those that hardly ever fire.
    scale = np.sqrt(rows.var(0).mean(keepdims=True)).clip(min=1e-8)
    return {
        "mean": rows.mean(0),
        "scale": scale,
        "hidden_weight": hidden.weight.detach().numpy(),
        "hidden_bias": hidden.bias.detach().numpy(),
        "class_weight": top.weight.detach().numpy(),
        "class_bias": top.bias.detach().numpy(),
    }


def train_layers(
    rows: np.ndarray, labels: np.ndarray, options: Layers, seed: int, device: str
) -> Arrays:
    per_epoch = math.ceil(len(rows) / options.batch_size)
    steps = max(options.min_steps, options.epochs * per_epoch)
    inputs, targets = torch.as_tensor(rows, device=device), torch.as_tensor(labels, device=device)

    def batches() -> Iterator[tuple[Tensor, Tensor]]:
        while True:
            for chosen in torch.randperm(len(rows)).to(device).tensor_split(per_epoch):
                yield inputs[chosen], targets[chosen]

    with seeded_and_quiet(seed, device):
        layers = TwoLayers(_initial(rows, int(labels.max()) + 1, options.width), options.dropout)
        trainer = make_trainer(device, max_steps=steps)
        trainer.fit(_OnFeatures(layers, options.learning_rate, steps), batches())
    return layers.arrays()
