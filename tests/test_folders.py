import shutil
import unicodedata
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import CLASSES, make_folder

from fednet.base.errors import FEDNetError
from fednet.data.layout import read_layout
from fednet.data.sources import data_source
from fednet.data.splits import draw_split, sizes_leaving


def counts(entries):
    return dict(Counter(label for _, label in entries))


def test_clutter_and_link_loops_are_ignored(photos, tmp_path):
    make_folder(tmp_path / "neighbour")
    for name in (".DS_Store", "down/._0.png", "down/Thumbs.db", "down/notes.txt"):
        (photos / name).write_text("x")
    make_folder(photos / "__MACOSX")
    make_folder(photos / "down" / ".ipynb_checkpoints")
    for name, target in [
        ("loop", ".."),
        ("above", "../.."),
        ("self", "self"),
        ("twin", "../slant"),
    ]:
        (photos / "down" / name).symlink_to(target)
    assert counts(read_layout(photos).train) == dict.fromkeys(CLASSES, 10)


def test_a_linked_class_folder_is_read(photos, tmp_path):
    (photos / "linked").symlink_to(make_folder(tmp_path / "elsewhere", ["x"], 2) / "x")
    assert counts(read_layout(photos).train)["linked"] == 2


@pytest.mark.parametrize("wrapper", ["", "export"])
@pytest.mark.parametrize(("train", "test"), [("train", "test"), ("Train", "VAL")])
def test_given_splits(tmp_path, wrapper, train, test):
    make_folder(tmp_path / wrapper / train, counts=3)
    make_folder(tmp_path / wrapper / test, CLASSES[1:], counts=2)
    (tmp_path / wrapper / test / CLASSES[0]).mkdir()
    listing = read_layout(tmp_path)
    assert counts(listing.train) == dict.fromkeys(CLASSES, 3)
    assert counts(listing.test) == dict.fromkeys(CLASSES[1:], 2)


@pytest.mark.parametrize(
    "classes",
    [
        ["church/indoor", "church/outdoor", "market/indoor"],
        ["bus", "test", "train"],
        ["café", "厨房", "a=b, [c] ~d"],
    ],
)
def test_class_names(tmp_path, classes):
    make_folder(tmp_path / "wrapper", [unicodedata.normalize("NFD", c) for c in classes], 2)
    assert counts(read_layout(tmp_path).train) == dict.fromkeys(classes, 2)


@pytest.mark.parametrize("name", ["folder", "scene15"])
@pytest.mark.parametrize(
    ("option", "value", "size"),
    [("train_per_class", 3, 3), ("test_fraction", 0.5, 5), ("test_fraction", 0, 10)],
)
def test_sizes_that_are_asked_for_beat_a_given_split(tmp_path, name, option, value, size):
    make_folder(tmp_path / "train", counts=8)
    make_folder(tmp_path / "test", counts=2, first=8)
    dataset = data_source({"name": name, "root": str(tmp_path), option: value}).load(0)
    assert counts(dataset.train) == dict.fromkeys(CLASSES, size)


def test_images_with_no_class_folder_are_an_error(photos):
    with pytest.raises(FEDNetError, match="none in a class folder"):
        read_layout(photos / "down")


def test_a_drawn_split_follows_seed_and_content_not_names(photos, tmp_path):
    def drawn(root, seed):
        dataset = data_source({"name": "folder", "root": str(root)}).load(seed)
        assert counts(dataset.test) == dict.fromkeys(CLASSES, 2)
        return {item.sample.digest for item in dataset.test}

    copy = shutil.copytree(photos, tmp_path / "copy")
    for path in copy.rglob("*.png"):
        path.rename(path.with_stem(f"photo {9 - int(path.stem)}"))
    assert drawn(photos, 0) == drawn(copy, 0) != drawn(photos, 1)


@given(
    st.lists(st.tuples(st.integers(0, 15), st.integers(0, 3)), min_size=1, max_size=40),
    st.floats(0, 0.9),
    st.integers(0, 9),
)
def test_splits_keep_copies_together_and_every_class_in_training(images, fraction, seed):
    digests, labels = [str(d) for d, _ in images], [label for _, label in images]
    train, test = draw_split(
        digests, labels, train_sizes=sizes_leaving(fraction, labels), seed=seed
    )
    assert sorted(train + test) == list(range(len(images)))
    assert not {digests[row] for row in train} & {digests[row] for row in test}
    assert {labels[row] for row in train} == set(labels)
