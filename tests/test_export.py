"""ONNX files, run where FEDNet cannot be imported."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from conftest import examples_in
from samples import labelled, stripes

import fednet
from fednet import FEDNet
from fednet.classifiers.registry import CLASSIFIERS
from fednet.ensemble.fusion import FUSIONS

RUNNER = """
import json, os, sys
sys.modules["fednet"] = sys.modules["torch"] = None
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np, onnxruntime
session = onnxruntime.InferenceSession("model.onnx")
answers = [session.run(None, {"image": batch}) for batch in np.load("images.npz").values()]
chances, labels = (np.concatenate(column).tolist() for column in zip(*answers))
print(json.dumps([chances, labels, session.get_modelmeta().custom_metadata_map]))
"""
EVERY_KIND = {"name": "diverse", "kinds": ["svm", "mlp", "knn", "dt", "logistic"], "per_member": 5}


@pytest.mark.parametrize("fusion", sorted(FUSIONS.keys() - {"average"}))
def test_an_export_gives_the_models_probabilities(fusion, standin, cli, python):
    ensemble = [standin, "resnet18.a1_in1k@64" if fusion == "stack" else f"{standin}@24"]
    model = FEDNet(ensemble, EVERY_KIND if fusion == "stack" else "svm", fusion, head={"width": 16})
    images, labels = labelled(noise=150)
    model.fit(images, [f"{label} 厨房" for label in labels]).save("model")
    cli("export", "model", "model.onnx")

    batches = [
        np.stack([stripes(kind, 70, size, noise=300) for kind in range(count)])
        for count, size in ((3, (48, 40)), (1, (307, 131)), (4, (20, 17)))
    ]
    np.savez("images.npz", *batches)
    chances, labels, metadata = json.loads(python("-c", RUNNER).stdout)
    pictures = [picture for batch in batches for picture in batch]
    np.testing.assert_allclose(chances, model.predict_proba(pictures), atol=0.003)
    assert labels == model.predict(pictures).tolist()
    assert json.loads(metadata["classes"]) == model.classes_.tolist()
    assert "RGB" in metadata["input"]
    assert os.fsencode(Path(fednet.__file__).parent) not in Path("model.onnx").read_bytes()


def test_the_docs_example_runs(standin, cli, python):
    FEDNet(standin, head=False).fit(*labelled()).save("my_model")
    cli("export", "my_model", "my_model.onnx")
    stripes(1, 70).save("photo.jpg")
    (example,) = examples_in("export.md")
    assert python("-c", example).stdout.startswith("down {'across':")


def test_what_cannot_be_exported_is_refused_by_name(standin, cli, monkeypatch):
    @dataclass(kw_only=True)
    class Means(fednet.Classifier):
        name = "means"

        def fit(self, problem, setting):
            return {"means": np.eye(problem.n_classes, dtype="f4")[problem.labels].T @ problem.rows}

        def scores(self, state, rows):
            return rows @ state["means"].T

    class Median(fednet.Fusion):
        name = "median"

        def scores(self, state, votes):
            return np.median(np.asarray(votes), 0)

    monkeypatch.setitem(CLASSIFIERS, "means", Means)
    monkeypatch.setitem(FUSIONS, "median", Median)
    FEDNet([standin, "tiny", "color"], "means", head=False).fit(*labelled()).save("model")
    error = cli("export", "model", "model.onnx", code=2).err
    assert all(name in error for name in ("encoder tiny", "encoder color", "classifier means"))
    FEDNet(standin, "knn", "median", head=False).fit(*labelled()).save("model")
    assert "fusion median" in cli("export", "model", "model.onnx", code=2).err
    assert not Path("model.onnx").exists()
