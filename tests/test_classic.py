import tracemalloc

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from samples import blobs, labelled, read_rows, stripes
from scipy.spatial.distance import cdist
from skimage.feature import fisher_vector
from sklearn.datasets import load_sample_image
from sklearn.mixture import GaussianMixture

from fednet import FEDNet
from fednet.base.arrays import unit
from fednet.data.samples import identify
from fednet.encoders.classic.bag_of_words import BagOfWords, SpatialPyramid
from fednet.encoders.classic.fisher import fisher_gradients
from fednet.encoders.classic.kernel_maps import kernel_map
from fednet.encoders.classic.pixels import ColourHistogram, TinyImage
from fednet.encoders.extract import extract
from fednet.local.dense_sift import dense_sift
from fednet.local.features import LocalFeatures
from fednet.local.vocabulary import Vocabulary

PHOTO = Image.fromarray(load_sample_image("china.jpg")).resize((240, 160))
SMALL = {"descriptors": 2000, "scales": [6]}
RNG = np.random.default_rng


@pytest.mark.parametrize("bin_size", [4, 6, 8])
@pytest.mark.parametrize("root", [False, True])
def test_dense_sift_matches_opencv(bin_size, root):
    grey = np.asarray(PHOTO.convert("L"))
    centres, ours = dense_sift(grey, 7, [bin_size], root=root, sigma=1.6)
    keypoints = [cv2.KeyPoint(float(x), float(y), bin_size / 1.5, 0) for x, y in centres]
    theirs = cv2.SIFT_create().compute(grey, keypoints)[1]
    cosines = (ours * unit(np.sqrt(theirs) if root else theirs)).sum(1)
    assert np.median(cosines) > 0.995 and np.quantile(cosines, 0.05) > 0.98


def test_tiny_and_colour():
    tiny = TinyImage().prepare(PHOTO)
    assert (tiny.shape, tiny.mean(), tiny @ tiny) == (
        (256,),
        pytest.approx(0, abs=1e-6),
        pytest.approx(1),
    )
    expected = cv2.calcHist([np.asarray(PHOTO)], [0, 1, 2], None, [8] * 3, [0, 256] * 3).ravel()
    np.testing.assert_allclose(
        ColourHistogram().prepare(PHOTO), expected / expected.sum(), atol=1e-6
    )


def test_flat_vocabularies_give_the_nearest_word():
    floats, binary = (
        RNG(0).random((400, 16), np.float32),
        RNG(0).integers(256, size=(400, 4), dtype="u1"),
    )
    for descriptors, vectors, metric in (
        (floats, floats, "euclidean"),
        (binary, np.unpackbits(binary, axis=1), "hamming"),
    ):
        vocabulary = Vocabulary.learn(descriptors, branching=20, seed=0)
        distances = cdist(vectors, vocabulary.centres[1:], metric)
        np.testing.assert_allclose(
            distances[np.arange(400), vocabulary.words(descriptors)], distances.min(1)
        )


def test_a_tree_descends_to_the_nearest_child():
    descriptors = RNG(0).random((150, 8), np.float32)
    tree = Vocabulary.learn(descriptors, branching=4, depth=4, seed=0)
    leaves = np.flatnonzero(tree.children[:, 1] == 0)
    for descriptor, word in zip(descriptors, tree.words(descriptors)):
        node = 0
        while tree.children[node, 1]:
            first, count = tree.children[node]
            node = first + cdist([descriptor], tree.centres[first : first + count]).argmin()
        assert leaves[word] == node


@pytest.mark.parametrize(
    ("kernel", "exact", "tolerance"),
    [
        ("hellinger", lambda a, b: np.sqrt(a * b), 1e-5),
        ("chi2", lambda a, b: 2 * a * b / (a + b), 0.05),
        ("intersection", np.minimum, 0.05),
    ],
)
def test_kernel_maps_approximate_their_kernels(kernel, exact, tolerance):
    histograms = RNG(0).dirichlet(np.full(200, 0.7), 20).astype(np.float32)
    mapped, expected = (
        kernel_map(histograms, kernel),
        exact(histograms[:, None], histograms).sum(2),
    )
    pairs = np.triu_indices(20, 1)
    np.testing.assert_allclose((mapped @ mapped.T)[pairs], expected[pairs], rtol=tolerance)


def test_pyramid_cells_and_weights():
    pyramid = SpatialPyramid(cells="grid", words=2)
    pyramid.arrays = pyramid.learn(None, np.eye(2, dtype=np.float32), 0)
    histogram = (
        pyramid.pool(np.array([[0.9, 0.3]]), np.eye(2, dtype=np.float32)[:1]).reshape(21, 2).sum(1)
    )
    assert {at: histogram[at] for at in np.flatnonzero(histogram)} == {0: 0.25, 2: 0.25, 12: 0.5}


