"""The Places365 networks, on files with random weights in the official formats."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from caffe_files import write_caffemodel
from conftest import REPOSITORY
from PIL import Image
from samples import labelled, read_json
from test_backbones import backbone, features
from torchvision import models, transforms

from fednet import FEDNet, FEDNetError
from fednet.encoders.deep import places365_family
from fednet.encoders.deep.caffemodel import read_caffemodel
from fednet.encoders.deep.runtime_openvino import OpenVinoRuntime

ORACLE = Path(os.environ.get("FEDNET_OPENCV4_PYTHON", REPOSITORY / ".venv-opencv4/bin/python"))
# The feature layer, the crop, and whether to write the old layer format.
CAFFE = {
    "alexnet": ("relu7", 227, True),
    "vgg16": ("relu7", 224, False),
    "googlenet": ("pool5/7x7_s1", 224, False),
}


def prototxt(data, name):
    return data / "caffe" / "places365" / f"deploy_{name}_places365.prototxt"


@pytest.fixture(autouse=True)
def _own_server(server, monkeypatch):
    monkeypatch.setenv("FEDNET_PLACES365_URL", server.url)


@pytest.fixture(scope="module")
def caffemodels(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("caffemodels")
    for name, (*_, old) in CAFFE.items():
        write_caffemodel(prototxt(data, name), folder / f"{name}_places365.caffemodel", old=old)
    return folder


@pytest.fixture(scope="module")
def scenes(data):
    return sorted((data / "sun8").glob("*/*.jpg"))[::800]


@pytest.mark.skipif(not ORACLE.exists(), reason="needs OpenCV 4, which `make test` installs")
@pytest.mark.parametrize("name", list(CAFFE))
def test_features_match_opencvs_caffe_importer(data, caffemodels, scenes, tmp_path, name):
    layer, crop, _ = CAFFE[name]
    files = prototxt(data, name), caffemodels / f"{name}_places365.caffemodel"
    script = Path(__file__).with_name("caffe_oracle.py")
    subprocess.run(
        [ORACLE, "-I", script, *files, layer, str(crop), tmp_path / "o.npy", *scenes], check=True
    )
    expected, encoder = np.load(tmp_path / "o.npy"), backbone(f"{name}_places365", str(caffemodels))
    errors = np.linalg.norm(features(encoder, scenes) - expected, axis=1)
    assert (errors < 1e-4 * np.linalg.norm(expected, axis=1)).all()
    assert list(map(type, encoder._runtimes.values())) == [OpenVinoRuntime]


@pytest.mark.parametrize(
    ("file", "first", "last"),
    [
        ("lenet_new/lenet_iter_10000", (20, 1, 5, 5), (10, 500)),
        ("lenet_v1/lenet_iter_10000", (20, 1, 5, 5), (1, 1, 10, 500)),
        ("cifar10_v1/cifar10_full_iter_70000", (32, 3, 5, 5), (1, 1, 10, 1024)),
    ],
)
def test_real_caffemodels_read(data, file, first, last):
    path = data / "caffe" / f"{file}.caffemodel"
    weights = [blobs[0] for blobs in read_caffemodel(path).values()]
    assert (weights[0].shape, weights[-1].shape) == (first, last)
    assert all(weight.astype("<f4").tobytes() in path.read_bytes() for weight in weights)


def test_wrong_or_cut_caffemodels_are_refused(data, tmp_path):
    lenet = (data / "caffe/lenet_new/lenet_iter_10000.caffemodel").read_bytes()
    for content, cause in ((lenet, "do not fit"), (lenet[:9999], "not a whole")):
        (tmp_path / "googlenet_places365.caffemodel").write_bytes(content)
        with pytest.raises(FEDNetError, match=cause):
            backbone("googlenet_places365", str(tmp_path))


def test_the_paper_ensemble_downloads_and_runs(
    cli, data, caffemodels, server, tmp_path, monkeypatch
):
    for name in ("desert", "bedroom"):
        (tmp_path / name).mkdir()
        for path in sorted((data / "sun8" / name).iterdir())[:3]:
            (tmp_path / name / path.name).symlink_to(path)
    server.files = {path.name: path for path in caffemodels.glob("*.caffemodel")}
    options = "dataset=folder", f"dataset.root={tmp_path}", "device=cpu"
    assert "eager" not in cli("train", *options, "ensemble=paper", "head.width=64").err
    cli("evaluate", *options, "output=results")
    metrics = read_json("results/metrics.json")
    assert (len(metrics["members"]), metrics["fusion"], len(server.requests)) == (5, "add", 3)
    assert metrics["members"]["resnet50.tv_in1k"]["accuracy"] == 1
    monkeypatch.setattr(places365_family, "read_caffemodel", None)  # converted once
    assert backbone("googlenet_places365").network()(torch.zeros(1, 224, 224, 3)).shape == (1, 1024)


def test_a_caffe_network_exports(cli, caffemodels, photos):
    choices = "ensemble=googlenet_places365", f"weights_dir={caffemodels}", "head=false"
    cli("train", "dataset=folder", f"dataset.root={photos}", *choices, "output=model")
    cli("export", "model", "model.onnx")
    pictures = np.stack(labelled(1, first=70)[0])
    (found,) = onnxruntime.InferenceSession("model.onnx").run(
        ["probabilities"], {"image": pictures}
    )
    np.testing.assert_allclose(found, FEDNet.load("model").predict_proba(pictures), atol=0.02)


def test_missing_weights_stop_the_run_first_and_are_all_listed(cli, server, tmp_path):
    said = cli("train", "ensemble=paper", f"weights_dir={tmp_path}", code=2).err
    for name in CAFFE:
        assert f"{server.url}/{name}_places365.caffemodel" in said
        assert str(tmp_path / f"{name}_places365.caffemodel") in said
    assert not (Path(os.environ["FEDNET_DATA"]) / "demo").exists()


def old_checkpoint(architecture, path):
    """A torchvision network, saved with torch 0.2's file format and DataParallel keys."""
    model, state = models.get_model(architecture, num_classes=365).eval(), {}
    for key, tensor in model.state_dict().items():
        key = re.sub(r"(denselayer\d+\.(?:norm|conv))(\d)", r"\1.\2", key)
        key = (
            key.replace("features.", "features.module.")
            if architecture == "alexnet"
            else f"module.{key}"
        )
        if not key.endswith("num_batches_tracked"):
            state[key] = tensor
    checkpoint = {"epoch": 90, "arch": architecture, "state_dict": state, "best_prec1": 54.7}
    torch.save(checkpoint, path, _use_new_zipfile_serialization=False)
    return model


