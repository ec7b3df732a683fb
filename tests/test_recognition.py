"""`--method tree`: which object, where, and when there is none."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from samples import blobs, save

from fednet import ImageIndex

CORNERS = np.array([[0, 0], [240, 0], [240, 320], [0, 320]], np.float32) - 0.5


def photo_of(cover, corners, size=(640, 480)):
    homography = cv2.getPerspectiveTransform(CORNERS, np.array(corners, np.float32))
    warped = cv2.warpPerspective(np.asarray(cover), homography, size, borderValue=(90, 90, 90))
    return Image.fromarray(warped), homography


def index_of(seeds, **options):
    index = ImageIndex("index", "tree", **options)
    index.add([save(blobs(seed), Path("covers") / f"{seed}.png") for seed in seeds])
    return index


@pytest.mark.parametrize(
    ("seeds", "options"),
    [
        ([3], {}),
        (range(14), {}),
        (range(14), {"branching": 5, "depth": 5}),
        (range(6), {"detector": "orb"}),
    ],
)
def test_an_object_is_found_with_its_true_homography(seeds, options):
    corners = [[420, 60], [520, 300], [190, 430], [110, 170]]
    photo, homography = photo_of(blobs(3), corners)
    (match,) = index_of(seeds, **options).search(photo)
    assert Path(match.path).name == "3.png"
    assert abs(match.corners - corners).max() < (5 if options.get("detector") else 2)
    assert len(match.points) == match.inliers > 20
    source = match.points[None, :, :2]
    for mapping in (homography, match.homography):
        assert abs(cv2.perspectiveTransform(source, mapping) - match.points[:, 2:]).max() < 7


def test_corners_are_in_the_pixels_of_a_large_rotated_photo(cli):
    corners = [[900, 1500], [1500, 1560], [1450, 2350], [820, 2300]]
    photo, _ = photo_of(blobs(1), corners, size=(3000, 4000))
    exif = Image.Exif()
    exif[0x0112] = 6
    photo.rotate(90, expand=True).save("photo.jpg", exif=exif)
    index_of(range(3))
    (row,) = cli("search", "index", "photo.jpg").rows
    assert list(row) == [
        "query",
        "rank",
        "path",
        "score",
        "inliers",
        "corners",
        "homography",
        "error",
    ]
    assert abs(np.array(json.loads(row["corners"])) - corners).max() < 10


def test_two_objects_in_one_photo_are_ranked_by_inliers():
    photo = Image.new("RGB", (512, 340))
    photo.paste(blobs(0), (0, 10))
    photo.paste(blobs(2).resize((150, 200)), (300, 60))
    matches = index_of(range(4)).search(photo)
    assert [Path(match.path).name for match in matches] == ["0.png", "2.png"]
    assert matches[0].inliers > matches[1].inliers


def test_among_more_copies_than_the_shortlist_holds_all_on_it_are_checked():
    index = index_of(range(4))
    index.add([save(blobs(1), Path(f"copies/{n}.jpg"), quality=60 + n) for n in range(12)])
    assert len(index.search(blobs(1).resize((600, 800)))) == 10


def test_what_is_not_indexed_gets_no_match(cli):
    index_of(range(3))
    banner = blobs(9)
    banner.paste(blobs(1).crop((0, 0, 240, 56)))
    others = {
        "another": blobs(9),
        "shared banner": banner,
        "mirrored": blobs(1).transpose(Image.Transpose.FLIP_LEFT_RIGHT),
        "blank": Image.new("RGB", (300, 300), "white"),
        "dot": Image.new("RGB", (1, 1)),
        "strip": blobs(1).resize((4000, 20)),
    }
    for name, picture in others.items():
        save(picture, Path("queries") / f"{name}.png")
    rows = cli("search", "index", "queries").rows
    assert [(row["path"], row["error"]) for row in rows] == [("", "")] * len(others)


def test_real_covers_are_recognised_and_left_out_ones_refused(data):
    index = ImageIndex("index", "tree")
    index.add(sorted((data / "covers" / "reference").iterdir())[:60:2])
    queries = sorted((data / "covers" / "queries").iterdir())[:12]
    found = [[Path(m.path).name for m in matches] for matches in index.search_many(queries)]
    assert found == [[] if at % 2 else [path.name] for at, path in enumerate(queries)]


@pytest.mark.parametrize("scene", ["boat", "graf"])
def test_oxford_corners_are_within_three_pixels(data, scene):
    first, *others = sorted((data / "oxford_affine" / scene).glob("img*"))[:3]
    index = ImageIndex("index", "tree")
    index.add(first)
    outline = np.array([[[0, 0], [1, 0], [1, 1], [0, 1]]]) * Image.open(first).size - 0.5
    for number, other in enumerate(others, 2):
        expected = cv2.perspectiveTransform(outline, np.loadtxt(first.with_name(f"H1to{number}p")))
        assert np.linalg.norm(index.search(other)[0].corners - expected[0], axis=1).mean() < 3
