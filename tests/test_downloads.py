import hashlib
import io
import shutil
import tarfile
import zipfile
from types import SimpleNamespace

import pytest

from fednet.base.errors import FEDNetError
from fednet.data.download import Remote, download
from fednet.data.mirrors import Archive, obtain

CONTENT = bytes(range(256)) * 400


@pytest.fixture
def remote(server):
    server.files["f.bin"] = CONTENT
    checksum = f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"
    return Remote(f"{server.url}/f.bin", "f.bin", checksum=checksum)


@pytest.mark.parametrize("ranges", [True, False])
def test_a_cut_download_is_never_used_and_resumes(server, remote, tmp_path, ranges):
    server.stop_at, server.ranges = 30_000, ranges
    with pytest.raises(FEDNetError) as error:
        download(remote, tmp_path)
    assert remote.url in str(error.value) and str(tmp_path / "f.bin") in str(error.value)
    assert not (tmp_path / "f.bin").exists()
    server.stop_at = None
    assert download(remote, tmp_path).read_bytes() == CONTENT
    assert server.requests[-1] == ("f.bin", "bytes=30000-")


def test_wrong_content_is_refused(server, remote, tmp_path):
    server.files["f.bin"] = CONTENT[::-1]
    with pytest.raises(FEDNetError, match="sha256"):
        download(remote, tmp_path)
    server.content_type = "text/html"
    with pytest.raises(FEDNetError, match="web page"):
        download(Remote(remote.url, "f.bin"), tmp_path)
    assert not (tmp_path / "f.bin").exists()


def test_a_file_put_by_hand_is_checked_and_used(server, remote, tmp_path):
    (tmp_path / "f.bin").write_bytes(b"other")
    with pytest.raises(FEDNetError, match="sha256"):
        download(remote, tmp_path)
    (tmp_path / "f.bin").write_bytes(CONTENT)
    assert download(remote, tmp_path) == tmp_path / "f.bin"
    assert not server.requests


def test_free_space_is_checked_first(remote, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=len(CONTENT) + 1))
    with pytest.raises(FEDNetError, match="is free"):
        download(remote, tmp_path, room_to_unpack=True)
    assert not list(tmp_path.glob("*.part"))


def test_mirrors_are_tried_in_turn_and_unsafe_archives_refused(server):
    tarred, zipped = io.BytesIO(), io.BytesIO()
    with tarfile.open(fileobj=tarred, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("../escaped.jpg"))
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr("top/a/1.jpg", "x")
        archive.writestr("../escaped.jpg", "x")
    server.files = {"unsafe.tar": tarred.getvalue(), "good.zip": zipped.getvalue()}
    names = ["dead.zip", "unsafe.tar", "good.zip"]
    mirrors = [Archive(Remote(f"{server.url}/{name}", name), "top") for name in names]
    with pytest.raises(FEDNetError, match=r"(?s)dead\.zip.*unsafe\.tar"):
        obtain("first", mirrors[:2])
    images = obtain("second", mirrors)
    assert (images / "a" / "1.jpg").exists()
    assert not list(images.parents[1].rglob("escaped.jpg"))
    asked = len(server.requests)
    assert obtain("second", mirrors) == images and len(server.requests) == asked
