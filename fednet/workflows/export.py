"""A saved model as one ONNX file, checked under ONNX Runtime before it is written."""

import json
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from PIL import Image

import fednet
from fednet.base.atomic import write_bytes
from fednet.base.errors import FEDNetError
from fednet.base.progress import log
from fednet.ensemble.model import Model
from fednet.ensemble.onnx_graph import OPSET, WholeModel
from fednet.ensemble.saving import load_model

MAX_BYTES = 2**31 - 2**24  # a protobuf message's limit, less room for the graph
TOLERANCE = 0.02  # on probabilities
INPUT = (
    "uint8, N×H×W×3: upright RGB pictures of any one size, with values 0-255. "
    "The model resizes and normalises them itself."
)


def export(folder: Path, file: Path) -> None:
    model = load_model(folder)
    whole = WholeModel(model)
    parts = ", ".join([*whole.stage.voters, f"the fusion {model.fusion.name}"])
    arrays = [array for voter in model.voters for array in voter.state.values()]
    if sum(array.nbytes for array in [*whole.parameters(), *arrays]) > MAX_BYTES:
        raise FEDNetError(f"Cannot export {parts}: one ONNX file holds at most 2 GB.")
    log.info("Tracing the ensemble, which takes a minute or two")
    probes = _probes()
    try:
        graph = _trace(whole, probes)
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise FEDNetError(f"Cannot export one of {parts}: {cause}") from error
    _document(graph, [str(label) for label in model.classes])
    content = graph.SerializeToString()
    del graph
    gap = abs(_run(content, probes) - _expected(model, whole, probes)).max()
    if not gap <= TOLERANCE:
        raise FEDNetError(f"Cannot export {parts}: ONNX Runtime's answers differ by {gap:.3f}.")
    write_bytes(file, content)
    log.info(f"Wrote {file} ({len(content) / 1e6:,.0f} MB)")


def _probes() -> np.ndarray:
    blots = np.random.default_rng(0).integers(0, 256, (2, 15, 20, 3), np.uint8)
    return np.stack([np.asarray(Image.fromarray(blot).resize((300, 250))) for blot in blots])


def _trace(whole: WholeModel, example: np.ndarray) -> Any:
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            whole,
            (torch.tensor(example),),
            input_names=["image"],
            output_names=["probabilities"],
            dynamic_shapes=({0: "N", 1: "H", 2: "W"},),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    return program.model_proto


def _document(model: Any, classes: list[str]) -> None:
    """Add the class names, as metadata and as a `label` output, and drop the exporter's notes."""
    from onnx import TensorProto, helper

    graph = model.graph
    # The notes are stack traces, with the paths of this machine.
    for part in [graph, *graph.node, *graph.input, *graph.output, *graph.value_info]:
        part.ClearField("metadata_props")
    names: Any = [name.encode(errors="replace") for name in classes]
    graph.initializer.append(helper.make_tensor("classes", TensorProto.STRING, [len(names)], names))
    graph.node.append(helper.make_node("ArgMax", ["probabilities"], ["best"], axis=1, keepdims=0))
    graph.node.append(helper.make_node("Gather", ["classes", "best"], ["label"]))
    graph.output.append(helper.make_tensor_value_info("label", TensorProto.STRING, ["N"]))
    graph.input[0].doc_string = INPUT
    graph.output[0].doc_string = "float32, N × classes, in the order of the metadata's `classes`"
    model.doc_string = f"A FEDNet image classifier. Input `image`: {INPUT}"
    model.producer_name, model.producer_version = "fednet", fednet.__version__
    helper.set_model_props(model, {"classes": json.dumps(classes), "input": INPUT})


def _run(content: bytes, images: np.ndarray) -> np.ndarray:
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    return session.run(["probabilities"], {"image": images})[0]


def _expected(model: Model, whole: WholeModel, images: np.ndarray) -> np.ndarray:
    features = {}
    for at, (member, network) in enumerate(zip(model.members, whole.networks)):
        pixels = np.stack([member.encoder.prepare(Image.fromarray(image)) for image in images])
        features[at] = network(torch.tensor(pixels)).numpy()
    return model.fuse(model.stages[-1], model.vote(features, "cpu", whole.stage.voters))
