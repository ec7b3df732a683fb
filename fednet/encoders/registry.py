"""Encoders by name, and from a saved description."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fednet.base.arrays import Arrays
from fednet.base.errors import FEDNetError, choose
from fednet.base.folders import user_path
from fednet.base.options import Spec, configure, option_names, presets
from fednet.data.samples import Sample
from fednet.encoders.base import Encoder
from fednet.encoders.classic.bag_of_words import BagOfWords, SpatialPyramid
from fednet.encoders.classic.fisher import FisherVector
from fednet.encoders.classic.pixels import ColourHistogram, TinyImage
from fednet.encoders.deep.backbone import Backbone
from fednet.encoders.deep.card import Card
from fednet.encoders.deep.precision import choose_precision
from fednet.encoders.deep.weights import MissingWeightsError

CLASSIC: dict[str, type[Encoder]] = {
    encoder.kind: encoder
    for encoder in (TinyImage, ColourHistogram, BagOfWords, SpatialPyramid, FisherVector)
}


def expand_presets(specs: Sequence[Spec]) -> list[Spec]:
    """Each name of an ensemble is replaced by its members."""
    known = presets("ensemble")
    return [
        member
        for spec in specs
        for member in (
            known[spec]["members"] if isinstance(spec, str) and spec in known else [spec]
        )
    ]


def make_encoders(specs: Sequence[Spec], shared: Mapping[str, Any]) -> list[Encoder]:
    """Encoders for `name`, `name@size` or mappings. Each takes the `shared` options that it has."""
    encoders = [_make(spec, shared) for spec in specs]
    valid = list(dict.fromkeys(name for encoder in encoders for name in option_names(encoder)))
    for option in shared:
        if option not in valid:
            raise FEDNetError(f"Unknown option ensemble.{option}. Valid: {', '.join(valid)}.")
    return encoders


def _make(spec: Spec, shared: Mapping[str, Any]) -> Encoder:
    options: dict[str, Any] = dict(spec) if isinstance(spec, Mapping) else {"name": spec}
    name = str(options.pop("name", ""))
    if sized := re.fullmatch(r"(.+)@(\d+)", name):
        name, options["size"] = sized[1], int(sized[2])
    kind = CLASSIC.get(name, Backbone)
    if kind is Backbone:
        options["name"] = name
    common = {option: value for option, value in shared.items() if option in option_names(kind)}
    return configure(kind, common | options, "ensemble.")


def obtain_weights(encoders: Sequence[Encoder], folder: str | Path | None) -> None:
    """Find or download every backbone's weights, and name together all that cannot be had."""
    folder = str(user_path(folder)) if folder else None
    backbones = [encoder for encoder in encoders if isinstance(encoder, Backbone)]
    for backbone in backbones:
        backbone.weights_dir = folder
        backbone.family.check_name(backbone.name)
    found, problems = [], []
    for backbone in backbones:
        try:
            found.append(backbone.family.locate(backbone.name, folder))
        except MissingWeightsError as error:
            problems.append(f"\n  {error}")
    if problems:
        raise MissingWeightsError(f"Some weights cannot be had.{''.join(problems)}")
    for backbone, weights in zip(backbones, found):
        backbone.adopt(weights)


def fit_encoder(encoder: Encoder, samples: Sequence[Sample], seed: int, device: str) -> None:
    encoder.fit(samples, seed)
    if isinstance(encoder, Backbone):
        choose_precision(encoder, samples, device)


def restore_encoder(description: dict[str, Any], arrays: Arrays, own: Path | None) -> Encoder:
    """Rebuild a saved encoder. `own` holds a backbone's weights, where they were saved too."""
    kind = choose("encoder", description["kind"], CLASSIC | {Backbone.kind: Backbone})
    encoder = kind(**description["options"])
    encoder.arrays = arrays
    if isinstance(encoder, Backbone):
        encoder.card = Card.from_json(description["card"])
        encoder.weights_dir = description["weights_dir"]
        encoder.own_weights = own
    return encoder
