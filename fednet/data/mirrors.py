"""Getting a benchmark's images from the first of its mirrors that works."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from filelock import FileLock

from fednet.base.errors import FEDNetError
from fednet.base.folders import data_folder
from fednet.base.hashing import fingerprint
from fednet.base.progress import log
from fednet.data.download import DownloadError, Remote, download, require_space
from fednet.data.parquet import unpack_parquet


class Mirror(Protocol):
    def is_downloaded(self, downloads: Path) -> bool: ...

    def unpack_into(self, target: Path, downloads: Path) -> Path:
        """Download and unpack; return the folder, at or below `target`, that has the images."""


@dataclass(frozen=True)
class Archive:
    remote: Remote
    inner: str = ""

    def is_downloaded(self, downloads: Path) -> bool:
        return (downloads / self.remote.filename).exists()

    def unpack_into(self, target: Path, downloads: Path) -> Path:
        archive = download(self.remote, downloads, room_to_unpack=True)
        unpack_archive(archive, target)
        if not (target / self.inner).is_dir():
            raise DownloadError(f"{archive} has no folder {self.inner}. Delete or replace it.")
        return target / self.inner


@dataclass(frozen=True)
class HubParquet:
    """A Hugging Face data set stored as parquet files."""

    repository: str
    endpoint: str | None = None

    def is_downloaded(self, downloads: Path) -> bool:
        return any((downloads / self.repository).glob("*.parquet"))

    def unpack_into(self, target: Path, downloads: Path) -> Path:
        folder, remotes = downloads / self.repository, self._remotes()
        total = sum(remote.size or 0 for remote in remotes)
        had = sum(remote.size or 0 for remote in remotes if (folder / remote.filename).exists())
        log.info(f"{self.repository}: {len(remotes)} files, {total / 1e9:.1f} GB")
        require_space(folder, 2 * total - had, f"Downloading and unpacking {self.repository}")
        unpack_parquet([download(remote, folder) for remote in remotes], target)
        return target

    def _remotes(self) -> list[Remote]:
        from huggingface_hub import HfApi, RepoFile, hf_hub_url

        hub = HfApi(self.endpoint, token=False)
        page = f"{hub.endpoint}/datasets/{self.repository}"
        try:
            tree = list(hub.list_repo_tree(self.repository, repo_type="dataset", recursive=True))
        except Exception as error:  # the hub client's network errors share no base class
            raise DownloadError(f"Could not list {page} ({type(error).__name__}).") from error
        remotes = [
            Remote(
                hf_hub_url(self.repository, file.path, repo_type="dataset", endpoint=hub.endpoint),
                Path(file.path).name,
                file.size,
                f"sha256:{file.lfs.sha256}" if file.lfs else None,
            )
            for file in tree
            if isinstance(file, RepoFile) and file.path.endswith(".parquet")
        ]
        if not remotes:
            raise DownloadError(f"{page} has no parquet files.")
        return remotes


@dataclass(frozen=True)
class _LocalFiles:
    files: Sequence[Path]

    def is_downloaded(self, downloads: Path) -> bool:
        return True

    def unpack_into(self, target: Path, downloads: Path) -> Path:
        if self.files[0].suffix == ".parquet":
            require_space(target, sum(file.stat().st_size for file in self.files), "Unpacking")
            unpack_parquet(self.files, target)
        else:
            unpack_archive(self.files[0], target)
        return target


def unpack_archive(archive: Path, target: Path) -> None:
    """Nothing lands outside `target`: zip names are cleaned, and unsafe tar members refused."""
    log.info(f"Unpacking {archive.name}")
    purpose = f"Unpacking {archive.name}"
    try:
        if archive.suffix.lower() == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                require_space(target, sum(file.file_size for file in zipped.infolist()), purpose)
                zipped.extractall(target)
        else:
            require_space(target, archive.stat().st_size, purpose)
            with tarfile.open(archive) as tarred:
                tarred.extractall(target, filter="data")
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError) as error:
        cause = str(error).splitlines()[0].rstrip(":")
        raise DownloadError(f"Cannot unpack {archive} ({cause}). Delete or replace it.") from error


def obtain(name: str, mirrors: Sequence[Mirror]) -> Path:
    """The folder of images under FEDNET_DATA, which exists only once it is whole."""
    home = data_folder() / name
    images, partial, downloads = home / "images", home / ".unpacking", home / "downloads"
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(home / ".lock"):
        if images.is_dir():
            return images
        problems = []
        for mirror in sorted(mirrors, key=lambda mirror: not mirror.is_downloaded(downloads)):
            shutil.rmtree(partial, ignore_errors=True)
            try:
                mirror.unpack_into(partial, downloads).replace(images)
                return images
            except DownloadError as error:
                problems.append(f"\n  {error}")
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    raise FEDNetError(
        f"Could not get {name}. Give dataset.root=DIR if you have a copy.{''.join(problems)}"
    )


def unpacked(name: str, files: Sequence[Path]) -> Path:
    """The images in a user's own archive or parquet files, unpacked once under FEDNET_DATA."""
    stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return obtain(f"{name}-{fingerprint(stamps)[:12]}", [_LocalFiles(files)])
