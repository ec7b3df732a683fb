"""The one folder scanner."""

import os
from collections import deque
from collections.abc import Collection, Iterable
from pathlib import Path

from fednet.base.errors import FEDNetError
from fednet.base.folders import user_path
from fednet.data.images import SUFFIXES

_SYSTEM_FOLDERS = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "lost+found"}


def find_files(root: Path, suffixes: Collection[str] = SUFFIXES) -> list[Path]:
    """Every image below `root`, sorted. Links are followed, and no folder is read twice."""
    if not root.is_dir():
        problem = "is not a folder" if root.exists() else "does not exist"
        raise FEDNetError(f"{root} {problem}.")
    found: list[str] = []
    seen = {str(parent) for parent in root.resolve().parents}
    # Links wait until the real folders are read, so a folder keeps its own name.
    queue = deque([str(root)])
    while queue:
        folder = queue.popleft()
        real = os.path.realpath(folder)
        if real in seen:
            continue
        seen.add(real)
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        for entry in entries:
            name = entry.name.lower()
            if name.startswith(".") or name in _SYSTEM_FOLDERS:
                continue
            # DirEntry.is_dir raises on a link to itself.
            if Path(entry).is_dir() if entry.is_symlink() else entry.is_dir():
                (queue.append if entry.is_symlink() else queue.appendleft)(entry.path)
            elif name[name.rfind(".") :] in suffixes:
                found.append(entry.path)
    return [Path(path) for path in sorted(found)]


def expand_paths(paths: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Files as they were typed, and each folder's images under the folder's name as typed."""
    found = []
    for typed in paths:
        path = user_path(typed)
        if path.is_dir():
            found += [str(Path(typed) / file.relative_to(path)) for file in find_files(path)]
        else:
            found.append(os.fspath(typed))
    if not found:
        raise FEDNetError(f"Found no images. Valid endings: {' '.join(sorted(SUFFIXES))}.")
    return found
