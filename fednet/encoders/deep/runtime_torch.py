"""The torch runtime: CUDA in mixed precision, Apple MPS, and CPUs where OpenVINO cannot serve."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fednet.base.errors import FEDNetError
from fednet.base.progress import log
from fednet.encoders.deep.network import Network

BATCH_SIZES = {"cuda": 64, "mps": 32, "cpu": 8}


class TorchRuntime:
    def __init__(self, network: Network, device: str) -> None:
        self.device = torch.device(device)
        self.on_cuda = self.device.type == "cuda"
        self.batch_size = BATCH_SIZES[self.device.type]
        self.network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.inference_mode()
    def __call__(self, images: Sequence[np.ndarray]) -> np.ndarray:
        while True:
            try:
                features = self._run(images, mixed=self.on_cuda)
                overflowed = np.flatnonzero(~np.isfinite(features).all(1)).tolist()
                if self.on_cuda and overflowed:
                    features[overflowed] = self._run([images[i] for i in overflowed], mixed=False)
                return features
            except RuntimeError as error:
                if "out of memory" not in str(error):  # MPS has no class for it
                    raise
                if self.batch_size == 1:
                    raise FEDNetError(
                        f"One image does not fit in {self.device}'s memory. Use device=cpu."
                    ) from error
            self.batch_size //= 2
            log.info(f"Out of memory on {self.device}: batches are now of {self.batch_size}.")

    def _run(self, images: Sequence[np.ndarray], *, mixed: bool) -> np.ndarray:
        size = self.batch_size
        with torch.autocast("cuda", torch.float16, enabled=mixed):
            batches = [self._batch(images[at : at + size]) for at in range(0, len(images), size)]
        return torch.cat(batches).float().cpu().numpy()

    def _batch(self, images: Sequence[np.ndarray]) -> Tensor:
        # CUDA picks kernels by shape. Padding keeps an image's features the same in any batch.
        rows = self.batch_size if self.on_cuda else len(images)
        pixels = torch.empty(rows, *images[0].shape, dtype=torch.uint8, pin_memory=self.on_cuda)
        np.stack(images, out=pixels.numpy()[: len(images)])
        return self.network(pixels.to(self.device, non_blocking=self.on_cuda))[: len(images)]
