"""The CPU runtime: OpenVINO, with compiled models cached."""

import io
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fednet.base.atomic import replacing
from fednet.base.folders import cache_folder
from fednet.base.hashing import fingerprint

if TYPE_CHECKING:
    from fednet.encoders.deep.network import Network

# Left to itself OpenVINO lowers the precision on some CPUs, and features would differ by machine.
# Unpinned threads let several runs share a machine.
_SETTINGS = {
    "PERFORMANCE_HINT": "THROUGHPUT",
    "INFERENCE_PRECISION_HINT": "f32",
    "ENABLE_CPU_PINNING": False,
}
MAX_RELATIVE_ERROR = 1e-3
MAX_INT8_ERROR = 0.3  # once one value is rounded the other way, all later rounding differs
SMALL_SIDE = 112


class ConversionError(Exception):
    """OpenVINO is not installed, or cannot run this network faithfully."""


def import_openvino() -> Any:
    # Importing OpenVINO sends an analytics event unless this package is hidden from it.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    try:
        import openvino
    except ImportError as error:
        raise ConversionError("OpenVINO is not installed") from error
    return openvino


@cache
def machine() -> tuple[str, list[Any]]:
    """What a compiled model, and its speed, depend on."""
    openvino, wanted = import_openvino(), ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
    return openvino.__version__, [openvino.Core().get_property("CPU", name) for name in wanted]


class OpenVinoRuntime:
    """A network that is not cached compiles in a thread, while the caller traces the next."""

    def __init__(self, key: str, load_network: Callable[[], "Network"], *, int8: bool) -> None:
        openvino = import_openvino()
        path = cache_folder() / "compiled" / f"{fingerprint(key, *machine())}.blob"
        self._compiled: Future[Any] = Future()
        self._kept = self._compiled
        try:
            # Mapped, not read: the compiled model goes on using the weights where they lie.
            self._blob = openvino.Tensor(np.memmap(path, mode="c"), shared_memory=True)
            self._compiled.set_result(openvino.Core().import_model(self._blob, "CPU", _SETTINGS))
        except (FileNotFoundError, RuntimeError, ValueError):
            traced, thread = _trace(load_network(), int8), ThreadPoolExecutor(1)
            limit = MAX_INT8_ERROR if int8 else MAX_RELATIVE_ERROR
            self._compiled = thread.submit(_compile, *traced, limit)
            self._kept = thread.submit(_keep, self._compiled, path)
            thread.shutdown(wait=False)

    @cached_property
    def _queue(self) -> Any:
        queue = import_openvino().AsyncInferQueue(self._compiled.result())
        queue.set_callback(_copy_output)
        return queue

    def __call__(self, images: Sequence[np.ndarray]) -> np.ndarray:
        # Small requests, one on each core: a core keeps its activations in its own cache.
        per_request, width = self._compiled.result().output().shape
        features = np.empty((len(images), width), np.float32)
        for start in range(0, len(images), per_request):
            rows = range(start, start + per_request)
            batch = np.stack([images[min(row, len(images) - 1)] for row in rows])
            self._queue.start_async([batch], features[start : rows.stop])
        self._queue.wait_all()
        kept, self._kept = self._kept, self._compiled  # a full disk is an error only once
        kept.result()
        return features


def _copy_output(request: Any, rows: np.ndarray) -> None:
    rows[:] = request.get_output_tensor().data[: len(rows)]


@contextmanager
def _converting() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the converter raises many kinds
        raise ConversionError(type(error).__name__) from error


@_converting()
def _trace(network: "Network", int8: bool) -> tuple[Any, np.ndarray, np.ndarray]:
    """The OpenVINO model, a request for it, and torch's features of the request's first image."""
    import torch
    from openvino.frontend.pytorch.ts_decoder import TorchScriptPythonDecoder

    from fednet.encoders.deep.winograd import use_winograd

    # Images share a request where reading the weights would take longer than using them: if they
    # are small, or with Winograd's larger weights.
    small = network.size <= SMALL_SIDE
    probe = network.example(4 if small else 2)
    probe.random_(256, generator=torch.Generator().manual_seed(0))
    with warnings.catch_warnings(action="ignore"), torch.no_grad():  # the tracer is talkative
        expected = network(probe[:1]).numpy()
        has_winograd = not int8 and use_winograd(network, probe)
        probe = probe if small or has_winograd else probe[:1]
        # The tracer's own check takes as long as tracing, and ours follows.
        traced = TorchScriptPythonDecoder(
            network, example_input=probe, trace_kwargs={"check_trace": False}
        )
        model = import_openvino().convert_model(traced, example_input=probe, input=probe.shape)
    return model, probe.numpy(), expected


def _compile(model: Any, probe: np.ndarray, expected: np.ndarray, limit: float) -> Any:
    with _converting():
        compiled = import_openvino().Core().compile_model(model, "CPU", _SETTINGS)
        difference = np.linalg.norm(compiled(probe)[0][:1] - expected)
    if not difference <= limit * np.linalg.norm(expected):
        raise ConversionError("its output differs from torch's")
    return compiled


def _keep(compiled: Future[Any], path: Path) -> None:
    exported = io.BytesIO()
    compiled.result().export_model(exported)
    with replacing(path) as partial:
        partial.write_bytes(exported.getbuffer())
