"""Training on a data set's training part, and saving the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fednet.base.folders import user_path
from fednet.base.options import option_names
from fednet.base.progress import log
from fednet.data.dataset import Dataset, DataSource, Item, check_known_classes, few_of_each
from fednet.encoders.base import Encoder
from fednet.ensemble.fit import Fit, fit_model
from fednet.ensemble.recipe import Recipe
from fednet.ensemble.saving import MODEL, save_model
from fednet.reports.results import print_results, summarise
from fednet.training.cluster import Cluster
from fednet.workflows.runs import new_folder, register


@dataclass(kw_only=True)
class Saving:
    output: Path | None = None
    with_backbones: bool = False
    sweep: bool = False


def checked_encoders(source: DataSource, recipe: Recipe) -> list[Encoder]:
    """The encoders, after the quick checks and before any image is downloaded or read."""
    source.check()
    return recipe.encoders()


def fit_dataset(
    dataset: Dataset, recipe: Recipe, encoders: Sequence[Encoder], cluster: Cluster
) -> Fit:
    labels = [item.label for item in dataset.train]
    check_known_classes(dataset.test, labels)
    samples = [item.sample for item in dataset.train]
    return fit_model(samples, labels, recipe, encoders, cluster, dataset.unreadable)


def train(source: DataSource, recipe: Recipe, cluster: Cluster, saving: Saving) -> Path:
    if saving.output:
        MODEL.check_writable(saving.output)
    with cluster.leader_first():
        encoders = checked_encoders(source, recipe)
        dataset = source.load(recipe.seed)
    log.info(
        f"{dataset.name}: {len(dataset.train):,} training and {len(dataset.test):,} test images "
        f"({'given split' if dataset.given_split else f'split drawn with seed {recipe.seed}'}), "
        f"{len({item.label for item in dataset.train})} classes, on {cluster.device}"
    )
    if dataset.departures:
        log.warning(f"This is not the {dataset.name} benchmark: {'; '.join(dataset.departures)}.")
    model, table, _ = fit_dataset(dataset, recipe, encoders, cluster)
    model.record["data"] = _describe(source, dataset, model.record["left_out"]) | {
        "sweep": saving.sweep
    }
    if len(table.rows):
        model.record["held_out"] = summarise(model, table.votes, table.labels)
    folder = saving.output or new_folder(Path("outputs") / dataset.name)
    save_model(model, folder, with_backbones=saving.with_backbones)
    if not saving.sweep:
        register(folder)
        if len(table.rows):
            title = f"Held-out results on {len(table.rows):,} training images"
            print_results(title, model.record["held_out"])
        log.info(f"Saved the model in {folder}")
    return folder


def _describe(source: DataSource, dataset: Dataset, left_out: dict[str, str]) -> dict[str, Any]:
    options = {name: getattr(source, name) for name in option_names(source)}
    for name in ("root", "file", "lists"):
        if options.get(name):
            options[name] = str(user_path(options[name]))
    return {
        "source": {"name": source.name} | options,
        "root": str(dataset.root),
        "fingerprint": dataset.fingerprint,
        "given_split": dataset.given_split,
        "departures": dataset.departures,
        "test": _listed(dataset.test),
        "examples": _listed(
            few_of_each([i for i in dataset.train if i.sample.name not in left_out])
        ),
    }


def _listed(items: Sequence[Item]) -> list[list[str]]:
    return [[item.sample.digest, item.label, item.sample.name] for item in items]
