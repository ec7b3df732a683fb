"""Lightning trainers that are quiet and leave no files behind."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from lightning.fabric.plugins.environments import LightningEnvironment
from lightning.pytorch import Trainer

# After the import, which resets them. At INFO, Lightning lists devices and advertises its cloud.
for _name in ("lightning.pytorch", "lightning.fabric"):
    logging.getLogger(_name).setLevel(logging.WARNING)


@contextmanager
def seeded_and_quiet(seed: int, device: str) -> Iterator[None]:
    """Seed torch without disturbing the caller's random state, and drop Lightning's advice."""
    gpus = [torch.device(device).index or 0] if device.startswith("cuda") else []
    with torch.random.fork_rng(gpus), warnings.catch_warnings(), torch.enable_grad():
        warnings.filterwarnings("ignore", module=r"lightning\.|copyreg")
        torch.manual_seed(seed)
        yield


def make_trainer(device: str, **options: Any) -> Trainer:
    """A trainer on this one device, also under torchrun or SLURM, unless `options` spread it."""
    target = torch.device(device)
    alone = {
        "devices": [target.index or 0] if target.type == "cuda" else 1,
        "plugins": [LightningEnvironment()],
    }
    return Trainer(
        accelerator=target.type,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        enable_checkpointing=False,
        **(options if "strategy" in options else alone | options),
    )
