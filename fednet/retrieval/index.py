"""A searchable collection of images, kept in a folder."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from fednet.base.devices import resolve_device
from fednet.base.errors import FEDNetError, some
from fednet.base.folders import user_path
from fednet.base.options import configure
from fednet.data.samples import Sample, causes_by_name, identify, unreadable_message
from fednet.data.scan import expand_paths
from fednet.retrieval.changes import Changes, compare, within
from fednet.retrieval.method import Answer, Match, Method
from fednet.retrieval.quality import folder_labels, score_rankings
from fednet.retrieval.saving import INDEX, method_named, read_index, write_index
from fednet.retrieval.shards import Catalogue, Entry, text_column

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class ImageIndex:
    """Opens the index in `folder`; if there is none, the first `add` makes it.

    `method` is `deep` (the default), `bow`, `tfidf`, `color` or `tree`, and `options` are that
    method's. An existing index keeps its own, and giving others is an error.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        method: str | None = None,
        *,
        device: str = "auto",
        **options: Any,
    ) -> None:
        self.folder, self.device = user_path(folder), resolve_device(device)
        self._asked = method, options
        INDEX.check_writable(self.folder)
        self._method, self._catalogue = self._read()

    def __len__(self) -> int:
        return len(self._catalogue)

    def __repr__(self) -> str:
        return f"<ImageIndex of {len(self):,} images by {self.method} in {self.folder}>"

    @property
    def method(self) -> str:
        return self._method.name

    @property
    def paths(self) -> list[str]:
        return self._catalogue.texts("path")

    def add(self, paths: Paths) -> Changes:
        """Index new files, refresh changed ones, and drop those deleted from these folders."""
        roots = _roots(paths)
        if absent := [root for root in roots if not root.exists()]:
            raise FEDNetError(f"Cannot find {some(absent)}. The index is unchanged.")
        found = identify(dict.fromkeys(expand_paths(roots)))
        with INDEX.writing(self.folder) as draft:
            method, before = self._read()
            indexed = before.texts("path")
            changes, fresh = compare(dict(zip(indexed, before.texts("digest"))), found, roots)
            if not fresh and not changes.removed:
                self._method, self._catalogue = method, before
                return changes
            # A file that cannot be opened just now may be the same as ever.
            closed = {sample.name for sample in fresh if not sample.is_hashed}
            leaving = {*changes.refreshed, *changes.removed} - closed
            rows = {row for row, path in enumerate(indexed) if path in leaving}
            after, kept = before.changed(rows, self._entries(method, fresh, changes), draft)
            if not len(after):
                raise FEDNetError(unreadable_message(changes.unreadable, len(found)))
            method.update(after, kept)
            write_index(method, after, draft)
        self._method, self._catalogue = self._read()
        changes.added = [path for path in changes.added if path not in changes.unreadable]
        changes.refreshed = [path for path in changes.refreshed if path not in changes.unreadable]
        return changes

    def remove(self, paths: Paths) -> list[str]:
        """Take files, or all below folders, out of the index. They need not exist any more."""
        INDEX.read(self.folder)
        roots = _roots(paths)
        with INDEX.writing(self.folder) as draft:
            method, before = self._read()
            indexed = before.texts("path")
            leaving = set(within(indexed, roots))
            held = {str(part) for path in leaving for part in (path, *Path(path).parents)}
            if unknown := [root for root in roots if str(root) not in held]:
                raise FEDNetError(f"Not in the index: {some(unknown)}. Nothing was removed.")
            rows = {row for row, path in enumerate(indexed) if path in leaving}
            after, kept = before.changed(rows, [], draft)
            method.update(after, kept)
            write_index(method, after, draft)
        self._method, self._catalogue = self._read()
        return sorted(leaving)

    def search(self, query: Any, top: int = 10) -> list[Match]:
        """The best matches for a path, a PIL image or an array. No match is an empty list."""
        return self.search_many([query], top)[0]

    def search_many(self, queries: Iterable[Any], top: int = 10) -> list[list[Match]]:
        """As `search` for each query, and faster."""
        samples = identify(queries)
        answers = list(self.answers(samples, top))
        if failures := {at: cause for at, cause in enumerate(answers) if isinstance(cause, str)}:
            raise FEDNetError(unreadable_message(causes_by_name(samples, failures), len(samples)))
        return [answer for answer in answers if isinstance(answer, list)]

    def answers(self, queries: Sequence[Sample], top: int) -> Iterator[Answer]:
        return self._method.search(self._searchable(top), queries, top, self.device)

    def search_text(self, text: str, top: int = 10) -> list[Match]:
        """The images that fit the words best. The index needs SigLIP among its encoders."""
        if not text.strip():
            raise FEDNetError("The text to search for is empty.")
        return self._method.search_text(self._searchable(top), text, top)

    def score(self, top: int = 50) -> dict[str, Any]:
        """Average precision, and precision and recall at `top`, with folders as the labels."""
        similarities = partial(self._method.similarities, self._searchable(top))
        return {"method": self.method} | score_rankings(
            folder_labels(self.paths), similarities, top
        )

    def _searchable(self, top: int) -> Catalogue:
        if top < 1:
            raise FEDNetError(f"top is a whole number from 1 up, not {top}.")
        if not len(self):
            INDEX.read(self.folder)
            raise FEDNetError(f"The index in {self.folder} has no images.")
        return self._catalogue

    def _read(self) -> tuple[Method, Catalogue]:
        name, options = self._asked
        if not INDEX.manifest(self.folder).exists():
            kind = method_named(name or "deep")
            return configure(kind, options) if options else kind(), Catalogue()
        method, catalogue = read_index(self.folder)
        has = {"method": method.name} | asdict(method)
        asked = {"method": name or method.name}
        if asked["method"] == method.name and options:
            asked |= asdict(configure(type(method), asdict(method) | options))
        if other := [f"{key}={has[key]}" for key, value in asked.items() if has[key] != value]:
            raise FEDNetError(
                f"The index in {self.folder} was made with {', '.join(other)}, and keeps that. "
                "Name a new folder to index in another way."
            )
        return method, catalogue

    def _entries(self, method: Method, fresh: list[Sample], changes: Changes) -> Iterator[Entry]:
        for entry, sample in zip(method.entries(fresh, self.device), fresh):
            if isinstance(entry, str):
                changes.unreadable[sample.name] = entry
            else:
                yield entry | {
                    "path": text_column(sample.name),
                    "digest": text_column(sample.digest),
                }


def _roots(paths: Paths) -> list[Path]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not all(isinstance(path, str | os.PathLike) for path in listed):
        raise FEDNetError("An index holds files: give the paths of images or of folders.")
    return [user_path(path) for path in listed]
