"""Spreading extraction and fine-tuning over processes, GPUs and nodes."""

import logging
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta
from typing import Any

from fednet.base.errors import FEDNetError
from fednet.base.progress import log
from fednet.data.samples import Sample
from fednet.encoders.base import Encoder
from fednet.encoders.extract import extract

ROWS_IN_MEMORY = 8192


def launched_shape() -> tuple[int, int]:
    """Processes on each node, and nodes, as torchrun or srun started them; otherwise (1, 1)."""
    if "TORCHELASTIC_RUN_ID" in os.environ:
        local = int(os.environ["LOCAL_WORLD_SIZE"])
        return local, int(os.environ["WORLD_SIZE"]) // local
    if "SLURM_STEP_NUM_TASKS" in os.environ:
        nodes = int(os.environ["SLURM_STEP_NUM_NODES"])
        return int(os.environ["SLURM_STEP_NUM_TASKS"]) // nodes, nodes
    return 1, 1


class Cluster:
    """The processes of one run. They share the cache; after `disband`, only the first goes on."""

    def __init__(self, device: str, devices: int = 1, nodes: int = 1) -> None:
        self.device, self.devices, self.nodes = device, devices, nodes
        self._fabric: Any = None
        if devices * nodes > 1:
            self._launch()

    @property
    def size(self) -> int:
        return self._fabric.world_size if self._fabric else 1

    @property
    def rank(self) -> int:
        return self._fabric.global_rank if self._fabric else 0

    def leader_first(self) -> AbstractContextManager[None]:
        """The others wait, and then find in the cache what the leader put there."""
        return self._fabric.rank_zero_first() if self._fabric else nullcontext()

    def wait(self) -> None:
        if self._fabric:
            self._fabric.barrier()

    def share(self, encoders: Sequence[Encoder], samples: Sequence[Sample]) -> None:
        """Fill the cache together, each distinct image by one process. Alone, do nothing."""
        if not self._fabric:
            return
        distinct = {sample.digest: sample for sample in samples}
        mine = [distinct[digest] for digest in sorted(distinct)[self.rank :: self.size]]
        for start in range(0, len(mine), ROWS_IN_MEMORY):
            extract(encoders, mine[start : start + ROWS_IN_MEMORY], self.device)
        self.wait()

    def trainer_options(self) -> dict[str, Any]:
        if not self._fabric:
            return {}
        # Transformers may hold parameters that the features do not depend on.
        strategy = "ddp_find_unused_parameters_true"
        return {"strategy": strategy, "devices": self.devices, "num_nodes": self.nodes}

    def disband(self) -> None:
        if not self._fabric:
            return
        import torch

        self.wait()
        rank, self._fabric = self.rank, None
        torch.distributed.destroy_process_group()
        if rank:
            raise SystemExit(0)

    def _launch(self) -> None:
        import torch
        from lightning.fabric import Fabric
        from lightning.fabric.strategies import DDPStrategy

        import fednet.training.trainer  # noqa: F401 (quietens Lightning)

        if self.device not in ("cpu", "cuda"):
            raise FEDNetError(f"Several devices need device=cpu or cuda, not {self.device}.")
        if self.device == "cuda" and self.devices > torch.cuda.device_count():
            raise FEDNetError(
                f"devices={self.devices}, but {torch.cuda.device_count()} GPUs found."
            )
        self._fabric = Fabric(
            accelerator=self.device,
            devices=self.devices,
            num_nodes=self.nodes,
            strategy=DDPStrategy(timeout=timedelta(days=1)),  # a shard can take hours
        )
        self._fabric.launch()
        self.device = str(self._fabric.device)
        if self.rank:
            log.setLevel(logging.ERROR)
