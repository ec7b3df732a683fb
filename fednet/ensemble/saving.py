"""A model as a folder: model.json, and safetensors files. Nothing in it is a pickle."""

import shutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from fednet.base.arrays import Arrays, load_arrays, prefixed, save_arrays, under
from fednet.base.atomic import replacing
from fednet.base.errors import FEDNetError, choose
from fednet.base.hashing import file_digest, hash_file
from fednet.base.versioned import Draft, Format
from fednet.classifiers.registry import CLASSIFIERS
from fednet.encoders.base import Encoder
from fednet.encoders.deep.backbone import Backbone
from fednet.encoders.registry import restore_encoder
from fednet.ensemble.fusion import FUSIONS
from fednet.ensemble.member import Member, Voter
from fednet.ensemble.migrations import migrate
from fednet.ensemble.model import Model, Stage

MODEL = Format("model", version=2)


def save_model(model: Model, folder: Path, *, with_backbones: bool = False) -> None:
    """Fine-tuned backbones are always saved; `with_backbones` adds the others."""
    arrays = prefixed("held_out", model.held_out)
    for at, member in enumerate(model.members):
        arrays |= prefixed(f"member/{at}", member.embedding)
        arrays |= prefixed(f"encoder/{at}", member.encoder.arrays)
        arrays |= prefixed(f"stage/{at}", model.stages[at].state)
    for at, voter in enumerate(model.voters):
        arrays |= prefixed(f"voter/{at}", voter.state)
    with MODEL.writing(folder) as draft:
        file = draft.new_file("model_arrays", "safetensors")
        save_arrays(file, arrays)
        weights = [_save_weights(member.encoder, draft, with_backbones) for member in model.members]
        draft.content = {
            "classes": model.classes,
            "members": [
                {"name": member.name, "encoder": member.encoder.describe(), "weights": _named(own)}
                for member, own in zip(model.members, weights)
            ],
            "voters": [_describe(voter) for voter in model.voters],
            "fusion": {"name": model.fusion.name, "options": asdict(model.fusion)},
            "stages": [
                {"voters": stage.voters, "sharpness": stage.sharpness, "threshold": stage.threshold}
                for stage in model.stages
            ],
            "arrays": _named(file),
            "record": model.record,
        }
    for member, own in zip(model.members, weights):
        # Saving over the folder that a model came from has replaced the files that it reads.
        encoder = member.encoder
        if (
            isinstance(encoder, Backbone)
            and encoder.own_weights
            and not encoder.own_weights.exists()
        ):
            encoder.own_weights = own


def _named(file: Path | None) -> dict[str, str] | None:
    return {"file": file.name, "sha256": hash_file(file)} if file else None


def _describe(voter: Voter) -> dict[str, Any]:
    kind = voter.classifier
    return {
        "name": voter.name,
        "inputs": voter.inputs,
        "classifier": {"name": kind.name, "options": asdict(kind)} if kind else None,
        "setting": voter.setting,
        "sharpness": voter.sharpness,
    }


def _save_weights(encoder: Encoder, draft: Draft, with_backbones: bool) -> Path | None:
    if not isinstance(encoder, Backbone) or not (encoder.own_weights or with_backbones):
        return None
    path = draft.new_file("model_backbone", "safetensors")
    if encoder.own_weights:
        with replacing(path) as partial:
            shutil.copyfile(encoder.own_weights, partial)
    else:
        encoder.network().save_trunk(path)
    return path


def load_model(folder: Path) -> Model:
    manifest = MODEL.read(folder)

    def checked(named: dict[str, str]) -> Path:
        path = MODEL.file(folder, named["file"])
        if file_digest(path) != named["sha256"]:
            raise FEDNetError(f"{path} is damaged: its hash is not the one in model.json.")
        return path

    try:
        migrate(manifest)
        arrays = load_arrays(checked(manifest["arrays"]))
        members = [
            Member(
                saved["name"],
                restore_encoder(
                    saved["encoder"],
                    under(f"encoder/{at}", arrays),
                    saved["weights"] and checked(saved["weights"]),
                ),
                under(f"member/{at}", arrays),
            )
            for at, saved in enumerate(manifest["members"])
        ]
        fusion = manifest["fusion"]
        return Model(
            manifest["classes"],
            members,
            [
                _voter(saved, under(f"voter/{at}", arrays))
                for at, saved in enumerate(manifest["voters"])
            ],
            choose("fusion", fusion["name"], FUSIONS)(**fusion["options"]),
            [
                Stage(state=under(f"stage/{at}", arrays), **s)
                for at, s in enumerate(manifest["stages"])
            ],
            under("held_out", arrays),
            manifest["record"],
        )
    except (KeyError, TypeError) as error:
        raise FEDNetError(f"{MODEL.manifest(folder)} is damaged ({error!r}).") from error


def _voter(saved: dict[str, Any], state: Arrays) -> Voter:
    kind = saved["classifier"]
    classifier = kind and choose("classifier", kind["name"], CLASSIFIERS)(**kind["options"])
    return replace(Voter(state=state, **saved), classifier=classifier)
