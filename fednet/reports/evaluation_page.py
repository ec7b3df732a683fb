"""report.html: all that an evaluation found, on one page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from fednet.base.versions import library_versions
from fednet.data.samples import Sample
from fednet.encoders.deep.backbone import Backbone
from fednet.ensemble.model import Model
from fednet.reports.metrics import accuracies, reliability, wilson_interval
from fednet.reports.pages import write_page
from fednet.reports.results import Scored
from fednet.reports.thumbnails import thumbnails

MISTAKES = 24
PER_CELL = 48
RIGHT_PER_CLASS = 8
MOST_LISTED = 30_000


def write_report(
    path: Path, title: str, model: Model, scored: Scored, training: Mapping[int, Sequence[Sample]]
) -> None:
    """`training` has a few training images for each class number."""
    names, truth = [str(label) for label in model.classes], scored.truth
    predicted, confidence = scored.probabilities.argmax(1), scored.probabilities.max(1)
    surest = np.argsort(-confidence, kind="stable")
    cells: dict[tuple[int, int], list[int]] = defaultdict(list)
    for row in surest.tolist():
        cells[int(truth[row]), int(predicted[row])].append(row)
    mistakes = surest[(predicted != truth)[surest]][:MISTAKES].tolist()

    # Every cell gets one picture before any gets a second, in case the page runs out of room.
    groups = [[(sample, None) for sample in samples] for samples in training.values()]
    for (true, given), rows in sorted(cells.items(), key=lambda cell: -len(cell[1])):
        most = RIGHT_PER_CLASS if true == given else PER_CELL
        groups.append([(scored.samples[row], row) for row in rows[:most]])  # type: ignore[misc]
    in_turn = filter(None, chain.from_iterable(zip_longest(*groups)))
    listed = list(dict.fromkeys([*((scored.samples[r], r) for r in mistakes), *in_turn]))
    listed = listed[:MOST_LISTED]
    pictures = thumbnails([sample for sample, _ in listed], largest=160)
    urls = {digest: at for at, digest in enumerate(pictures)}
    places = {key: at for at, key in enumerate(listed)}

    def shown(keys: Any) -> list[int]:
        return [places[key] for key in keys if key in places]

    gallery = {
        "classes": names,
        "urls": [picture.url for picture in pictures.values()],
        "images": [
            [
                _tail(sample),
                urls.get(sample.digest),
                None if row is None else round(float(confidence[row]), 3),
            ]
            for sample, row in listed
        ],
        "cells": [
            [*cell, len(rows), shown((scored.samples[row], row) for row in rows)]
            for cell, rows in cells.items()
        ],
        "training": {c: shown((s, None) for s in samples) for c, samples in training.items()},
    }
    write_page(
        path,
        "evaluation.html",
        title=title,
        metrics=scored.metrics,
        record=model.record,
        voters=_voters(model, scored),
        stages=_stages(model, scored),
        classes=_classes(names, truth, predicted),
        mistakes=[_mistake(names, scored, row, pictures) for row in mistakes],
        bins=list(zip(*reliability(truth, scored.probabilities))),
        gallery=gallery,
        settings=yaml.safe_dump(model.record["settings"], sort_keys=False, allow_unicode=True),
        backbones=[m for m in model.members if isinstance(m.encoder, Backbone)],
        versions=library_versions(),
    )


def _tail(sample: Sample) -> str:
    return "/".join(Path(sample.name).parts[-2:])[-80:]


def _voters(model: Model, scored: Scored) -> list[dict[str, Any]]:
    def cost(inputs: list[int]) -> float:
        return sum(model.members[at].encoder.cost for at in inputs)

    figures = scored.metrics["members"]
    return [{"name": v.name, "cost": cost(v.inputs)} | figures[v.name] for v in model.voters]


def _stages(model: Model, scored: Scored) -> list[dict[str, Any]]:
    """The fusion as each member joins, cheapest first."""
    rows: list[dict[str, Any]] = []
    for member, stage in zip(model.members, model.stages):
        reached = accuracies(scored.truth, model.fuse(stage, scored.votes))["mean_class_accuracy"]
        gain = reached - rows[-1]["fused"] if rows else None
        rows.append(
            {"name": member.name, "cost": member.encoder.cost, "fused": reached, "gain": gain}
        )
    return rows


def _classes(names: list[str], truth: np.ndarray, predicted: np.ndarray) -> list[dict[str, Any]]:
    """Worst first; those with no test images last."""
    totals, given, right = (
        np.bincount(numbers, minlength=len(names)).tolist()
        for numbers in (truth, predicted, truth[truth == predicted])
    )
    rows = [
        {
            "number": at,
            "name": name,
            "total": totals[at],
            "right": right[at],
            "false_positives": given[at] - right[at],
            "interval": totals[at] and wilson_interval(right[at] / totals[at], totals[at]),
        }
        for at, name in enumerate(names)
    ]
    return [
        rows[at]
        for at in np.argsort([r / t if t else 2 for r, t in zip(right, totals)], stable=True)
    ]


def _mistake(names: list[str], scored: Scored, row: int, pictures: Mapping[str, Any]) -> dict:
    chances = {"fusion": scored.probabilities[row]}
    chances |= {name: np.exp(votes[row]) for name, votes in scored.votes.items()}
    return {
        "path": scored.samples[row].name,
        "picture": pictures.get(scored.samples[row].digest),
        "truth": names[scored.truth[row]],
        "votes": [(voter, names[row.argmax()], row.max()) for voter, row in chances.items()],
    }
