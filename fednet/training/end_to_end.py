"""Training a backbone together with its new layers."""

import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import v2

from fednet.base.arrays import Arrays
from fednet.base.devices import cpu_count
from fednet.base.progress import log, progress
from fednet.data.samples import Sample
from fednet.encoders.deep.backbone import Backbone
from fednet.training.cluster import Cluster
from fednet.training.dense import TwoLayers, warm_then_cool
from fednet.training.finetune import FineTuning
from fednet.training.trainer import make_trainer, seeded_and_quiet


class Job(NamedTuple):
    backbone: Backbone
    head: Arrays  # trained on the frozen features, so that early steps do not wreck the backbone
    samples: Sequence[Sample]
    labels: np.ndarray
    checkpoint: Path
    weights: Path


class _Pictures(Dataset):
    def __init__(self, job: Job, augment: bool) -> None:
        self.job = job
        self.augment = None
        if augment:
            crop = v2.RandomResizedCrop(job.backbone.card.preprocessing.resize, scale=(0.4, 1))
            self.augment = v2.Compose(
                [crop, v2.RandomHorizontalFlip(), v2.ColorJitter(0.2, 0.2, 0.2)]
            )

    def __len__(self) -> int:
        return len(self.job.samples)

    def __getitem__(self, row: int) -> tuple[Tensor, int]:
        picture = self.job.samples[row].read(2 * self.job.backbone.decode_side)
        pixels = self.job.backbone.prepare(self.augment(picture) if self.augment else picture)
        return torch.tensor(pixels), int(self.job.labels[row])


class _EndToEnd(LightningModule):
    def __init__(self, job: Job, options: FineTuning, steps: int) -> None:
        super().__init__()
        self.options, self.steps, self.view = options, steps, job.backbone.view
        # It stays in eval mode: small batches would spoil the batch-norm statistics.
        self.network = job.backbone.network().requires_grad_(False)
        self.network.flip = False
        self.layers = TwoLayers(job.head, dropout=0)
        stages = self.network.trunk.stages()
        thawed = stages if options.stages == "all" else stages[-options.stages :]
        self.thawed = [p.requires_grad_() for stage in thawed for p in stage]

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        pixels, labels = batch
        return self.layers.loss(self.view(self.network(pixels).float()), labels)

    def configure_optimizers(self) -> Any:
        new = [tensor for tensor in self.layers.parameters() if tensor.requires_grad]
        groups = [
            {"params": self.thawed, "lr": self.options.backbone_learning_rate},
            {"params": new, "lr": self.options.learning_rate},
        ]
        return warm_then_cool(groups, self.steps)


class _EachEpoch(Callback):
    def __init__(self, job: Job, seed: int) -> None:
        self.job, self.seed = job, seed

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        steps = int(trainer.estimated_stepping_batches)
        self.bar = progress(f"Tuning {self.job.backbone.label}", steps, "step", trainer.global_step)

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        # So that a resumed run does not replay the first epoch's augmentation.
        entropy = [self.seed, trainer.current_epoch, trainer.global_rank]
        torch.manual_seed(np.random.SeedSequence(entropy).generate_state(1)[0])

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        self.bar.update()

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        trainer.save_checkpoint(self.job.checkpoint)  # Lightning writes it atomically

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.bar.close()


def train_end_to_end(job: Job, options: FineTuning, seed: int, cluster: Cluster) -> Arrays:
    """Write the tuned backbone to `job.weights`, and return the tuned head."""
    on_cuda = cluster.device.startswith("cuda")
    precision = options.precision
    if precision == "auto":
        precision = "16-mixed" if on_cuda else "32-true"
    # Only forked workers can start without importing the user's script again.
    workers = min(8, cpu_count() // cluster.devices) if on_cuda and sys.platform == "linux" else 0
    loader = DataLoader(
        _Pictures(job, options.augment),
        options.batch_size,
        shuffle=True,
        num_workers=workers,
        pin_memory=on_cuda,
    )
    steps = options.epochs * math.ceil(len(job.samples) / cluster.size / options.batch_size)
    resume = job.checkpoint if job.checkpoint.exists() else None
    if resume:
        log.info(f"Resuming from {resume}")
    with seeded_and_quiet(seed, cluster.device):
        module = _EndToEnd(job, options, steps)
        trainer = make_trainer(
            cluster.device,
            max_epochs=options.epochs,
            precision=precision,
            callbacks=[_EachEpoch(job, seed)],
            **cluster.trainer_options(),
        )
        trainer.fit(module, loader, ckpt_path=resume, weights_only=True)
    if cluster.rank == 0:
        module.network.save_trunk(job.weights)
    return module.layers.arrays()
