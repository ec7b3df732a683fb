import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fednet.base.errors import FEDNetError
from fednet.data.lists import read_csv

EXPECTED = [("a/1.jpg", "007"), ("a/é 2.jpg", "NA")]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("lists")
    (root / "a").mkdir()
    for path, _ in EXPECTED:
        (root / path).touch()
    return root


def read(root, content):
    (root / "list.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    listing = read_csv(root / "list.csv", root)
    parts = listing.train, listing.test
    return [[(path.relative_to(root).as_posix(), label) for path, label in part] for part in parts]


@pytest.mark.parametrize(
    "text",
    [
        "path,label\na/1.jpg,007\na/é 2.jpg,NA",
        "\ufeffPath;Label\r\na\\1.jpg;007\r\n;\r\n\r\na\\é 2.jpg;NA\r\n",
        "My photos, 2026\n\nLABEL\tnote\tFile name\n007\t\ta/1.jpg\nNA\tx\ta/é 2.jpg\n",
        'sep=,\npath, label,,\n"a/1.jpg", "007",,\n./a/é 2.jpg , NA ,,\na/1.jpg,007\n',
        "a/1.jpg,007\na/é 2.jpg,NA\n",
    ],
)
def test_saved_any_way(root, text):
    assert read(root, text) == [EXPECTED, []]


def test_a_non_breaking_space_makes_no_second_class(root):
    assert read(root, "path,label\na/1.jpg,living\xa0room")[0] == [("a/1.jpg", "living room")]


def test_split_column(root):
    text = "path,label,split\na/1.jpg,007,Train\na/é 2.jpg,NA,test\nb.jpg,NA,val"
    assert read(root, text) == [EXPECTED[:1], EXPECTED[1:]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("path,label\na/é 2.jpg,x".encode("cp1252"), "not UTF-8"),
        ("path,label\na/1.jpg,\n", "line 2: the label is empty"),
        ("path,label\na/1.jpg,x,y\n", "line 2: more cells"),
        ("path,label\na/1.jpg,x\na/1.jpg,y\n", "line 3: 1.jpg is 'x' on line 2"),
        ('path,label\na/1.jpg,"x\na/é 2.jpg,y\n', "quote"),
        ("path,label,label\na/1.jpg,x,y\n", "two columns"),
        ("what,ever\n1,2\n", "header row"),
        ("path,label\nelsewhere.jpg,x\n", "No image listed"),
    ],
)
def test_ambiguity_is_named(root, content, cause):
    with pytest.raises(FEDNetError, match=cause):
        read(root, content)


@given(st.text('ab ,;"\t|=é中', min_size=1).map(str.strip).filter(bool), st.sampled_from(",;\t"))
def test_any_label_survives_the_csv_module(root, label, delimiter):
    with (root / "written.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([["path", "label"], ["a/1.jpg", label]])
    assert read_csv(root / "written.csv", root).train == [(root / "a/1.jpg", label)]
