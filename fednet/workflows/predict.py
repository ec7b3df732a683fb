"""Labelling files and folders with a saved model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fednet.base.devices import resolve_device
from fednet.base.progress import log
from fednet.data.samples import causes_by_name, identify, unreadable_message
from fednet.data.scan import expand_paths
from fednet.ensemble.saving import load_model
from fednet.reports.tables import write_csv


def predict(
    folder: Path,
    paths: Sequence[str],
    *,
    output: Path | None,
    top: int,
    full: bool,
    precision: float | None,
    device: str,
) -> int:
    """Write a row for each image. Returns how many could not be read."""
    model = load_model(folder)
    sure_from = None if precision is None else model.confidence_for(precision, early_exit=not full)
    samples = identify(expand_paths(paths))
    prediction = model.predict(samples, resolve_device(device), early_exit=not full)

    top = min(top, len(model.classes))
    header = ["path", "label", "confidence", "error"] + ["unsure"] * (sure_from is not None)
    header += [
        f"{column}_{rank}" for rank in range(2, top + 1) for column in ("label", "confidence")
    ]

    def row(at: int) -> list[str]:
        if at in prediction.failures:
            return [samples[at].name, "", "", prediction.failures[at]] + [""] * (len(header) - 4)
        chances = prediction.probabilities[at]
        best = np.argsort(-chances, kind="stable")[:top]
        ranked = [cell for c in best for cell in (str(model.classes[c]), f"{chances[c]:.6f}")]
        unsure = [] if sure_from is None else [str(chances.max() < sure_from).lower()]
        return [samples[at].name, *ranked[:2], "", *unsure, *ranked[2:]]

    write_csv(output, header, map(row, range(len(samples))))
    if prediction.failures:
        log.error(unreadable_message(causes_by_name(samples, prediction.failures), len(samples)))
    return len(prediction.failures)
