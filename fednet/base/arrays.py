"""Array maths that runs unchanged on NumPy and torch.

Fitted parts are plain arrays and are applied through these functions, so that one piece of code
serves the CPU (with no torch import), the GPU and ONNX export.
"""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import safetensors.numpy

from fednet.base.atomic import write_bytes

Tensor: TypeAlias = Any  # numpy.ndarray or torch.Tensor
Arrays: TypeAlias = dict[str, Any]


def namespace(x: Tensor) -> Any:
    return np if isinstance(x, np.ndarray) else sys.modules["torch"]


def unit(rows: Tensor) -> Tensor:
    """Rows scaled to length one; a zero row stays zero."""
    return rows / namespace(rows).sqrt((rows * rows).sum(-1)[..., None]).clip(min=1e-12)


def linear(rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if isinstance(rows, np.ndarray):
        return rows @ weight.T + bias
    return bias.addmm(rows, weight.T)


def relu(values: Tensor) -> Tensor:
    # The gradient of torch's `clip` takes a tenth of a head's training time.
    return values.clip(min=0) if isinstance(values, np.ndarray) else values.relu()


def log_softmax(scores: Tensor) -> Tensor:
    xp = namespace(scores)
    shifted = scores - xp.amax(scores, -1)[..., None]
    return shifted - xp.log(xp.exp(shifted).sum(-1))[..., None]


def squared_distances(rows: Tensor, others: Tensor) -> Tensor:
    distances = (-2 * rows) @ others.T
    distances += (rows * rows).sum(-1)[:, None]
    distances += (others * others).sum(-1)
    return distances


def prefixed(prefix: str, arrays: Mapping[str, Any]) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Mapping[str, Any]) -> Arrays:
    """The inverse of `prefixed`."""
    start = f"{prefix}/"
    return {name[len(start) :]: a for name, a in arrays.items() if name.startswith(start)}


def save_arrays(path: Path, arrays: Arrays) -> None:
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    write_bytes(path, safetensors.numpy.save(contiguous))


def load_arrays(path: Path) -> Arrays:
    return safetensors.numpy.load_file(path)


def map_arrays(path: Path) -> Arrays:
    """As `load_arrays`, but read-only views of the file. The library itself only gives copies."""
    content = np.asarray(np.memmap(path, mode="r"))
    start = 8 + int(content[:8].view("<u8")[0])
    return {
        name: content[start:][slice(*entry["data_offsets"])]
        .view(f"<{entry['dtype'][0].lower()}{int(entry['dtype'][1:]) // 8}")
        .reshape(entry["shape"])
        for name, entry in json.loads(content[8:start].tobytes()).items()
    }
