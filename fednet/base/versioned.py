"""Versioned folders: a JSON manifest that names immutable files, switched in one rename."""

import json
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fednet
from fednet.base.atomic import write_json
from fednet.base.errors import FEDNetError

# Only files named like this are ever read or deleted, whatever a manifest says.
_OWN_FILE = re.compile(r"[a-z0-9_]+\.fednet-[0-9a-f]{12}\.(safetensors|npy|json)")


@dataclass(frozen=True)
class Format:
    kind: str
    version: int

    def manifest(self, folder: Path) -> Path:
        return folder / f"{self.kind}.json"

    def read(self, folder: Path) -> dict[str, Any]:
        path = self.manifest(folder)
        if not path.is_file():
            raise FEDNetError(f"{folder} is not a FEDNet {self.kind}: it has no {path.name}.")
        try:
            manifest = json.loads(path.read_bytes())
            version = manifest["format_version"] if manifest["format"] == self._tag else None
        except (ValueError, KeyError, TypeError):
            version = None
        if not isinstance(version, int):
            raise FEDNetError(f"{path} is damaged, or was not written by FEDNet.")
        if version > self.version:
            raise FEDNetError(
                f"{folder} has format version {version}, and this FEDNet reads up to "
                f"{self.version}. Upgrade FEDNet."
            )
        return manifest

    def file(self, folder: Path, name: str) -> Path:
        if not _OWN_FILE.fullmatch(name) or not (folder / name).is_file():
            raise FEDNetError(f"The {self.kind} in {folder} is incomplete: {name} is missing.")
        return folder / name

    def check_writable(self, folder: Path) -> None:
        """Fail now, and not after the work, if saving here would fail or overwrite a stranger."""
        if folder.exists() and not folder.is_dir():
            raise FEDNetError(f"{folder} is a file; a {self.kind} is saved as a folder.")
        if self.manifest(folder).exists():
            self.read(folder)

    @contextmanager
    def writing(self, folder: Path) -> Iterator["Draft"]:
        """Hold the folder's lock, and publish the draft if the block completes and fills it."""
        from filelock import FileLock

        self.check_writable(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            draft = Draft(folder, {}, [])
            try:
                yield draft
                if draft.content:
                    header = {"format": self._tag, "format_version": self.version}
                    footer = {"fednet_version": fednet.__version__, "files": draft.files}
                    write_json(self.manifest(folder), header | draft.content | footer)
            finally:
                self._remove_unlisted(folder)

    @property
    def _tag(self) -> str:
        return f"fednet-{self.kind}"

    def _remove_unlisted(self, folder: Path) -> None:
        listed = self.read(folder)["files"] if self.manifest(folder).exists() else []
        # With the lock held, a partial file of ours is what a killed run left.
        for path in [*folder.glob(f"{self.kind}_*"), *folder.glob(f".partial-*-{self.kind}[._]*")]:
            is_ours = _OWN_FILE.fullmatch(path.name) or path.name.startswith(".partial-")
            if is_ours and path.name not in listed:
                with suppress(PermissionError):  # Windows, while a reader has it mapped
                    path.unlink()


@dataclass
class Draft:
    folder: Path
    content: dict[str, Any]
    files: list[str]

    def new_file(self, stem: str, suffix: str) -> Path:
        """A fresh path for the next version. The stem starts with the format's kind and `_`."""
        self.files.append(f"{stem}.fednet-{uuid.uuid4().hex[:12]}.{suffix}")
        return self.folder / self.files[-1]
