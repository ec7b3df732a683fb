"""Search by the cosine between encoders' vectors. It is exact: every vector is compared."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from annotated_types import Interval

from fednet.base.arrays import Arrays, prefixed, under, unit
from fednet.base.options import Choices
from fednet.data.samples import Sample
from fednet.encoders.base import Encoder
from fednet.encoders.classic.pixels import ColourHistogram
from fednet.encoders.deep.text import encode_texts, text_reader
from fednet.encoders.extract import extract
from fednet.encoders.registry import (
    expand_presets,
    fit_encoder,
    make_encoders,
    obtain_weights,
    restore_encoder,
)
from fednet.retrieval.method import Answer, Match, Method, best_matches, best_rows
from fednet.retrieval.shards import Catalogue, Entry

IMAGES_IN_MEMORY = 4096
SCORES_IN_MEMORY = 2**26


@dataclass(kw_only=True, eq=False)
class VectorMethod(Method):
    """Encoders are fused by joining their unit vectors, which averages their cosines."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.fitted: list[Encoder] = []

    @abstractmethod
    def new_encoders(self) -> list[Encoder]: ...

    def entries(self, samples: Sequence[Sample], device: str) -> Iterator[Entry | str]:
        if not self.fitted:
            encoders = self.new_encoders()
            for at, encoder in enumerate(encoders):
                fit_encoder(encoder, samples, 0, device)
                self.arrays |= prefixed(f"encoder/{at}", encoder.arrays)
            self.fitted = encoders
        for start in range(0, len(samples), IMAGES_IN_MEMORY):
            batch = samples[start : start + IMAGES_IN_MEMORY]
            matrices, readable, failures = extract(self.fitted, batch, device)
            views = [unit(e.view(m)) for e, m in zip(self.fitted, matrices) if len(readable)]
            if views:
                self.arrays["widths"] = np.array([view.shape[1] for view in views])
            rows = iter(unit(np.hstack(views))[:, None] if views else ())
            yield from (failures.get(at) or {"vector": next(rows)} for at in range(len(batch)))

    def search(
        self, catalogue: Catalogue, queries: Sequence[Sample], top: int, device: str
    ) -> Iterator[Answer]:
        entries = list(self.entries(queries, device))
        vectors = [entry["vector"] for entry in entries if not isinstance(entry, str)]
        block = max(1, SCORES_IN_MEMORY // max(map(len, catalogue.shards)))
        answers = (
            matches
            for start in range(0, len(vectors), block)
            for matches in _nearest(catalogue, np.concatenate(vectors[start : start + block]), top)
        )
        for entry in entries:
            yield entry if isinstance(entry, str) else next(answers)

    def search_text(self, catalogue: Catalogue, text: str, top: int) -> list[Match]:
        if not (reader := text_reader(self.fitted)):
            return super().search_text(catalogue, text, top)
        at, backbone = reader
        (words,) = encode_texts(backbone, [text])
        # The backbone's pooled output comes first in its part of each vector.
        start = self.arrays["widths"][:at].sum()
        parts = (s.arrays["vector"][:, start : start + len(words)] for s in catalogue.shards)
        return best_matches(catalogue, np.concatenate([unit(p) @ words for p in parts]), top)

    def similarities(self, catalogue: Catalogue, rows: np.ndarray) -> np.ndarray:
        queries = np.concatenate([catalogue[row]["vector"] for row in rows])
        return np.hstack([queries @ shard.arrays["vector"].T for shard in catalogue.shards])

    def describe(self) -> dict[str, Any]:
        return {"encoders": [encoder.describe() for encoder in self.fitted]}

    def restore(self, description: dict[str, Any], arrays: Arrays) -> None:
        super().restore(description, arrays)
        self.fitted = [
            restore_encoder(saved, under(f"encoder/{at}", arrays), None)
            for at, saved in enumerate(description["encoders"])
        ]


def _nearest(catalogue: Catalogue, queries: np.ndarray, top: int) -> Iterator[list[Match]]:
    """Keeping only each shard's best lets many queries share one pass over the index."""
    rows, scores = [], []
    for shard, start in zip(catalogue.shards, catalogue.starts):
        cosines = queries @ shard.arrays["vector"].T
        best = np.array([best_rows(row, top) for row in cosines])
        rows.append(start + best)
        scores.append(np.take_along_axis(cosines, best, 1))
    for places, found in zip(np.hstack(rows), np.hstack(scores)):
        yield [Match(catalogue.path(places[at]), float(found[at])) for at in best_rows(found, top)]


@dataclass(kw_only=True, eq=False)
class Deep(VectorMethod):
    name = "deep"
    encoders: Choices[str | dict] = field(
        default_factory=lambda: [
            "vit_small_patch14_dinov2.lvd142m@126",
            "google/siglip-base-patch16-224",
        ]
    )
    weights_dir: str | None = None

    def new_encoders(self) -> list[Encoder]:
        encoders = make_encoders(expand_presets(self.encoders), {})
        obtain_weights(encoders, self.weights_dir)
        return encoders


@dataclass(kw_only=True, eq=False)
class Colour(VectorMethod):
    name = "color"
    bins: Annotated[int, Interval(ge=2, le=32)] = 8

    def new_encoders(self) -> list[Encoder]:
        return [ColourHistogram(bins=self.bins)]
