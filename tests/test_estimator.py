import pickle
import shutil

import numpy as np
import pytest
import standin as standins
from PIL import Image
from samples import CLASSES, labelled, read_json, save, stripes
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from fednet import FEDNet, FEDNetError
from fednet.base import versioned
from fednet.data.samples import identify
from fednet.ensemble.fusion import FUSIONS

PAIR = ["tiny", "color"]
TRAIN, TEST = labelled(8), labelled(4, first=50)


@pytest.mark.parametrize(
    "options",
    [{"classifier": name} for name in ("svm", "mlp", "knn", "dt", "logistic", "diverse")]
    + [{"fusion": name} for name in FUSIONS]
    + [{"head": True}],
    ids=str,
)
def test_every_choice_learns_and_survives_saving(tmp_path, options):
    model = FEDNet(PAIR, **options).fit(*TRAIN)
    probabilities = model.predict_proba(TEST[0])
    assert model.score(*TEST) == 1
    np.testing.assert_allclose(probabilities.sum(1), 1)
    model.save(tmp_path / "model")
    loaded = FEDNet.load(shutil.move(tmp_path / "model", tmp_path / "moved"))
    np.testing.assert_allclose(loaded.predict_proba(TEST[0]), probabilities, atol=1e-6)
    assert {p.suffix for p in (tmp_path / "moved").glob("[!.]*")} == {".json", ".safetensors"}


def test_scikit_learn_conventions(standin):
    model = FEDNet([standin, "tiny"], classifier={"name": "knn", "k": 3})
    assert clone(model).get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        model.predict(TEST[0])
    numbers = np.array([10 * CLASSES.index(label) - 5 for label in TRAIN[1]])
    assert cross_val_score(model, np.stack(TRAIN[0]), numbers, cv=2).tolist() == [1, 1]
    assert model.fit(TRAIN[0], numbers).classes_.tolist() == [-5, 5, 15]
    assert pickle.loads(pickle.dumps(model)).predict(TEST[0][:3]).tolist() == [-5, 5, 15]
    assert model.predict_proba([]).shape == (0, 3)


def test_paths_pictures_arrays_and_odd_shapes(tmp_path):
    model, picture = FEDNet(PAIR).fit(*TRAIN), TEST[0][0]
    path = save(picture, tmp_path / "a.png")
    rows = model.predict_proba([path, str(path), picture, np.asarray(picture)])
    np.testing.assert_allclose(rows, rows[[0] * 4], atol=1e-6)
    assert np.isfinite(
        model.predict_proba([Image.new("RGB", s) for s in [(1, 1), (4000, 20)]])
    ).all()


def test_the_seed_decides_and_the_order_does_not(standin, tmp_path, monkeypatch):
    def probabilities(run, seed, step):
        monkeypatch.setenv("FEDNET_CACHE", str(tmp_path / run))
        model = FEDNet(standin, seed=seed).fit(TRAIN[0][::step], TRAIN[1][::step])
        return model.predict_proba(TEST[0])

    first = probabilities("a", 0, 1)
    assert (first == probabilities("b", 0, -1)).all() and (first != probabilities("a", 1, 1)).any()


def test_the_head_does_not_leak_into_confidences():
    rng = np.random.default_rng(0)
    noise = list(rng.integers(256, size=(160, 16, 16), dtype=np.uint8))
    model = FEDNet("tiny", head={"epochs": 40}).fit(noise[:120], rng.integers(2, size=120))
    assert model.model_.held_out["full_right"].mean() < 0.68
    assert model.predict_proba(noise[120:]).max(1).mean() < 0.68


@pytest.mark.parametrize("counts", [(1, 1, 1), (1, 2, 3), (2, 2, 2), (200, 2, 2)])
def test_thin_and_unbalanced_classes_train_and_are_named(counts, caplog):
    pairs = [(stripes(k, seed), CLASSES[k]) for k, n in enumerate(counts) for seed in range(n)]
    model = FEDNet(PAIR).fit(*zip(*pairs))
    assert model.score(*TEST) == 1
    assert "Thin classes" in caplog.text and "down, slant" in caplog.text