def test_further_choices_are_the_nearest_siblings():
    points = RNG(0).normal(size=(3000, 64)).astype(np.float32)
    vocabulary = Vocabulary.learn(points, branching=24, depth=2, seed=0)
    queries, axes = points[:50], np.eye(64, dtype=np.float32)
    words, signatures = (part.reshape(3, 50) for part in vocabulary.embed(queries, axes, 3))
    leaves = vocabulary.centres[25:]
    for at, branch in enumerate(cdist(queries, vocabulary.centres[1:25]).argmin(1)):
        siblings = 24 * branch + np.arange(24)
        nearest = siblings[cdist(queries[at : at + 1], leaves[siblings])[0].argsort()[:3]]
        assert words[:, at].tolist() == nearest.tolist()
        bits = np.unpackbits(signatures[:, at].copy().view(np.uint8)).reshape(3, 64)
        assert (bits == (queries[at] > leaves[nearest])).all()


def test_pyramid_bands():
    pyramid = SpatialPyramid(words=2)
    pyramid.arrays = pyramid.learn(None, np.eye(2, dtype=np.float32), 0)
    histogram = pyramid.pool(np.array([[0.9, 0.3]]), np.eye(2, dtype=np.float32)[:1])
    np.testing.assert_allclose(3 * histogram.reshape(7, 2).sum(1), [1, 1, 0, 0, 1, 0, 0])


def test_mirrored_dense_features_are_the_same():
    features = LocalFeatures(step=4, scales=[4], mirror=True)
    picture = blobs(0, size=(133, 133))  # the grid is then symmetric
    (places, rows), (_, mirrored) = map(features.compute, (picture, ImageOps.mirror(picture)))
    side = round(len(rows) ** 0.5)
    gaps = abs(rows.reshape(side, side, -1) - mirrored.reshape(side, side, -1)[:, ::-1])
    assert np.median(gaps.max(2)) < 0.01
    across = places[:side, 0]
    np.testing.assert_allclose(across, across[::-1], atol=1e-5)


def test_fisher_gradients_equal_scikit_images():
    points = RNG(0).normal(size=(500, 6))
    mixture = GaussianMixture(4, covariance_type="diag", random_state=0).fit(points)
    expected = fisher_vector(points[:80], mixture)[4:].reshape(2, -1) * [[1], [-1]]  # its sign
    ours = fisher_gradients(points[:80], mixture.weights_, mixture.means_, mixture.covariances_)
    np.testing.assert_allclose(ours, expected.ravel(), atol=1e-8)


@pytest.mark.parametrize(
    "spec",
    [
        {"name": "bow", "words": 30},
        {"name": "bow", "words": 30, "detector": "sift", "contrast": 0.01},
        {"name": "bow", "words": 30, "detector": "orb"},
        {"name": "pyramid", "words": 10, "kernel": "intersection"},
        {"name": "fisher", "gaussians": 4, "dimensions": 16},
    ],
    ids=str,
)
def test_local_encoders_train_save_and_take_blank_pictures(spec, tmp_path, monkeypatch):
    model = FEDNet([spec | SMALL, "color"]).fit(*labelled(5, noise=40))
    assert "hidden_weight" not in model.model_.members[1].embedding
    images, labels = labelled(2, first=50, noise=40)
    assert model.score(images, labels) == 1
    images += [Image.new("RGB", size, "grey") for size in ((1, 1), (4000, 20), (200, 200))]
    expected = model.predict_proba(images)
    assert np.isfinite(expected).all()
    model.save(tmp_path / "model")
    monkeypatch.setenv("FEDNET_CACHE", str(tmp_path / "cache"))
    np.testing.assert_allclose(
        FEDNet.load(tmp_path / "model").predict_proba(images), expected, atol=1e-4
    )


def test_the_vocabulary_is_in_the_key_and_descriptors_are_not_kept(empty_cache):
    first, second = BagOfWords(words=8, **SMALL), BagOfWords(words=8, **SMALL)
    first.fit(identify(labelled(2)[0]), 0)
    second.fit(identify(labelled(2, first=2)[0]), 0)
    assert first.cache_key("cpu") != second.cache_key("cpu")
    samples = identify([stripes(0, seed) for seed in range(600)])
    tracemalloc.start()
    extract([first], samples, "cpu")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(samples) * first.compute(samples[0].read())[1].nbytes * 0.75


def test_the_classic_experiment_writes_one_table(cli, tmp_path):
    from samples import make_folder

    cli(
        "train",
        "experiment=classic",
        "dataset=folder",
        f"dataset.root={make_folder(tmp_path, counts=4)}",
        "output=out",
    )
    rows = read_rows("out/table.csv")
    assert [row["Pipeline"] for row in rows] == [
        "tiny + kNN",
        "bow + kNN",
        "bow + linear SVM",
        "pyramid",
        "fisher",
    ]
    assert {row["FEDNet"] for row in rows} == {"100.00"}