@pytest.mark.parametrize("architecture", ["alexnet", "resnet18", "resnet50", "densenet161"])
def test_pytorch_checkpoints_load_strictly(architecture, scenes, tmp_path, monkeypatch):
    name = f"{architecture}_places365" + "_torch" * (architecture == "alexnet")
    release = places365_family.RELEASES[name]
    model = old_checkpoint(architecture, tmp_path / release.filename)
    if release.sha256:
        with pytest.raises(FEDNetError, match=r"bytes, not|sha256"):
            backbone(name, str(tmp_path))
    monkeypatch.setitem(places365_family.RELEASES, name, release._replace(size=None, sha256=None))
    steps = [transforms.Resize((256, 256)), transforms.CenterCrop(224), transforms.ToTensor()]
    normalise = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    picture, encoder = Image.open(scenes[0]).convert("RGB"), backbone(name, str(tmp_path))
    with torch.no_grad():
        penultimate = encoder.network()(torch.tensor(encoder.prepare(picture))[None])
        expected = model(normalise(transforms.Compose(steps)(picture))[None])
        torch.testing.assert_close(
            model.get_submodule(release.class_layer)(penultimate), expected, atol=1e-3, rtol=1e-3
        )


class RunsCode:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_a_checkpoint_cannot_run_code(tmp_path):
    torch.save({"state_dict": RunsCode()}, tmp_path / "alexnet_places365.pth.tar")
    with pytest.raises(FEDNetError, match="plain tensors"):
        backbone("alexnet_places365_torch", str(tmp_path))
    assert not Path("ran").exists()