def test_bad_input_is_named(tmp_path):
    with pytest.raises(FEDNetError, match="at least two classes"):
        FEDNet("tiny").fit(TRAIN[0], ["one"] * 24)
    with pytest.raises(FEDNetError, match="24 images and 2 labels"):
        FEDNet("tiny").fit(TRAIN[0], ["a", "b"])
    (tmp_path / "empty.jpg").touch()
    bad = [tmp_path / "empty.jpg", tmp_path / "absent.jpg"]
    model = FEDNet("tiny").fit(TRAIN[0] + bad, TRAIN[1] + ["down", "only unreadable"])
    assert set(model.left_out_) == set(map(str, bad)) and tuple(model.classes_) == CLASSES
    with pytest.raises(FEDNetError, match=r"(?s)empty\.jpg: empty.*absent\.jpg"):
        model.predict(bad + TEST[0])


def test_diverse_mixes_kinds_within_a_member():
    voters = FEDNet(PAIR, "diverse", "add").fit(*TRAIN).model_.voters
    assert [voter.inputs for voter in voters] == [[0], [0], [1], [1]]
    assert voters[0].classifier.name != voters[1].classifier.name


def test_early_exit_runs_members_on_need_and_ignores_batch_and_cache(empty_cache, monkeypatch):
    fitted = FEDNet(PAIR, early_exit=True, early_exit_budget=0.02).fit(*labelled(60, noise=500))
    model, samples = fitted.model_, identify(labelled(20, first=100, noise=500)[0])
    second, seen = model.members[1].encoder, []
    encode = second.encode
    monkeypatch.setattr(
        second, "encode", lambda rows, device: seen.extend(rows) or encode(rows, device)
    )

    cold = model.predict(samples, "cpu", early_exit=True)
    assert len(seen) == (cold.last_member == 1).sum() < len(samples)
    full = model.predict(samples, "cpu", early_exit=False, keep_votes=True)
    alone = [model.predict([sample], "cpu", early_exit=True).probabilities[0] for sample in samples]
    np.testing.assert_allclose(alone, cold.probabilities, atol=1e-4)
    np.testing.assert_allclose(model.replay_early_exit(full.votes).probabilities, alone, atol=1e-4)


def test_a_failed_save_leaves_the_earlier_model(tmp_path, monkeypatch):
    earlier = FEDNet("tiny").fit(*TRAIN)
    earlier.save(tmp_path)
    (tmp_path / "model_notes.json").write_text("mine")
    before = set(tmp_path.iterdir())

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(versioned, "write_json", full_disk)
        FEDNet("color").fit(*TRAIN).save(tmp_path)
    assert set(tmp_path.iterdir()) == before
    np.testing.assert_allclose(
        FEDNet.load(tmp_path).predict_proba(TEST[0]), earlier.predict_proba(TEST[0]), atol=1e-6
    )
    FEDNet("color").fit(*TRAIN).save(tmp_path)
    assert len(set(tmp_path.iterdir())) == len(before) and (tmp_path / "model_notes.json").exists()


def test_damaged_foreign_and_newer_folders_are_refused(tmp_path):
    model = FEDNet("tiny").fit(*TRAIN)
    model.save(tmp_path)
    manifest = tmp_path / "model.json"
    assert read_json(manifest)["format_version"] == 2
    next(tmp_path.glob("*.safetensors")).write_bytes(b"cut")
    with pytest.raises(FEDNetError, match="damaged"):
        FEDNet.load(tmp_path)
    manifest.write_text(manifest.read_text().replace('"format_version": 2', '"format_version": 3'))
    with pytest.raises(FEDNetError, match="Upgrade"):
        FEDNet.load(tmp_path)
    manifest.write_text('{"someone": "else"}')
    with pytest.raises(FEDNetError, match="not written by FEDNet"):
        model.save(tmp_path)


def test_a_model_refuses_other_weights_unless_it_holds_its_own(tmp_path, monkeypatch):
    name = standins.register(tmp_path / "w.safetensors", "swapped")
    model = FEDNet(name).fit(*TRAIN)
    expected = model.predict_proba(TEST[0])
    model.save(tmp_path / "light")
    model.save(tmp_path / "whole", with_backbones=True)
    standins.register(tmp_path / "w.safetensors", name, seed=1)
    monkeypatch.setenv("FEDNET_CACHE", str(tmp_path / "another machine"))
    with pytest.raises(FEDNetError, match="SHA-256"):
        FEDNet.load(tmp_path / "light").predict(TEST[0])
    np.testing.assert_allclose(
        FEDNet.load(tmp_path / "whole").predict_proba(TEST[0]), expected, atol=1e-5
    )
