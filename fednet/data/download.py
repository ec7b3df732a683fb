"""Downloads that resume and are verified. A partial file never has the final name."""

import http.client
import shutil
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from fednet.base.errors import FEDNetError
from fednet.base.hashing import file_digest, fingerprint, hash_file
from fednet.base.progress import log, progress

TIMEOUT_SECONDS = 30
ATTEMPTS = 4
BLOCK_BYTES = 2**20


class DownloadError(FEDNetError):
    pass


@dataclass(frozen=True)
class Remote:
    url: str
    filename: str
    size: int | None = None
    checksum: str | None = None  # "sha256:…" or "md5:…"

    def mismatch(self, path: Path) -> str | None:
        """How the file differs from the published one, as far as is known."""
        if self.size is not None and path.stat().st_size != self.size:
            return f"it has {path.stat().st_size:,} bytes, not {self.size:,}"
        if self.checksum:
            algorithm, expected = self.checksum.split(":")
            actual = file_digest(path) if algorithm == "sha256" else hash_file(path, algorithm)
            if actual != expected:
                return f"its {algorithm} is {actual}, not {expected}"
        return None


def require_space(folder: Path, needed: int, purpose: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise FEDNetError(
            f"{purpose} needs {needed / 1e9:.1f} GB in {folder}, and {free / 1e9:.1f} GB is free. "
            "Free some space or point FEDNET_DATA elsewhere."
        )


def download(remote: Remote, folder: Path, *, room_to_unpack: bool = False) -> Path:
    """The verified file in `folder`: already there, put there by hand, or fetched now."""
    path = folder / remote.filename
    if path.exists():
        if problem := remote.mismatch(path):
            raise DownloadError(f"{path} is not {remote.url}: {problem}. Delete or replace it.")
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    # Named by URL, so that one mirror never continues another's bytes.
    partial = path.with_name(f".{fingerprint(remote.url)}.part")
    with FileLock(path.with_name(f".{path.name}.lock")):
        if path.exists():  # another run fetched it meanwhile
            return path
        try:
            _fetch(remote, partial, room_to_unpack)
            if problem := remote.mismatch(partial):
                partial.unlink()
                raise OSError(problem)
        except (OSError, http.client.HTTPException) as error:
            raise DownloadError(
                f"Could not download {remote.url} ({getattr(error, 'reason', error)}). "
                f"Fetch it by hand and save it as {path}"
            ) from error
        partial.replace(path)
    return path


def _size(partial: Path) -> int:
    return partial.stat().st_size if partial.exists() else 0


def _fetch(remote: Remote, partial: Path, room_to_unpack: bool) -> None:
    """Resume after a broken connection, as long as each attempt gets further."""
    for attempt in range(1, ATTEMPTS + 1):
        before = _size(partial)
        try:
            return _append(remote, partial, room_to_unpack)
        except urllib.error.HTTPError as error:
            if error.code != http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE or attempt == ATTEMPTS:
                raise
            if error.headers.get("Content-Range") == f"bytes */{before}":
                return  # an earlier run stopped just before the rename
            partial.unlink(missing_ok=True)
        except (OSError, http.client.HTTPException):
            if attempt == ATTEMPTS or _size(partial) <= before:
                raise


def _append(remote: Remote, partial: Path, room_to_unpack: bool) -> None:
    have = _size(partial)
    request = urllib.request.Request(
        remote.url, headers={"Range": f"bytes={have}-"} if have else {}
    )
    with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
        if response.headers.get_content_type() == "text/html":
            raise OSError("the server sent a web page")
        if response.status != http.HTTPStatus.PARTIAL_CONTENT:
            have = 0
        length = response.headers.get("Content-Length")
        total = have + int(length) if length else remote.size
        if total:
            needed = total - have + total * room_to_unpack
            require_space(partial.parent, needed, f"Downloading {remote.filename}")
        size = f"{total / 1e6:,.1f} MB" if total else "size unknown"
        log.info(f"Downloading {remote.url} ({size})")
        with (
            partial.open("ab" if have else "wb") as file,
            progress(remote.filename, total, "B", have) as bar,
        ):
            while block := response.read(BLOCK_BYTES):
                file.write(block)
                bar.update(len(block))
    if total and _size(partial) < total:
        raise OSError(f"cut short at {_size(partial):,} of {total:,} bytes")
