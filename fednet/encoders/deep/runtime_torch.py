"""The torch runtime: CUDA in mixed precision, Apple MPS, and CPUs where OpenVINO cannot serve."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from fednet.base.errors import FEDNetError
from fednet.base.progress import log
from fednet.encoders.deep.network import Network

BATCH_SIZES = {"cuda": 64, "mps": 32, "cpu": 8}
Forward = Callable[[Tensor], Tensor]


class TorchRuntime:
    def __init__(self, network: Network, device: str) -> None:
        self.device = torch.device(device)
        self.on_cuda = self.device.type == "cuda"
        self.batch_size = BATCH_SIZES[self.device.type]
        self.network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._forward: Forward | None = None

    @torch.inference_mode()
    def __call__(self, images: Sequence[np.ndarray]) -> np.ndarray:
        while True:
            try:
                self._forward = self._forward or (self._graphed() if self.on_cuda else self.network)
                features = self._run(images, self._forward)
                overflowed = np.flatnonzero(~np.isfinite(features).all(1)).tolist()
                if self.on_cuda and overflowed:
                    features[overflowed] = self._run([images[i] for i in overflowed], self.network)
                return features
            except RuntimeError as error:
                if "out of memory" not in str(error):  # MPS has no class for it
                    raise
                if self.batch_size == 1:
                    raise FEDNetError(
                        f"One image does not fit in {self.device}'s memory. Use device=cpu."
                    ) from error
            self.batch_size, self._forward = self.batch_size // 2, None
            log.info(f"Out of memory on {self.device}: batches are now of {self.batch_size}.")

    def _run(self, images: Sequence[np.ndarray], forward: Forward) -> np.ndarray:
        outputs = []
        for start in range(0, len(images), self.batch_size):
            batch = images[start : start + self.batch_size]
            # CUDA picks kernels by shape. Padding keeps an image's features the same in any batch.
            rows = self.batch_size if self.on_cuda else len(batch)
            pixels = torch.empty(rows, *batch[0].shape, dtype=torch.uint8, pin_memory=self.on_cuda)
            np.stack(batch, out=pixels.numpy()[: len(batch)])
            outputs.append(forward(pixels.to(self.device, non_blocking=self.on_cuda))[: len(batch)])
        return torch.cat(outputs).float().cpu().numpy()

    def _mixed(self, pixels: Tensor) -> Tensor:
        with torch.autocast("cuda", torch.float16, cache_enabled=False):
            return self.network(pixels)

    def _graphed(self) -> Forward:
        """The forward pass as one CUDA graph: launched from Python, its hundreds of kernels
        would each wait for the decoding threads to let go of the interpreter."""
        inputs = self.network.example(self.batch_size).to(self.device)
        self._mixed(inputs)  # libraries set themselves up on first use, which cannot be recorded
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(self.device)
        try:
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                outputs = self._mixed(inputs)
        except RuntimeError:  # a network that waits for the CPU, or no room for the graph
            return self._mixed

        def replay(pixels: Tensor) -> Tensor:
            inputs.copy_(pixels)
            graph.replay()
            return outputs.clone()

        return replay
