"""Scoring an index whose folders are the labels: every image queries all the others."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fednet.base.errors import FEDNetError
from fednet.base.progress import progress

QUERIES_PER_BLOCK = 128


def folder_labels(paths: Sequence[str]) -> list[str]:
    """Each image's folder, from where the folders part."""
    folders = [Path(path).parent for path in paths]
    root = os.path.commonpath(set(folders))
    return [folder.relative_to(root).as_posix() for folder in folders]


def ranking_figures(hits: np.ndarray, k: int) -> dict[str, float]:
    """Figures for one query, from whether each other image is relevant, in order of rank."""
    ranks = np.flatnonzero(hits) + 1
    precisions = np.arange(1, len(ranks) + 1) / ranks
    found = int((ranks <= k).sum())
    return {
        "mean_average_precision": precisions.mean(),
        "map_over_hits_at_k": precisions[:found].sum() / max(found, 1),
        "precision_at_k": found / min(k, len(hits)),
        "recall_at_k": found / len(ranks),
    }


def score_rankings(
    labels: Sequence[str], similarities: Callable[[np.ndarray], np.ndarray], k: int
) -> dict[str, Any]:
    names, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    queries = np.flatnonzero(sizes[classes] > 1)
    if len(names) < 2 or not len(queries):
        raise FEDNetError(
            "Scoring needs images from at least two folders, one of them with two images; "
            f"this index has {len(labels)} in {len(names)}."
        )
    # Equal scores are ranked at random: the order of files would put a class together.
    shuffled = np.random.default_rng(0).permutation(len(labels))
    figures = []
    with progress("Scoring", len(queries)) as bar:
        for rows in np.split(queries, range(QUERIES_PER_BLOCK, len(queries), QUERIES_PER_BLOCK)):
            for row, scores in zip(rows, similarities(rows)):
                ranked = shuffled[np.argsort(-scores[shuffled])]
                figures.append(ranking_figures(classes[ranked[ranked != row]] == classes[row], k))
            bar.update(len(rows))
    table = np.array([list(found.values()) for found in figures])

    def means(chosen: np.ndarray) -> dict[str, Any]:
        return {"queries": len(chosen)} | dict(zip(figures[0], chosen.mean(0).tolist()))

    by_class = {
        str(names[at]): means(table[classes[queries] == at]) for at in np.unique(classes[queries])
    }
    return {"k": k} | means(table) | {"classes": by_class}
