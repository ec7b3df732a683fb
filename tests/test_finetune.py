import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file
from samples import labelled

from fednet import FEDNet
from fednet.data.samples import identify
from fednet.training import end_to_end

TRAIN, TEST = labelled(10), labelled(3, first=50)
TUNING = {"stages": 1, "epochs": 3, "batch_size": 8, "backbone_learning_rate": 0.001}


def tuned(standin):
    return FEDNet([standin, "tiny"], finetune=TUNING).fit(*TRAIN)


def backbone_of(model):
    return next(m.encoder for m in model.model_.members if m.encoder.kind == "backbone")


def test_only_thawed_stages_change_and_they_travel_with_the_model(standin, empty_cache, tmp_path):
    model = tuned(standin)
    backbone, frozen = backbone_of(model), backbone_of(FEDNet(standin).fit(*TRAIN))
    before, after = load_file(backbone.pretrained_weights()), load_file(backbone.own_weights)
    assert (before["0.weight"] == after["model.0.weight"]).all()
    assert (before["2.weight"] != after["model.2.weight"]).any()
    assert backbone.cache_key("cpu") != frozen.cache_key("cpu")

    expected = model.predict_proba(TEST[0])
    model.save(tmp_path / "model")
    shutil.rmtree(empty_cache)
    loaded = FEDNet.load(tmp_path / "model")
    loaded.save(tmp_path / "model")
    np.testing.assert_allclose(loaded.predict_proba(TEST[0]), expected, atol=1e-5)
    assert loaded.score(*TEST) == 1


@pytest.mark.parametrize(
    ("name", "last"),
    [
        ("resnet18.a1_in1k@32", "layer4.0.conv1"),
        ("vit_small_patch14_dinov2.lvd142m@28", "blocks.11.mlp.fc2"),
        ("google/siglip-base-patch16-224@32", "head.mlp.fc2"),
    ],
)
def test_stages_cover_real_networks_in_order(name, last):
    from test_backbones import backbone

    trunk = backbone(name).network().trunk
    stages = [{id(parameter) for parameter in stage} for stage in trunk.stages()]
    assert len(stages) >= 5 and set().union(*stages) == set(map(id, trunk.parameters()))
    assert id(trunk.model.get_submodule(last).weight) in stages[-1]


def test_held_out_scores_come_only_from_images_the_backbone_never_saw(
    standin, empty_cache, monkeypatch
):
    from fednet.ensemble.fit import fit_model
    from fednet.ensemble.recipe import make_recipe
    from fednet.training.cluster import Cluster

    seen, train = set(), end_to_end.train_end_to_end

    def spy(job, *rest):
        seen.update(sample.digest for sample in job.samples)
        return train(job, *rest)

    monkeypatch.setattr(end_to_end, "train_end_to_end", spy)
    recipe = make_recipe(
        ensemble=[standin, "tiny"], classifier="svm", fusion="stack", finetune=TUNING
    )
    fit = fit_model(identify(TRAIN[0]), TRAIN[1], recipe, recipe.encoders(), Cluster("cpu"))
    held_out = {fit.samples[row].digest for row in fit.table.rows}
    assert (len(seen), len(held_out)) == (24, 6) and not seen & held_out
    assert {len(votes) for votes in fit.table.votes.values()} == {6}


def test_an_interrupted_run_resumes_from_its_last_epoch(standin, empty_cache, monkeypatch):
    epochs, step = [], end_to_end._EndToEnd.training_step

    def crashing_once(module, batch):
        epochs.append(module.current_epoch)
        if epochs == [0, 0, 0, 1, 1]:
            raise MemoryError
        return step(module, batch)

    monkeypatch.setattr(end_to_end._EndToEnd, "training_step", crashing_once)
    with pytest.raises(MemoryError):
        tuned(standin)
    assert tuned(standin).score(*TEST) == 1
    assert epochs[5:] == [1, 1, 1, 2, 2, 2]
