from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import blobs, make_folder, read_rows, save, stripes

from fednet.audit import duplicates


@pytest.fixture
def audit(cli):
    def run(folder, ensemble="color"):
        cli("audit", folder, "--output", "out", "--ensemble", ensemble)
        found = defaultdict(list)
        for row in read_rows("out/audit.csv"):
            found[row["kind"]].append(row)
        return found

    return run


def tails(rows, *columns):
    return {tuple("/".join(Path(row[c]).parts[-3:]) for c in columns) for row in rows}


def test_each_kind_of_fault_is_found_and_no_file_changes(audit):
    root = Path("photos")
    make_folder(root / "train", counts=12)
    make_folder(root / "test", counts=3, first=50)
    save(blobs(0), root / "train/rare/0.png")
    save(blobs(0).resize((90, 120)), root / "test/rare/small.jpg", quality=40)
    save(stripes(1, 2), root / "test/down/copy.png")
    save(stripes(2, 77), root / "train/across/misfiled.png")
    (root / "train/down/broken.jpg").write_text("not a picture")

    def state():
        return {p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in root.rglob("*")}

    before, found = state(), audit(root)
    assert state() == before
    pair = "path", "other_path"
    exact, near = (
        ("test/down/copy.png", "train/down/2.png"),
        ("test/rare/small.jpg", "train/rare/0.png"),
    )
    assert tails(found["duplicate"], *pair) == {exact}
    assert near in tails(found["near_duplicate"], *pair)
    assert tails(found["leak"], *pair) >= {exact, near}
    assert tails(found["unreadable"], "path") == {("train/down/broken.jpg",)}
    assert [row["label"] for row in found["thin_class"]] == ["rare"]
    assert tails(found["wrong_label"][:1], "path", "label", "suggested_label") == {
        ("train/across/misfiled.png", "across", "slant")
    }


def test_a_folder_without_labels_is_checked_for_copies(audit):
    for name, picture in {"a": blobs(0), "b": blobs(1), "c": blobs(0)}.items():
        save(picture, Path("flat") / f"{name}.png")
    for shade in (0, 255):
        save(Image.new("L", (9, 9), shade), Path("flat") / f"{shade}.png")
    assert {kind: len(rows) for kind, rows in audit("flat").items()} == {"duplicate": 1}


def test_scene15s_known_copies_are_found(audit, data):
    found = audit(data / "scene15", "tiny")
    assert len(found["duplicate"]) == 18
    assert sum(row["split"] != row["other_split"] for row in found["duplicate"]) == 11
    assert sum(row["label"] != row["other_label"] for row in found["duplicate"]) == 1
    assert sum("same bytes" in row["detail"] for row in found["leak"]) == 11
    assert len(found["near_duplicate"]) < 45


@given(st.integers(1, 30), st.integers(1, 30), st.integers(1, 9))
def test_blocks_find_what_one_matrix_would(count, among, block):
    vectors = np.random.default_rng(count).random((count, 5))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(duplicates, "ROWS_PER_BLOCK", block)
        nearest, similarity = duplicates.earlier_copies(vectors, among)
    whole = np.tril(vectors @ vectors.T, -1)[:, :among]
    assert nearest.tolist() == whole.argmax(1).tolist()
    np.testing.assert_allclose(similarity, whole.max(1))
