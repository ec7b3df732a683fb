"""The official Places365 networks (Zhou et al., 2017), from Caffe and PyTorch files."""

import os
import pickle
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision import models

from fednet.base.errors import FEDNetError, choose
from fednet.base.folders import cache_folder
from fednet.base.hashing import fingerprint
from fednet.data.download import DownloadError, Remote, download
from fednet.encoders.deep import caffe_networks
from fednet.encoders.deep.caffemodel import caffe_state, read_caffemodel
from fednet.encoders.deep.card import Card, Preprocessing
from fednet.encoders.deep.custom import IMAGENET_MEAN, IMAGENET_STD
from fednet.encoders.deep.family import Family
from fednet.encoders.deep.network import Trunk, loading, save_weights
from fednet.encoders.deep.weights import MissingWeightsError, Weights, download_folder, find_local

OFFICIAL_URL = "http://places2.csail.mit.edu/models_places365/"
CAFFE_MEAN_RGB = (116.676, 112.514, 104.051)


class Release(NamedTuple):
    filename: str
    make: Callable[[], nn.Module]
    class_layer: str
    crop: int = 224
    size: int | None = None
    sha256: str | None = None

    @property
    def is_caffe(self) -> bool:
        return self.filename.endswith(".caffemodel")


def _torchvision(name: str, class_layer: str, **known: Any) -> Release:
    filename = f"{name}_places365.pth.tar"
    return Release(filename, lambda: models.get_model(name, num_classes=365), class_layer, **known)


RELEASES = {
    "alexnet_places365": Release(
        "alexnet_places365.caffemodel", caffe_networks.alexnet, "fc8", 227
    ),
    "vgg16_places365": Release("vgg16_places365.caffemodel", caffe_networks.vgg16, "fc8a"),
    "googlenet_places365": Release(
        "googlenet_places365.caffemodel", caffe_networks.googlenet, "loss3/classifier"
    ),
    "alexnet_places365_torch": _torchvision("alexnet", "classifier.6"),
    "resnet18_places365": _torchvision(
        "resnet18",
        "fc",
        size=45_506_139,
        sha256="2f4759217d470da2b803f8f66cd4488a066406b555a5fb95ee9a4663f9f05588",
    ),
    "resnet50_places365": _torchvision(
        "resnet50",
        "fc",
        size=97_270_159,
        sha256="46529c86902bd0cfb0ea562a30b2850c28d2620d96282b3db9c318e1d774f6c5",
    ),
    "densenet161_places365": _torchvision(
        "densenet161",
        "classifier",
        sha256="b311cb0e8bea8ecf34dee58da317c6217894db94721005c54cadcb7f2f2f9598",
    ),
}


def current_key(key: str) -> str:
    """A torch 0.2 DataParallel key, as torchvision spells it today."""
    key = re.sub(r"(^|\.)module\.", r"\1", key)
    return re.sub(r"(denselayer\d+\.(?:norm|conv))\.([12])\.", r"\1\2.", key)


def read_checkpoint(path: Path) -> dict[str, Tensor]:
    """The tensors of a .pth.tar file. Nothing in the file is run."""
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        return {current_key(key): value for key, value in checkpoint["state_dict"].items()}
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, TypeError) as error:
        raise FEDNetError(
            f"{path} is not a checkpoint of plain tensors with a state_dict. Delete or replace it."
        ) from error


class PlacesTrunk(Trunk):
    def stages(self) -> list[list[nn.Parameter]]:
        # torchvision's AlexNet and DenseNet keep every stage inside `features`.
        children = dict(self.model.named_children())
        parts = [*children.pop("features", nn.Sequential()).children(), *children.values()]
        return [found for part in parts if (found := list(part.parameters()))]


class Places365Family(Family):
    def check_name(self, name: str) -> None:
        choose("Places365 network", name, RELEASES)

    def locate(self, name: str, folder: str | None, revision: str | None = None) -> Weights:
        release = RELEASES[name]
        base = os.environ.get("FEDNET_PLACES365_URL", OFFICIAL_URL).rstrip("/")
        checksum = release.sha256 and f"sha256:{release.sha256}"
        remote = Remote(f"{base}/{release.filename}", release.filename, release.size, checksum)
        local = find_local(release.filename, folder)
        try:
            path = download(remote, local.parent if local else download_folder(folder))
        except DownloadError as error:
            raise MissingWeightsError(str(error)) from error
        return Weights(path, {"url": remote.url, "filename": release.filename})

    def describe(
        self, name: str, size: int | None, weights: Weights, folder: str | None
    ) -> tuple[Preprocessing, dict[str, Any]]:
        release = RELEASES[name]
        if size not in (None, release.crop):
            raise FEDNetError(f"{name} takes {release.crop}-pixel input only, not {size}.")
        if release.is_caffe:
            mean = [value / 255 for value in CAFFE_MEAN_RGB]
            return Preprocessing(release.crop, 256, "opencv", mean, [1 / 255] * 3, bgr=True), {}
        return Preprocessing(224, 256, "bilinear", list(IMAGENET_MEAN), list(IMAGENET_STD)), {}

    def build(self, name: str, card: Card, weights: Path | None) -> Trunk:
        release = RELEASES[name]
        model = release.make()
        if weights:
            converted = cache_folder() / "weights" / f"{fingerprint(name, card.sha256)}.safetensors"
            with loading(weights):
                if converted.exists():
                    model.load_state_dict(load_file(converted))
                else:
                    model.load_state_dict(
                        caffe_state(read_caffemodel(weights), model)
                        if release.is_caffe
                        else read_checkpoint(weights)
                    )
                    save_weights(model, converted)
        model.set_submodule(release.class_layer, nn.Identity())
        return PlacesTrunk(model)


FAMILY = Places365Family()
