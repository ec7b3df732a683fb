"""The CPU runtime: OpenVINO, with compiled models cached."""

import io
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import cache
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
MAX_RELATIVE_ERROR, MAX_INT8_ERROR = 1e-3, 0.3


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
    def __init__(self, key: str, load_network: Callable[[], "Network"], *, int8: bool) -> None:
        openvino = import_openvino()
        core = openvino.Core()
        path = cache_folder() / "compiled" / f"{fingerprint(key, *machine())}.blob"
        try:
            # Mapped, not read: the compiled model goes on using the weights where they lie.
            self._blob = openvino.Tensor(np.memmap(path, mode="c"), shared_memory=True)
            compiled = core.import_model(self._blob, "CPU", _SETTINGS)
        except (FileNotFoundError, RuntimeError, ValueError):
            compiled = _compile(openvino, core, load_network(), int8)
            with replacing(path) as partial:
                exported = io.BytesIO()
                compiled.export_model(exported)
                partial.write_bytes(exported.getbuffer())
        self.per_request, self.width = compiled.output().shape
        self.queue = openvino.AsyncInferQueue(compiled)
        self.queue.set_callback(_keep_output)

    def __call__(self, images: Sequence[np.ndarray]) -> np.ndarray:
        # Small requests, one on each core: a core keeps its activations in its own cache.
        features = np.empty((len(images), self.width), np.float32)
        for start in range(0, len(images), self.per_request):
            rows = range(start, start + self.per_request)
            batch = np.stack([images[min(row, len(images) - 1)] for row in rows])
            self.queue.start_async([batch], features[start : rows.stop])
        self.queue.wait_all()
        return features


def _keep_output(request: Any, rows: np.ndarray) -> None:
    rows[:] = request.get_output_tensor().data[: len(rows)]


def _compile(openvino: Any, core: Any, network: "Network", int8: bool) -> Any:
    import torch
    from openvino.frontend.pytorch.ts_decoder import TorchScriptPythonDecoder

    from fednet.encoders.deep.winograd import use_winograd

    probe = network.example(2).random_(256, generator=torch.Generator().manual_seed(0))
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():  # the tracer is talkative
            expected = network(probe[:1]).numpy()
            # Winograd's larger weights are read once for two images.
            probe = probe if not int8 and use_winograd(network, probe) else probe[:1]
            # The tracer's own check takes as long as tracing, and ours follows.
            traced = TorchScriptPythonDecoder(
                network, example_input=probe, trace_kwargs={"check_trace": False}
            )
            model = openvino.convert_model(traced, example_input=probe, input=probe.shape)
        compiled = core.compile_model(model, "CPU", _SETTINGS)
        difference = np.linalg.norm(compiled(probe.numpy())[0][:1] - expected)
    except Exception as error:  # the converter raises many kinds
        raise ConversionError(type(error).__name__) from error
    # Once one value is rounded the other way, all later rounding differs.
    if not difference <= (MAX_INT8_ERROR if int8 else MAX_RELATIVE_ERROR) * np.linalg.norm(
        expected
    ):
        raise ConversionError("its output differs from torch's")
    return compiled
