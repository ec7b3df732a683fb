"""int8 is used only where it is faster and faithful, and never decides a close call."""

import numpy as np
import pytest
import torch
from samples import labelled
from torch import nn

from fednet import FEDNet
from fednet.base.arrays import unit
from fednet.data.samples import identify
from fednet.encoders.deep import precision
from fednet.encoders.deep.int8 import Int8Layer
from fednet.encoders.deep.winograd import WinogradConv
from fednet.encoders.extract import extract
from fednet.encoders.registry import make_encoders, obtain_weights
from fednet.ensemble import model as ensemble_model

SMALL = "resnet18.a1_in1k@128"


def backbone(name, **options):
    encoders = make_encoders([name], options)
    obtain_weights(encoders, None)
    return encoders[0]


@pytest.fixture
def scenes(data):
    return identify(sorted(data.glob("sun8/*/*"))[::150])


@pytest.mark.parametrize(
    ("layer", "inputs"),
    [
        (nn.Conv2d(16, 8, 3, 2, 1), lambda: torch.rand(2, 16, 9, 9)),
        (nn.Conv2d(16, 8, 1, bias=False), lambda: torch.randn(2, 16, 9, 9) + 5),
        (nn.Linear(16, 8), lambda: torch.randn(2, 30, 16) * torch.logspace(-1, 1, 16)),
    ],
)
@torch.no_grad()
def test_a_layer_in_integers_is_close_to_the_layer(layer, inputs):
    torch.manual_seed(0)
    layer.reset_parameters()
    batch = inputs()
    rows = (batch.movedim(1, -1) if batch.ndim == 4 else batch).flatten(0, -2)
    rounded = Int8Layer(layer, *rows.aminmax(dim=0), rows.mean(0))(batch)
    assert 0 < (rounded - layer(batch)).norm() / layer(batch).norm() < 0.03


@pytest.mark.parametrize("name", [SMALL, "vit_small_patch14_dinov2.lvd142m@126"])
def test_int8_features_are_close_to_fp32(name, scenes, caplog):
    encoder = backbone(name, precision="int8")
    precision.choose_precision(encoder, scenes, "cpu")
    rounded, exact = extract([encoder, encoder.exact], scenes, "cpu").matrices
    assert 0.99 < (unit(rounded) * unit(exact)).sum(1).mean() < 0.99999
    assert "eager" not in caplog.text


@pytest.mark.parametrize(
    ("limits", "device", "used"),
    [
        ({}, "cpu", True),
        ({}, "cuda", False),
        ({"MIN_IMAGES": 500}, "cpu", False),
        ({"MIN_WORK": 1000}, "cpu", False),
        ({"MIN_SPEED_UP": 50}, "cpu", False),
        ({"MIN_COSINE": 0.99999}, "cpu", False),
    ],
)
def test_auto_takes_int8_only_if_every_check_passes(limits, device, used, scenes, monkeypatch):
    for name, value in ({"MIN_IMAGES": 1, "MIN_WORK": 0, "MIN_SPEED_UP": 0} | limits).items():
        monkeypatch.setattr(precision, name, value)
    encoder = backbone(SMALL)
    precision.choose_precision(encoder, scenes, device)
    assert (encoder.exact is not encoder) == used


def test_close_calls_are_answered_in_fp32_and_a_moved_model_answers_alike(monkeypatch, tmp_path):
    fitted = FEDNet({"name": SMALL, "precision": "int8"}, head=False, device="cpu")
    fitted.fit(*labelled(5, noise=500)).save("model")
    images = labelled(8, first=50, noise=900)[0]
    answers = fitted.predict_proba(images)

    monkeypatch.setenv("FEDNET_CACHE", str(tmp_path))
    moved = FEDNet.load("model", device="cpu")
    np.testing.assert_allclose(moved.predict_proba(images), answers, atol=1e-5)
    monkeypatch.setattr(ensemble_model, "CLOSE_CALL", 0)
    rounded = moved.predict_proba(images)
    moved.model_.members[0].encoder.arrays = {}
    second, first = np.sort(rounded)[:, -2:].T
    close = (first < 2 * second)[:, None]
    assert 0 < close.mean() < 1
    np.testing.assert_allclose(
        answers, np.where(close, moved.predict_proba(images), rounded), atol=1e-5
    )


@pytest.mark.filterwarnings("ignore")  # the tracer's
def test_compiling_leaves_no_weights_in_the_tracer():
    layer = nn.Conv2d(64, 64, 3, padding=1).requires_grad_(False)
    rounded = Int8Layer(layer, torch.zeros(64), torch.ones(64), torch.full((64,), 0.5))
    for module in (rounded, WinogradConv(layer, 1, 16)):
        graph = torch.jit.trace(module, torch.rand(1, 64, 16, 16)).inlined_graph
        constants = [node.output().toIValue() for node in graph.findAllNodes("prim::Constant")]
        assert max(c.numel() for c in constants if torch.is_tensor(c)) < layer.weight.numel()
