import numpy as np
import pytest
import standin as standins
import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from samples import labelled, stripes
from torch import nn
from torchvision import transforms

from fednet import FEDNet, FEDNetError
from fednet.base.arrays import unit
from fednet.data.samples import identify
from fednet.encoders.deep import runtime_openvino
from fednet.encoders.deep.backbone import Backbone
from fednet.encoders.deep.runtime_torch import TorchRuntime
from fednet.encoders.deep.winograd import use_winograd
from fednet.encoders.extract import extract
from fednet.encoders.registry import make_encoders, obtain_weights

SIGLIP = "google/siglip-base-patch16-224"
PICTURES = [stripes(kind, 0, (90, 70)) for kind in range(3)]


def backbone(spec, folder=None):
    (encoder,) = make_encoders([spec], {})
    obtain_weights([encoder], folder)
    return encoder


def features(encoder, pictures=PICTURES):
    return extract([encoder], identify(pictures), "cpu").matrices[0]


@pytest.mark.parametrize(
    ("name", "size", "options"),
    [("resnet18.a1_in1k", 112, {}), ("vit_small_patch14_dinov2.lvd142m", 56, {"img_size": 56})],
)
def test_timm_features_equal_eager_torch(name, size, options):
    model = timm.create_model(name, pretrained=True, num_classes=0, **options).eval()
    normalise = transforms.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    resized = [picture.resize((size, size), Image.Resampling.BICUBIC) for picture in PICTURES]
    with torch.no_grad():
        expected = model(
            torch.stack([normalise(transforms.ToTensor()(p)) for p in resized])
        ).numpy()
    encoder = backbone(f"{name}@{size}")
    np.testing.assert_allclose(encoder.pooled(features(encoder)), unit(expected), atol=1e-4)
    assert list(map(type, encoder._runtimes.values())) == [runtime_openvino.OpenVinoRuntime]


def test_siglip_equals_transformers_and_knows_class_names(data):
    import transformers

    from fednet.encoders.deep.text import encode_texts

    paths = [sorted((data / "sun8" / name).iterdir())[0] for name in ("bedroom", "desert")]
    pictures, texts = [Image.open(path).convert("RGB") for path in paths], ["a bedroom", "a desert"]
    inputs = transformers.AutoProcessor.from_pretrained(SIGLIP)(
        images=pictures, text=texts, padding="max_length", return_tensors="pt"
    )
    with torch.no_grad():
        expected = transformers.SiglipModel.from_pretrained(SIGLIP)(**inputs)
    encoder = backbone(SIGLIP)
    assert (encoder.pooled(features(encoder, paths)) * expected.image_embeds.numpy()).sum(
        1
    ).min() > 0.999
    np.testing.assert_allclose(encode_texts(encoder, texts), expected.text_embeds, atol=1e-4)

    model = FEDNet(SIGLIP, fusion="stack", head=False, device="cpu").fit(
        paths, ["Bedroom", "desert"]
    )
    votes = model.model_.predict(identify(paths), "cpu", early_exit=False, keep_votes=True).votes
    assert votes["class names"].argmax(1).tolist() == [0, 1]


@pytest.mark.parametrize(("batch", "side"), [(1, 14), (2, 17), (3, 16)])
def test_winograd_equals_direct_convolution(batch, side):
    torch.manual_seed(side)
    network, images = (
        nn.Sequential(nn.Conv2d(64, 72, 3, padding=1)),
        torch.randn(batch, 64, side, side),
    )
    expected = network(images)
    assert use_winograd(network, images)
    torch.testing.assert_close(network(images), expected, atol=1e-4, rtol=0)


def test_warm_caches_load_no_network(standin, empty_cache, monkeypatch):
    first = features(backbone(standin))
    monkeypatch.setattr(Backbone, "network", None)
    assert (features(backbone(standin)) == first).all()
    assert features(backbone(standin), [stripes(0, 99)]).shape == (1, 64)  # the compiled model


