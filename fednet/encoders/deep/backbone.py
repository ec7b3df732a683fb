"""A pretrained network as an encoder. It loads only when an image is missing from the cache."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from annotated_types import Interval
from PIL import Image

from fednet.base.arrays import Tensor, namespace, unit
from fednet.base.errors import FEDNetError
from fednet.base.hashing import file_digest, fingerprint
from fednet.base.memo import noted
from fednet.base.progress import log
from fednet.encoders.base import FEATURE_VERSION, Encoder
from fednet.encoders.deep.card import Card
from fednet.encoders.deep.family import Family, family_of, get_family
from fednet.encoders.deep.runtime_openvino import ConversionError, OpenVinoRuntime
from fednet.encoders.deep.weights import Weights

if TYPE_CHECKING:
    from fednet.encoders.deep.network import Network

Runtime = Callable[[Sequence[np.ndarray]], np.ndarray]


@dataclass(kw_only=True, eq=False)
class Backbone(Encoder):
    kind = "backbone"
    name: str
    size: Annotated[int, Interval(ge=16, le=2048)] | None = None
    flip: bool = False
    patch_tokens: bool = True
    precision: Literal["auto", "fp32", "int8"] = "auto"  # on a CPU; see precision.py

    def __post_init__(self) -> None:
        super().__post_init__()
        self.card: Card
        self.weights_dir: str | None = None
        # The whole network's weights, if it was fine-tuned or saved inside a model.
        self.own_weights: Path | None = None
        self._runtimes: dict[str, Runtime] = {}
        self._measured: Network | None = None  # spares the first runtime from building another

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_runtimes": {}, "_measured": None}

    @property
    def family(self) -> Family:
        return get_family(family_of(self.name), self.name)

    @property
    def label(self) -> str:
        return self.name + (f"@{self.size}" if self.size else "")

    @property
    def cost(self) -> float:
        return self.card.gmacs * (1 + self.flip)

    @property
    def decode_side(self) -> int:
        preprocessing = self.card.preprocessing
        # Caffe's resize does not smooth, so reducing first would change what the network sees.
        least = 1024 if preprocessing.interpolation == "opencv" else super().decode_side
        return max(least, preprocessing.resize)

    def adopt(self, weights: Weights) -> None:
        """Take these pretrained weights. Only the first time is the network built, to measure."""
        preprocessing, config = self.family.describe(
            self.name, self.size, weights, self.weights_dir
        )
        digest = file_digest(weights.path)
        self.card = Card(family_of(self.name), weights.origin, digest, preprocessing, config)
        gmacs, pooled_width = noted(self.cache_key("cpu"), self._measure)
        self.card = replace(self.card, gmacs=gmacs, pooled_width=pooled_width)

    def _measure(self) -> tuple[float, int]:
        self._measured = self.network()
        try:
            return self._measured.measure()
        except (RuntimeError, AssertionError) as error:
            raise FEDNetError(f"{self.label} cannot take that input size: {error}") from error

    def pretrained_weights(self) -> Path:
        """The very file that the card names."""
        family = get_family(self.card.family, self.name)
        name = self.card.config.get("model", self.name)
        path = family.locate(name, self.weights_dir, self.card.origin.get("revision")).path
        if file_digest(path) != self.card.sha256:
            raise FEDNetError(
                f"{path} is not the file that {self.label} was trained with: that one has the "
                f"SHA-256 {self.card.sha256} and came from {self.card.origin}."
            )
        return path

    def network(self) -> "Network":
        from safetensors.torch import load_file

        from fednet.encoders.deep.network import Network, loading

        pretrained = None if self.own_weights else self.pretrained_weights()
        trunk = get_family(self.card.family, self.name).build(self.name, self.card, pretrained)
        if self.own_weights:
            with loading(self.own_weights):
                trunk.load_state_dict(load_file(self.own_weights))
        return Network(trunk, self.card.preprocessing, flip=self.flip)

    def use_tuned(self, weights: Path) -> None:
        self.own_weights = weights
        self.card = replace(self.card, tuned_sha256=file_digest(weights))
        self.release()

    @property
    def exact(self) -> "Backbone":
        """A backbone's `arrays` are its int8 ranges."""
        if not self.arrays:
            return self
        twin = copy(self)
        twin.arrays, twin._runtimes = {}, self._runtimes
        return twin

    def prepare(self, picture: Image.Image) -> np.ndarray:
        return self.card.preprocessing.pixels(picture)

    def load(self, device: str) -> None:
        self._loaded(device)

    def encode(self, prepared: Sequence[np.ndarray], device: str) -> np.ndarray:
        key = self._loaded(device)
        try:
            features = self._runtimes[key](prepared)
        except ConversionError as error:  # compiling ends only after `load` has returned
            self._runtimes[key] = self._runtime(device, error)
            features = self._runtimes[key](prepared)
        if not np.isfinite(features).all():
            raise FEDNetError(f"{self.label} gave values that are not finite. Check its weights.")
        return features

    def pooled(self, features: Tensor) -> Tensor:
        return unit(features[:, : self.card.pooled_width])

    def view(self, features: Tensor) -> Tensor:
        patches = features[:, self.card.pooled_width :]
        if self.patch_tokens and patches.shape[1]:
            return namespace(features).concatenate([self.pooled(features), unit(patches)], 1)
        return self.pooled(features)

    def release(self) -> None:
        self._runtimes.clear()
        self._measured = None

    def cache_key(self, device: str) -> str:
        card = self.card
        precision = "mixed-fp16" if device.startswith("cuda") else "fp32"
        if self.arrays and device == "cpu":
            precision = f"int8 {fingerprint(self.arrays)}"
        weights = card.family, card.config, card.sha256, card.tuned_sha256
        return fingerprint(
            FEATURE_VERSION, weights, asdict(card.preprocessing), self.flip, precision
        )

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"card": asdict(self.card), "weights_dir": self.weights_dir}

    def _loaded(self, device: str) -> str:
        """The key of this device's runtime, which is started if there is none."""
        if (key := device + self.cache_key(device)) not in self._runtimes:
            self._runtimes[key] = self._runtime(device)
        return key

    def _runtime(self, device: str, failure: ConversionError | None = None) -> Runtime:
        int8 = bool(self.arrays) and device == "cpu"

        def network() -> "Network":
            from fednet.encoders.deep.int8 import quantise

            built, self._measured = self._measured or self.network(), None
            return quantise(built, self.arrays) if int8 else built

        if device == "cpu" and not failure:
            try:
                return OpenVinoRuntime(self.cache_key(device), network, int8=int8)
            except ConversionError as error:
                failure = error
        if failure:
            log.warning(f"{self.label} runs in eager torch, which is slower ({failure}).")
        from fednet.encoders.deep.runtime_torch import TorchRuntime

        return TorchRuntime(network(), device)
