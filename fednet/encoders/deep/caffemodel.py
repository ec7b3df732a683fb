"""Reading .caffemodel files, in the current and the old (V1) layer format."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.message import DecodeError

from fednet.base.errors import FEDNetError

# The fields of caffe.proto that hold names and weights: name → number and type; [] repeats.
_SCHEMA = {
    "Shape": {"dim": (1, "int64[]")},
    "Blob": {
        "num": (1, "int32"),
        "channels": (2, "int32"),
        "height": (3, "int32"),
        "width": (4, "int32"),
        "data": (5, "float[]"),
        "shape": (7, "Shape"),
        "double_data": (8, "double[]"),
    },
    "Layer": {"name": (1, "string"), "blobs": (7, "Blob[]")},
    "V1Layer": {"name": (4, "string"), "blobs": (6, "Blob[]")},
    "Net": {"layers": (2, "V1Layer[]"), "layer": (100, "Layer[]")},
}


@cache
def _net_message() -> Any:
    kinds: Any = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="fednet_caffe.proto", package="caffe")
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for name, (number, declared) in fields.items():
            kind = declared.removesuffix("[]")
            label = kinds.LABEL_OPTIONAL if kind == declared else kinds.LABEL_REPEATED
            field = message.field.add(name=name, number=number, label=label)
            if kind in _SCHEMA:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".caffe.{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([file])["caffe.Net"]


def _array(blob: Any) -> np.ndarray:
    legacy = blob.num, blob.channels, blob.height, blob.width
    shape = tuple(blob.shape.dim) if blob.HasField("shape") else legacy
    return np.array(blob.data or blob.double_data, np.float32).reshape(shape)


def read_caffemodel(path: Path) -> dict[str, list[np.ndarray]]:
    """Layer name → its blobs, for each layer that has any."""
    try:
        net = _net_message().FromString(path.read_bytes())
        layers = [layer for layer in (*net.layer, *net.layers) if layer.blobs]
        return {layer.name: [_array(blob) for blob in layer.blobs] for layer in layers}
    except (DecodeError, ValueError) as error:
        raise FEDNetError(f"{path} is not a whole .caffemodel. Delete or replace it.") from error


def caffe_state(layers: dict[str, list[np.ndarray]], model: torch.nn.Module) -> dict[str, Any]:
    """A state dict for `model`, whose modules have Caffe's names. Other layers are ignored."""
    state = {}
    for key, expected in model.state_dict().items():
        *_, layer, role = key.split(".")
        blobs = dict(zip(("weight", "bias"), layers.get(layer, [])))
        if role in blobs:  # what is missing or misshapen fails the strict load
            array = blobs[role]
            while array.ndim > expected.ndim and array.shape[0] == 1:  # the old format pads to 4-d
                array = array[0]
            state[key] = torch.from_numpy(array)
    return state
