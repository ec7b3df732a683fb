"""Indexes: what they answer, how they follow a folder, and how they are scored."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import CLASSES, blobs, make_folder, read_json, read_rows, save, stripes
from sklearn.metrics import average_precision_score
from sklearn.metrics.pairwise import cosine_similarity, manhattan_distances
from sklearn.preprocessing import normalize

from fednet import FEDNetError, ImageIndex
from fednet.retrieval import shards
from fednet.retrieval.described import restored
from fednet.retrieval.quality import ranking_figures

METHODS = ["deep", "bow", "tfidf", "color", "tree"]


@pytest.fixture
def objects(tmp_path):
    for seed in range(8):
        save(blobs(seed), tmp_path / "objects" / "ab"[seed % 2] / f"{seed}.png")
    return tmp_path / "objects"


@pytest.fixture
def make(standin):
    def index(method, folder="index", **options):
        small = {"deep": {"encoders": [standin, "tiny"]}, "bow": {"words": 60}}
        return ImageIndex(folder, method, **small.get(method.replace("tfidf", "bow"), {}) | options)

    return index


def names(matches):
    return [Path(match.path).name for match in matches]


@pytest.mark.parametrize("method", METHODS)
def test_an_index_finds_its_own_images_also_after_moving(method, make, objects):
    index = make(method)
    assert len(index.add(objects).added) == len(index) == 8
    query = objects / "b" / "3.png"
    before = index.search(query)
    assert before[0].path == str(query)
    assert len(before) == (1 if method == "tree" else 8)
    Path("index").rename("moved")
    shutil.rmtree(objects)
    for picture in (blobs(3), np.asarray(blobs(3))):
        after = ImageIndex("moved").search(picture)
        assert [(m.path, m.score) for m in after] == [(m.path, m.score) for m in before]
    assert {file.suffix for file in Path("moved").glob("[!.]*")} == {".json", ".safetensors"}


@pytest.mark.parametrize("method", ["bow", "tfidf", "tree"])
def test_inverted_file_scores_are_those_of_dense_vectors(method, make, objects):
    index = make(
        method, **{"branching": 5, "depth": 5, "hamming": False} if method == "tree" else {}
    )
    index.add(objects / "a")
    index.add(objects)
    index.remove(objects / "a" / "2.png")
    inner, catalogue, rows = index._method, index._catalogue, np.arange(7)
    words = [inner.vocabulary.words(restored(catalogue[row]["descriptors"])) for row in rows]
    counts = np.stack([np.bincount(found, minlength=inner.vocabulary.size) for found in words])
    weighted = counts * np.log((7 + (method == "tfidf")) / (counts > 0).sum(0).clip(min=1))
    expected = {
        "bow": cosine_similarity(counts),
        "tfidf": cosine_similarity(weighted),
        "tree": 1 - manhattan_distances(normalize(weighted, "l1")) / 2,
    }
    np.testing.assert_allclose(inner.similarities(catalogue, rows), expected[method], atol=1e-6)


@pytest.mark.parametrize("method", ["color", "tree"])
def test_indexing_again_follows_the_folder(method, make, objects, monkeypatch):
    monkeypatch.setattr(shards, "MAX_SHARD_BYTES", 1)
    index = make(method)
    index.add(objects)
    manifest = Path("index/index.json").read_bytes()
    assert not index.add(objects).added
    assert Path("index/index.json").read_bytes() == manifest

    save(blobs(20), objects / "c" / "new.png")
    index.add(objects)
    assert set(json.loads(manifest)["shards"]) < set(read_json("index/index.json")["shards"])

    save(blobs(21), objects / "a" / "0.png")
    (objects / "a" / "2.png").unlink()
    (objects / "b" / "1.png").rename(objects / "b" / "renamed.png")
    changes = index.add(objects)
    assert changes.refreshed == [str(objects / "a" / "0.png")]
    assert sorted(Path(path).name for path in changes.removed) == ["1.png", "2.png"]
    assert sorted(index.paths) == sorted(map(str, objects.glob("*/*")))
    for seed, name in ((20, "new.png"), (21, "0.png"), (1, "renamed.png"), (7, "7.png")):
        assert names(index.search(blobs(seed)))[0] == name


def test_a_missing_folder_never_empties_the_index(cli, objects, tmp_path):
    cli("index", objects, "--index", "index", "--method", "color")
    (objects / "a").rename(tmp_path / "unplugged")
    (objects / "a").mkdir()
    assert "Kept 4 images" in cli("index", objects, "--index", "index").err
    objects.rename(tmp_path / "away")
    assert "Cannot find" in cli("index", objects, "--index", "index", code=2).err
    objects.mkdir()
    assert "no images" in cli("index", objects, "--index", "index", code=2).err
    assert len(ImageIndex("index")) == 8
    cli("index", "--index", "index", "--remove", objects / "a")
    assert len(ImageIndex("index")) == 4
    assert "Not in the index" in cli("index", "typo", "--index", "index", "--remove", code=2).err


def test_a_moved_collection_is_not_indexed_twice(make, objects, tmp_path):
    index = make("color")
    index.add(objects)
    index.add(objects.rename(tmp_path / "elsewhere"))
    assert sorted(index.paths) == sorted(map(str, tmp_path.glob("elsewhere/*/*")))


@pytest.mark.parametrize("method", METHODS)
def test_an_emptied_index_fills_again(method, make, objects):
    index = make(method)
    index.add(objects)
    assert len(index.remove(objects)) == 8
    with pytest.raises(FEDNetError, match="no images"):
        index.search(blobs(0))
    index.add(objects / "b")
    assert names(index.search(blobs(5)))[0] == "5.png"


def test_the_vocabulary_grows_with_the_collection(make, objects):
    index = make("tree")
    index.add(objects / "a" / "0.png")
    first = index._method.vocabulary.size
    index.add(objects)
    assert index._method.vocabulary.size > 3 * first


def test_two_open_indexes_lose_none_of_each_others_images(make, objects):
    one, other = make("color"), make("color")
    one.add(objects / "a")
    other.add(objects / "b")
    assert len(ImageIndex("index")) == 8
    assert len(one.search(blobs(0))) == 4  # its files are replaced, and still mapped


def test_the_commands_write_the_documented_columns(cli, photos):
    cli("index", photos, "--index", "index", "--method", "color", "--bins", "4")
    query = save(stripes(1, 99), Path("query.png"))
    rows = cli("search", "index", query).rows
    assert list(rows[0]) == ["query", "rank", "path", "score", "error"]
    assert [row["rank"] for row in rows] == [str(rank) for rank in range(1, 11)]
    assert {Path(row["path"]).parent.name for row in rows} == {CLASSES[1]}
    cli("search", "index", "--top", "3", query, photos, "--output", "found.csv")
    assert len(read_rows("found.csv")) == 3 * 31

    assert "All images" in cli("score", "index", "--top", "18", "--output", "scores.json").out
    figures = read_json("scores.json")
    assert (figures["precision_at_k"], figures["recall_at_k"]) == (0.5, 1)
    assert list(figures["classes"]) == list(CLASSES)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("index photos --index new --method sift", "Valid: deep, bow, tfidf, color, tree"),
        ("index photos --index new --method color --depth 3", "Unknown option depth. Valid: bins"),
        ("index photos --index new --method tree --branching 1", "Bad option branching"),
        ("index photos --index new --encoder resnet5", "Did you mean"),
        ("index photos --index index --method tree", "made with method=color"),
        ("index photos --index index --bins 4", "made with bins=8"),
        ("search nowhere photos", "not a FEDNet index"),
        ("search index", "or --text"),
        ("search index --text beach", "SigLIP"),
        ("search index photos --top 0", "from 1 up"),
        ("search index photos --report photos/down/1.png", "Name another"),
    ],
)
def test_mistakes_get_one_line(cli, arguments, message):
    cli("index", make_folder(Path("photos"), counts=2), "--index", "index", "--method", "color")
    error = cli(*arguments.split(), code=2).err
    assert message in error
    assert error.count("\n") == 1
    assert not Path("new/index.json").exists()


def test_a_damaged_or_newer_index_is_refused(make, objects):
    make("color").add(objects)
    (shard,) = Path("index").glob("index_images*")
    shard.write_bytes(shard.read_bytes()[:-5000])
    with pytest.raises(FEDNetError, match="damaged"):
        ImageIndex("index")
    Path("index/index.json").write_text(
        json.dumps(read_json("index/index.json") | {"format_version": 9})
    )
    with pytest.raises(FEDNetError, match="Upgrade"):
        ImageIndex("index")


@given(st.lists(st.booleans(), min_size=1, max_size=60).filter(any), st.integers(1, 70))
def test_average_precision_is_scikit_learns(hits, k):
    figures, ranks = ranking_figures(np.array(hits), k), -np.arange(len(hits))
    assert figures["mean_average_precision"] == pytest.approx(average_precision_score(hits, ranks))
    among_first = average_precision_score(hits[:k], ranks[:k]) if any(hits[:k]) else 0
    assert figures["map_over_hits_at_k"] == pytest.approx(among_first)
    assert figures["precision_at_k"] == pytest.approx(np.mean(hits[:k]))
    assert figures["recall_at_k"] == pytest.approx(sum(hits[:k]) / sum(hits))


def test_ties_do_not_flatter_a_score(make):
    for number in range(200):
        save(Image.new("RGB", (8, 8)), Path("blank") / f"{number // 20}" / f"{number}.png")
    index = make("bow")
    index.add("blank")
    assert index.score(19)["classes"]["0"]["precision_at_k"] < 0.4


def test_the_default_index_searches_by_words(cli, data):
    pictures = [min((data / "corel1k" / name).iterdir()) for name in ("beach", "bus", "horse")]
    cli("index", *pictures, "--index", "index")
    rows = cli(
        "search", "index", "--text", "a bus", "--text", "horses in a field", "--top", "1"
    ).rows
    assert [row["path"] for row in rows] == [str(path) for path in pictures[1:]]


@pytest.mark.parametrize("method", ["color", "tree"])
def test_an_index_in_format_1_gives_its_recorded_answers(method):
    folder = Path(__file__).with_name("index_format_1") / method
    best = ImageIndex(folder).search(blobs(1).rotate(10))[0]
    path, score = read_json(folder / "expected.json")
    assert (best.path, best.score) == (path, pytest.approx(score, abs=0.01))


@pytest.mark.parametrize("top", [1, 20, 100])
def test_ranking_across_shards_equals_one_sort_with_ties_in_order(top, make, monkeypatch):
    monkeypatch.setattr(shards, "MAX_SHARD_BYTES", 1)
    monkeypatch.setattr("fednet.retrieval.vectors.SCORES_IN_MEMORY", 32)
    colours = np.random.default_rng(0).integers(0, 2, (40, 4, 1, 3), np.uint8) * 255
    paths = [save(Image.fromarray(c), Path(f"flags/{at:02}.png")) for at, c in enumerate(colours)]
    index = make("color")
    index.add("flags")
    counts = [np.bincount(pixels[:, 0] // 255 @ [1, 2, 4], minlength=8) for pixels in colours]
    cosines = cosine_similarity(np.sqrt(counts))
    assert len(index._catalogue.shards) == 3
    for row, matches in zip(cosines, index.search_many(paths[:5], top)):
        found = [int(Path(match.path).stem) for match in matches]
        np.testing.assert_allclose(row[found], np.sort(row)[::-1][:top], atol=1e-6)
        order = [(-match.score, at) for match, at in zip(matches, found)]
        assert order == sorted(set(order))
