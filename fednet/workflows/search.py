"""Indexing, searching and scoring from files and folders, with tables and pages as the result."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from fednet.base.atomic import write_json
from fednet.base.errors import some, with_causes
from fednet.base.progress import log
from fednet.data.samples import Sample, identify, unreadable_message
from fednet.data.scan import expand_paths
from fednet.reports.tables import print_table, write_csv
from fednet.retrieval.index import ImageIndex
from fednet.retrieval.method import Answer


def update_index(index: ImageIndex, paths: Sequence[str], *, remove: bool) -> None:
    if remove:
        done = f"{len(index.remove(paths)):,} removed"
    else:
        changes = index.add(paths)
        if unreadable := changes.unreadable:
            log.warning(f"Left out {len(unreadable)} unreadable images:{with_causes(unreadable)}")
        if changes.missing:
            log.warning(
                f"Kept {len(changes.missing):,} images whose folder is missing or empty for now: "
                f"{some(changes.missing, 3)}. If they are gone for good, use --remove."
            )
        done = ", ".join(
            f"{len(getattr(changes, what)):,} {what}" for what in ("added", "refreshed", "removed")
        )
    log.info(f"{index.folder} has {len(index):,} images, by {index.method}: {done}.")


def search(
    index: ImageIndex,
    paths: Sequence[str],
    texts: Sequence[str],
    *,
    top: int,
    output: Path | None,
    report: Path | None,
) -> int:
    """Write each query's matches. Returns how many queries could not be read."""
    answers: list[Answer] = [index.search_text(text, top) for text in texts]
    samples = identify(expand_paths(paths)) if paths else []
    answers += index.answers(samples, top)
    queries: list[Sample | str] = [*texts, *samples]
    names = [*texts, *(sample.name for sample in samples)]
    geometry = ["inliers", "corners", "homography"] if index.method == "tree" else []
    header = ["query", "rank", "path", "score", *geometry, "error"]
    rows = (
        [({"query": name} | cells).get(column, "") for column in header]
        for name, answer in zip(names, answers)
        for cells in _rows(answer)
    )
    write_csv(output, header, rows)
    if report:
        from fednet.reports.search_page import write_search_page

        write_search_page(report, index.method, queries, answers)
    if causes := {name: cause for name, cause in zip(names, answers) if isinstance(cause, str)}:
        log.error(unreadable_message(causes, len(samples)))
    return len(causes)


def _rows(answer: Answer) -> Iterator[dict[str, object]]:
    if isinstance(answer, str) or not answer:
        yield {"rank": 1, "error": answer or ""}
        return
    for rank, match in enumerate(answer, 1):
        yield {
            "rank": rank,
            "path": match.path,
            "score": f"{match.score:.6f}",
            "inliers": match.inliers,
            "corners": _as_json(match.corners, ".1f"),
            "homography": _as_json(match.homography, ".8g"),
        }


def _as_json(matrix: np.ndarray | None, precision: str) -> str | None:
    if matrix is None:
        return None
    return str([[float(format(value, precision)) for value in row] for row in matrix])


def score_index(index: ImageIndex, *, top: int, output: Path | None) -> None:
    figures = index.score(top)
    columns = {
        "mean_average_precision": "mAP",
        "map_over_hits_at_k": f"mAP over hits@{top}",
        "precision_at_k": f"Precision@{top}",
        "recall_at_k": f"Recall@{top}",
    }
    rows = [
        [name, found["queries"], *(f"{found[key]:.4f}" for key in columns)]
        for name, found in [*figures["classes"].items(), ("All images", figures)]
    ]
    title = f"{index.method}: each image queries the other {len(index) - 1:,}"
    print_table(title, ["Class", "Queries", *columns.values()], rows)
    if output:
        write_json(output, figures)
