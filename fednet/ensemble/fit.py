"""From labelled images to a fitted model: the three phases, in order."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fednet.base.errors import FEDNetError, some, with_causes
from fednet.base.progress import log, progress
from fednet.base.versions import library_versions
from fednet.classifiers.calibration import calibrate
from fednet.data.samples import Sample, causes_by_name
from fednet.encoders.base import Encoder
from fednet.encoders.deep.backbone import Backbone
from fednet.encoders.deep.text import text_reader
from fednet.encoders.extract import extract
from fednet.encoders.registry import fit_encoder
from fednet.ensemble.early_exit import fit_thresholds
from fednet.ensemble.fit_members import Candidate, Fitter, Trained
from fednet.ensemble.folds import FOLDS, Folds, HeldOutTable
from fednet.ensemble.fusion import Early, Fusion
from fednet.ensemble.member import Member, Voter
from fednet.ensemble.model import Model, Stage
from fednet.ensemble.recipe import Recipe
from fednet.training.cluster import Cluster

JOINED, CLASS_NAMES = "joined", "class names"


class Fit(NamedTuple):
    model: Model
    table: HeldOutTable
    samples: list[Sample]  # those trained on; the table's rows count into these


def fit_model(
    samples: Sequence[Sample],
    labels: Sequence[Any],
    recipe: Recipe,
    encoders: Sequence[Encoder],
    cluster: Cluster,
    left_out: dict[str, str] | None = None,
) -> Fit:
    """`left_out` names images already found unreadable, to be reported with any found here."""
    _classes(labels)
    # In order of content, so that the model depends on neither names nor the order given.
    order = sorted(range(len(samples)), key=lambda row: (samples[row].digest, labels[row]))
    samples = [samples[row] for row in order]
    with cluster.leader_first():
        for encoder in recipe.frozen(encoders):
            fit_encoder(encoder, samples, recipe.seed, cluster.device)
    cluster.share(encoders, samples)
    features, readable, failures = extract(encoders, samples, cluster.device)
    left_out = (left_out or {}) | causes_by_name(samples, failures)
    if left_out:
        log.warning(f"Left out {len(left_out)} unreadable images:{with_causes(left_out)}")
    samples, labels = [samples[row] for row in readable], [labels[order[row]] for row in readable]
    classes = _classes(labels)
    numbers = {label: number for number, label in enumerate(classes)}
    targets = np.array([numbers[label] for label in labels])
    thin = [label for label, count in sorted(Counter(labels).items()) if count < FOLDS]
    if thin:
        log.warning(f"Thin classes, with under {FOLDS} training images: {some(thin, 50)}.")

    fitter = Fitter(targets, _folds(samples, targets, recipe), recipe.seed, cluster.device)
    tuned_heads = _fine_tune(encoders, features, samples, fitter, recipe, cluster)
    cluster.disband()
    for encoder in encoders:
        encoder.release()
    members, candidates = _members_and_voters(
        encoders, features, tuned_heads, classes, fitter, recipe
    )

    held_out = fitter.folds.held_out
    table = HeldOutTable(
        held_out, targets[held_out], {c.voter.name: c.held_out for c in candidates}
    )
    voters = [candidate.voter for candidate in candidates]
    stages = [_stage(at, voters, recipe.fusion, table) for at in range(len(members))]
    record = {
        "settings": recipe.settings,
        "device": cluster.device,
        "versions": library_versions(),
        "n_train": len(samples),
        "left_out": dict(sorted(left_out.items())),
        "thin_classes": thin,
        "training_digests": sorted({sample.digest for sample in samples}),
    }
    model = Model(classes, members, voters, recipe.fusion, stages, {}, record)
    _fit_exits(model, table, recipe.early_exit_budget)
    return Fit(model, table, list(samples))


def _classes(labels: Sequence[Any]) -> list[Any]:
    classes = sorted(set(labels))
    if len(classes) < 2:
        raise FEDNetError(
            f"Training needs readable images of at least two classes, and has {len(labels)} "
            f"of {len(classes)}{f': {classes[0]!r}' if classes else ''}."
        )
    return classes


def _folds(samples: Sequence[Sample], targets: np.ndarray, recipe: Recipe) -> Folds:
    digests = [sample.digest for sample in samples]
    if not recipe.finetune.enabled:
        return Folds.cross_validation(digests, targets, recipe.seed)
    folds = Folds.validation(digests, targets, recipe.finetune.validation_fraction, recipe.seed)
    if not folds.parts:
        raise FEDNetError("Too few images to set a validation part aside for fine-tuning.")
    return folds


def _fine_tune(
    encoders: Sequence[Encoder],
    features: list[np.ndarray],
    samples: Sequence[Sample],
    fitter: Fitter,
    recipe: Recipe,
    cluster: Cluster,
) -> dict[int, Any]:
    """Tune the chosen backbones, replace their `features`, and return their heads."""
    heads = {}
    for backbone in recipe.finetune.chosen(encoders):
        at, ((train, _),) = encoders.index(backbone), fitter.folds.parts
        with cluster.leader_first():
            head = fitter.head(backbone.view(features[at]), train, recipe.head)
        seen = [samples[row] for row in train]
        heads[at] = recipe.finetune.tune(
            backbone, head, seen, fitter.labels[train], seed=recipe.seed, cluster=cluster
        )
        cluster.share([backbone], samples)
        again = extract([backbone], samples, cluster.device)
        if again.failures:
            causes = causes_by_name(samples, again.failures)
            raise FEDNetError(f"Images became unreadable during training:{with_causes(causes)}")
        features[at] = again.matrices[0]
    return heads


def _members_and_voters(
    encoders: Sequence[Encoder],
    features: list[np.ndarray],
    tuned_heads: dict[int, Any],
    classes: list[Any],
    fitter: Fitter,
    recipe: Recipe,
) -> tuple[list[Member], list[Candidate]]:
    kinds, keep = recipe.panel
    wants_joined = (recipe.fusion.joined or isinstance(recipe.fusion, Early)) and len(encoders) > 1
    members: list[Member] = []
    trained: dict[int, Trained] = {}
    candidates: list[Candidate] = []
    with progress("Heads and classifiers", len(encoders) + wants_joined, "member") as bar:
        for at, (name, encoder) in enumerate(zip(_distinct([e.label for e in encoders]), encoders)):
            enabled = recipe.head.enabled
            has_head = isinstance(encoder, Backbone) if enabled == "auto" else enabled
            head = tuned_heads.get(at, recipe.head) if has_head else None
            trained[at] = fitter.member(encoder.view(features[at]), head)
            members.append(Member(name, encoder, trained[at].embeddings[-1]))
            names = _distinct([f"{name} ({kind.name})" for kind in kinds]) if kinds[1:] else [name]
            tried = [fitter.voter(n, {at: trained[at]}, kind) for n, kind in zip(names, kinds)]
            candidates += sorted(tried, key=lambda candidate: candidate.loss)[:keep]
            bar.update()
        if wants_joined:
            candidates.append(fitter.voter(JOINED, trained, kinds[0]))
            bar.update()
    if recipe.fusion.class_names and (reader := text_reader(encoders)):
        at, backbone = reader
        candidates.append(fitter.text_voter(CLASS_NAMES, at, backbone, features[at], classes))
    return members, candidates


def _distinct(names: list[str]) -> list[str]:
    repeats = [names[: at + 1].count(name) for at, name in enumerate(names)]
    return [name if n == 1 else f"{name} #{n}" for name, n in zip(names, repeats)]


def _stage(last_member: int, voters: list[Voter], fusion: Fusion, table: HeldOutTable) -> Stage:
    names = [voter.name for voter in voters if max(voter.inputs) <= last_member]
    if isinstance(fusion, Early) and JOINED in names:
        names = [JOINED]
    votes = table.stacked(names)
    state = fusion.fit(votes, table.labels)
    sharpness = calibrate(fusion.scores(state, votes), table.labels)[0] if len(table.rows) else 1.0
    return Stage(names, state, sharpness)


def _fit_exits(model: Model, table: HeldOutTable, budget: float) -> None:
    """Set the thresholds, and keep what abstention needs."""
    stages = [model.fuse(stage, table.votes) for stage in model.stages]
    costs = [member.encoder.cost for member in model.members]
    for stage, threshold in zip(model.stages, fit_thresholds(stages, costs, budget)):
        stage.threshold = threshold
    early = model.replay_early_exit(table.votes).probabilities
    for mode, probabilities in (("full", stages[-1]), ("early", early)):
        model.held_out[f"{mode}_confidence"] = probabilities.max(1)
        model.held_out[f"{mode}_right"] = probabilities.argmax(1) == table.labels