def test_a_damaged_compiled_model_is_rebuilt(standin, empty_cache):
    encoder = backbone(standin)
    pixels = [encoder.prepare(PICTURES[0])]
    expected = encoder.encode(pixels, "cpu")
    (blob,) = (empty_cache / "compiled").iterdir()
    blob.write_bytes(b"damaged")
    assert (backbone(standin).encode(pixels, "cpu") == expected).all()


def test_a_backbone_works_again_after_its_compiled_model_could_not_be_kept(standin, empty_cache):
    encoder = backbone(standin)
    pixels = [encoder.prepare(PICTURES[0])]
    (empty_cache / "compiled").touch()
    with pytest.raises(OSError, match="compiled"):
        encoder.encode(pixels, "cpu")
    (empty_cache / "compiled").unlink()
    assert (encoder.encode(pixels, "cpu") == backbone(standin).encode(pixels, "cpu")).all()


def test_the_key_tells_weights_preprocessing_and_precision_apart(standin, tmp_path):
    other = standins.register(tmp_path / "other.safetensors", "other", seed=1)
    specs = [standin, other, f"{standin}@48", {"name": standin, "flip": True}]
    keys = [backbone(spec).cache_key(device) for spec in specs for device in ("cpu", "cuda")]
    assert len(set(keys)) == 8


def test_flip_makes_mirror_images_equal(standin):
    mirrored = PICTURES[2].transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    rows = features(backbone({"name": standin, "flip": True}), [PICTURES[2], mirrored])
    np.testing.assert_allclose(*rows, atol=1e-3)


@pytest.mark.parametrize("step", ["converting", "checking"])
def test_a_network_that_will_not_convert_runs_eagerly(
    step, standin, empty_cache, monkeypatch, caplog
):
    encoder = backbone(standin)
    with torch.no_grad():
        expected = encoder.network()(torch.tensor(np.stack([encoder.prepare(p) for p in PICTURES])))
    if step == "converting":
        monkeypatch.setattr(runtime_openvino.import_openvino(), "convert_model", None)
    else:
        monkeypatch.setattr(runtime_openvino, "MAX_RELATIVE_ERROR", -1)
    np.testing.assert_allclose(features(encoder), expected, atol=1e-5)
    assert "eager torch" in caplog.text and not list(empty_cache.glob("compiled/*"))


def test_the_batch_halves_when_memory_runs_out(standin):
    encoder = backbone(standin)
    pixels = [encoder.prepare(picture) for picture in labelled(3)[0]]
    runtime = TorchRuntime(encoder.network(), "cpu")
    expected = runtime(pixels)

    def refuse_large(_, inputs):
        if len(inputs[0]) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory")

    runtime.network.register_forward_pre_hook(refuse_large)
    np.testing.assert_allclose(runtime(pixels), expected, atol=1e-5)
    assert runtime.batch_size == 2


def test_weights_that_do_not_fit_are_an_error(tmp_path):
    state = load_file(backbone("resnet18.a1_in1k@32").pretrained_weights())
    del state["layer1.0.conv1.weight"]
    (tmp_path / "resnet18.a1_in1k").mkdir()
    save_file(state, tmp_path / "resnet18.a1_in1k" / "model.safetensors")
    with pytest.raises(FEDNetError, match=r"do not fit.*layer1\.0\.conv1"):
        backbone("resnet18.a1_in1k@32", str(tmp_path))


def test_no_dependency_sends_telemetry(python, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    monkeypatch.delenv("CI", raising=False)  # which would silence OpenVINO by itself
    script = """
import os, sys
from fednet.encoders.deep.runtime_openvino import import_openvino
import_openvino()
from huggingface_hub import constants
print([n for n, m in sys.modules.items() if m and n.startswith("openvino_telemetry")])
print(constants.HF_HUB_DISABLE_TELEMETRY, os.environ["ORT_DISABLE_TELEMETRY"])
"""
    assert python("-c", script).stdout.split() == ["[]", "True", "1"]
