import numpy as np
import pytest
import torch
from samples import labelled
from test_backbones import backbone
from test_classifiers import UNSEEN, X, Y

from fednet import FEDNet
from fednet.base.arrays import unit
from fednet.base.devices import resolve_device
from fednet.classifiers.base import Problem
from fednet.classifiers.registry import CLASSIFIERS, make_classifier
from fednet.encoders.deep.runtime_torch import TorchRuntime

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
NETWORK = "densenet121.ra_in1k"


@pytest.fixture(scope="module")
def encoder():
    return backbone(NETWORK)


@pytest.fixture(scope="module")
def pixels(encoder):
    return [encoder.prepare(picture) for picture in labelled(24)[0]]


def test_mixed_precision_matches_fp32_in_any_batch(encoder, pixels):
    assert resolve_device("auto") == "cuda"
    together = encoder.encode(pixels, "cuda")
    expected = TorchRuntime(encoder.network(), "cpu")(pixels[:8])
    assert (unit(together[:8]) * unit(expected)).sum(1).min() > 0.999
    assert (encoder.encode(pixels[5:6], "cuda")[0] == together[5]).all()


def test_the_batch_halves_when_the_gpu_is_full(encoder, pixels):
    runtime = TorchRuntime(encoder.network(), "cuda")
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 150e6
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        features = runtime(pixels)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert runtime.batch_size < 64
    assert (unit(features) * unit(encoder.encode(pixels, "cuda"))).sum(1).min() > 0.999


@pytest.mark.parametrize("name", list(CLASSIFIERS))
def test_classifiers_agree_with_the_cpu(name):
    classifier = make_classifier(name)
    states = {
        d: classifier.fit(Problem(X, Y, 0, d), classifier.candidates()[0]) for d in ("cpu", "cuda")
    }
    on_cpu, on_gpu = (
        classifier.score_rows(state, UNSEEN, d).argmax(1) for d, state in states.items()
    )
    assert (on_cpu == on_gpu).mean() > 0.97


def test_a_model_tuned_on_the_gpu_predicts_on_the_cpu(tmp_path):
    model = FEDNet(f"{NETWORK}@64", finetune={"epochs": 2}, device="cuda").fit(*labelled(10))
    model.save(tmp_path)
    images, labels = labelled(3, first=50)
    assert model.score(images, labels) == 1
    on_cpu = FEDNet.load(tmp_path, device="cpu").predict_proba(images)
    np.testing.assert_allclose(on_cpu, model.predict_proba(images), atol=0.02)
