"""A page of queries and their matches."""

from collections.abc import Sequence
from pathlib import Path

from fednet.data.samples import Sample, identify
from fednet.reports.pages import write_page
from fednet.reports.thumbnails import thumbnails
from fednet.retrieval.method import Answer

MOST_MATCHES = 2000


def write_search_page(
    path: Path, method: str, queries: Sequence[Sample | str], answers: Sequence[Answer]
) -> None:
    """A query is an image, or the words searched for."""
    shown, room = [], MOST_MATCHES
    for query, answer in zip(queries, answers):
        matches = [] if isinstance(answer, str) else answer[:room]
        shown.append((query, matches, answer if isinstance(answer, str) else None))
        if (room := room - max(len(matches), 1)) <= 0:
            break
    found = identify(dict.fromkeys(match.path for _, matches, _ in shown for match in matches))
    samples = [query for query, _, _ in shown if isinstance(query, Sample)] + found
    pictures = thumbnails(samples, largest=480 if method == "tree" else 160)
    write_page(
        path,
        "search.html",
        title=f"Search by {method}",
        shown=shown,
        n_queries=len(queries),
        digests={sample.name: sample.digest for sample in samples},
        pictures=pictures,
    )
