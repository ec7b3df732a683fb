"""Fitting and scoring in this process, for the benchmarks that measure accuracy."""

import logging

from harness import DATA

from fednet.base.devices import resolve_device
from fednet.data.sources import data_source
from fednet.ensemble.recipe import make_recipe
from fednet.training.cluster import Cluster
from fednet.workflows.evaluate import score
from fednet.workflows.scored_images import TestSet
from fednet.workflows.train import fit_dataset

DEVICE = resolve_device("auto")
logging.getLogger("fednet").setLevel(logging.ERROR)


def load(name: str, seed: int = 0, **options):
    kind = "scene15" if name == "scene15" else "folder"
    return data_source({"name": kind, "root": str(DATA / name)} | options).load(seed)


def fit(dataset, seed: int = 0, **choices):
    defaults = {"ensemble": "modern", "classifier": "svm", "fusion": "auto"}
    recipe = make_recipe(seed=seed, **defaults | choices)
    return fit_dataset(dataset, recipe, recipe.encoders(), Cluster(DEVICE))


def test_metrics(dataset, seed: int = 0, **choices) -> dict:
    model = fit(dataset, seed, **choices).model
    return score(model, TestSet(dataset.name, dataset.test, True, None), DEVICE).metrics
