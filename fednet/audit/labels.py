"""Classes that are thin, and labels that held-out predictions contradict."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from fednet.audit.findings import Audited, Finding
from fednet.ensemble.fit import fit_model
from fednet.ensemble.folds import FOLDS
from fednet.ensemble.recipe import Recipe
from fednet.training.cluster import Cluster

THIN_SHARE = 0.1  # of the median class


def find_thin_classes(images: Sequence[Audited]) -> Iterator[Finding]:
    counts = Counter(dict.fromkeys((image.label for image in images), 0))
    counts.update(image.label for image in images if image.split != "test")
    median = float(np.median(list(counts.values())))
    for label, count in sorted(counts.items(), key=lambda item: item[::-1]):
        if count < max(FOLDS, THIN_SHARE * median):
            detail = f"Training images: {count}. The median class has {median:g}"
            yield Finding("thin_class", detail, label=label)


def find_wrong_labels(images: Sequence[Audited], recipe: Recipe, device: str) -> list[Finding]:
    """Images for which another label is likelier, the least likely given label first."""
    by_sample = {image.sample: image for image in images}
    labels = [image.label for image in images]
    model, table, samples = fit_model(
        list(by_sample), labels, recipe, recipe.encoders(), Cluster(device)
    )
    chances = model.fuse(model.stages[-1], table.votes)
    given = chances[np.arange(len(chances)), table.labels]
    findings = []
    for at in sorted(np.flatnonzero(given < chances.max(1)), key=given.__getitem__):
        image, likeliest = by_sample[samples[table.rows[at]]], model.classes[chances[at].argmax()]
        detail = f"Labelled {image.label}; looks like {likeliest} ({chances[at].max():.0%})"
        findings.append(
            Finding("wrong_label", detail, image, None, likeliest, 1 - float(given[at]))
        )
    return findings
