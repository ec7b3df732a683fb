"""What indexing some files and folders changes in an index."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fednet.data.samples import Sample


@dataclass
class Changes:
    """Paths, by what became of them."""

    added: list[str] = field(default_factory=list)
    refreshed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # not found, and kept in case they return
    unreadable: dict[str, str] = field(default_factory=dict)


def within(paths: Sequence[str], roots: Sequence[Path]) -> list[str]:
    """The paths that are one of the roots, or below one."""
    exact = set(map(str, roots))
    folders = tuple(os.path.join(root, "") for root in roots if not root.is_file())  # noqa: PTH118
    return [path for path in paths if path in exact or path.startswith(folders)]


def compare(
    known: dict[str, str], found: Sequence[Sample], roots: Sequence[Path]
) -> tuple[Changes, list[Sample]]:
    """The changes, and the images to describe. `known` maps each indexed path to its digest.

    A file counts as deleted only while its folder holds other images: an unplugged disk leaves a
    missing or empty folder behind. A file whose content turns up under a new path has moved.
    """
    changes, names = Changes(), {sample.name for sample in found}
    fresh = [sample for sample in found if known.get(sample.name) != sample.digest]
    for sample in fresh:
        (changes.refreshed if sample.name in known else changes.added).append(sample.name)

    new_content = {sample.digest for sample in fresh if sample.name not in known}
    occupied = {name.rpartition(os.sep)[0] for name in names}
    absent = [path for path in known if path not in names]
    searched = set(within(absent, [root for root in roots if root.is_dir()]))
    for path in absent:
        moved = known[path] in new_content
        if (moved or path in searched) and not os.path.lexists(path):
            deleted = path in searched and path.rpartition(os.sep)[0] in occupied
            (changes.removed if moved or deleted else changes.missing).append(path)
    return changes, fresh
