"""Experiments: many models on the same data, ending in one table."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from fednet.base.atomic import write_json
from fednet.base.errors import choose
from fednet.base.options import Choices, Count, Spec, configure, expand
from fednet.base.progress import log
from fednet.data.dataset import Dataset, DataSource
from fednet.data.sun397 import Sun397
from fednet.encoders.base import Encoder
from fednet.encoders.deep.backbone import Backbone
from fednet.encoders.registry import fit_encoder
from fednet.ensemble.fit import JOINED
from fednet.ensemble.recipe import Recipe, make_recipe
from fednet.reports.tables import percent, print_table, write_for_papers
from fednet.training.cluster import Cluster
from fednet.workflows.evaluate import score
from fednet.workflows.runs import new_folder
from fednet.workflows.scored_images import TestSet
from fednet.workflows.train import checked_encoders, fit_dataset

Vary = Callable[..., Recipe]  # the run's recipe, with some choices changed


@dataclass
class Results:
    caption: str
    header: list[str]
    rows: list[list[str]]
    runs: list[dict[str, Any]]


def _run(
    dataset: Dataset, recipe: Recipe, encoders: Sequence[Encoder], cluster: Cluster
) -> dict[str, Any]:
    model = fit_dataset(dataset, recipe, encoders, cluster).model
    test = TestSet(dataset.name, dataset.test, True, dataset.departures)
    return score(model, test, cluster.device).metrics | {"settings": recipe.settings}


def _data_name(runs: list[dict[str, Any]]) -> str:
    departures = dict.fromkeys(found for run in runs for found in run["departures"])
    return runs[0]["dataset"] + (
        f" (not the benchmark: {'; '.join(departures)})" if departures else ""
    )


def _spread(values: list[float]) -> str:
    deviation = f" ± {percent(float(np.std(values, ddof=1)))}" if len(values) > 1 else ""
    return percent(float(np.mean(values))) + deviation


@dataclass(kw_only=True)
class Grid:
    """Classifiers × fusions over several splits, as in the paper."""

    splits: Count
    split: Literal["seeded", "auto"]
    classifiers: Choices[str]
    fusions: Choices[str]
    published: dict[str, dict[str, dict[str, float]]]  # data set → row → classifier → percent

    def run(self, source: DataSource, vary: Vary, cluster: Cluster) -> Results:
        first = vary().seed
        grid = [
            [
                vary(seed=first + number, classifier=kind, fusion=rule)
                for kind in self.classifiers
                for rule in self.fusions
            ]
            for number in range(self.splits)
        ]
        with cluster.leader_first():
            encoders = checked_encoders(source, grid[0][0])
            datasets = [self._source(source, n).load(first + n) for n in range(self.splits)]
            backbones = [e for e in grid[0][0].frozen(encoders) if isinstance(e, Backbone)]
            for backbone in backbones:
                fit_encoder(backbone, [i.sample for i in datasets[0].train], first, cluster.device)
        used = [item.sample for dataset in datasets for item in dataset.train + dataset.test]
        cluster.share(backbones, used)
        cluster.disband()
        runs = []
        for number, (dataset, recipes) in enumerate(zip(datasets, grid), 1):
            log.info(f"Split {number} of {self.splits}")
            runs += [_run(dataset, recipe, recipe.encoders(), cluster) for recipe in recipes]
        return self._tabulate(runs)

    def _source(self, source: DataSource, number: int) -> DataSource:
        if self.split == "auto" and isinstance(source, Sun397):
            return replace(source, split="auto", partition=number % 10 + 1)
        return replace(source, split=self.split)

    def _tabulate(self, runs: list[dict[str, Any]]) -> Results:
        singles: dict[str, Any] = defaultdict(lambda: defaultdict(dict))
        fusions: dict[str, Any] = defaultdict(lambda: defaultdict(dict))
        for run in runs:
            kind, seed = run["settings"]["classifier"]["name"], run["settings"]["seed"]
            fusions[f"Fusion: {run['fusion']}"][kind][seed] = run["mean_class_accuracy"]
            for name, figures in run["members"].items():
                if name != JOINED:
                    singles[name][kind][seed] = figures["mean_class_accuracy"]
        rows = [
            [
                name,
                *(_spread(list(cells[k].values())) if k in cells else "" for k in self.classifiers),
            ]
            for name, cells in (singles | fusions).items()
        ]
        if all(run["benchmark"] for run in runs):
            for name, cells in self.published.get(runs[0]["dataset"], {}).items():
                rows.append(
                    [name, *(f"{cells[k]:.2f}" if k in cells else "" for k in self.classifiers)]
                )
        caption = (
            f"{_data_name(runs)}: mean per-class accuracy in percent, as mean ± standard "
            f"deviation over {self.splits} splits"
        )
        return Results(caption, ["", *self.classifiers], rows, runs)


@dataclass(kw_only=True)
class Pipelines:
    """Named choices of ensemble and classifier, on one split."""

    pipelines: dict[str, dict[str, Any]]
    published: dict[str, dict[str, str]]  # data set → pipeline → figure

    def run(self, source: DataSource, vary: Vary, cluster: Cluster) -> Results:
        recipes = [vary(**choices) for choices in self.pipelines.values()]
        cluster.disband()
        encoders = [checked_encoders(source, recipe) for recipe in recipes]
        dataset = source.load(recipes[0].seed)
        runs = [_run(dataset, *pipeline, cluster) for pipeline in zip(recipes, encoders)]
        published = self.published.get(dataset.name, {}) if runs[0]["benchmark"] else {}
        rows = [
            [name, published.get(name, ""), percent(run["mean_class_accuracy"])]
            for name, run in zip(self.pipelines, runs)
        ]
        caption = f"{_data_name(runs)}: mean per-class accuracy in percent"
        return Results(caption, ["Pipeline", "Published course projects", "FEDNet"], rows, runs)


EXPERIMENTS: dict[str, type[Grid] | type[Pipelines]] = {"paper": Grid, "classic": Pipelines}


def run_experiment(
    spec: Spec, source: DataSource, choices: dict[str, Any], cluster: Cluster, output: Path | None
) -> None:
    """`choices` are `make_recipe`'s arguments, which the experiment varies."""
    name, options = expand("", spec)
    kind: Any = choose("experiment", name, EXPERIMENTS)

    def vary(**changes: Any) -> Recipe:
        for group, change in changes.items():  # keep the user's options for the kind they name
            given = choices[group]
            if isinstance(given, dict) and given.get("name") == change:
                changes[group] = given
        return make_recipe(**choices | changes)

    results = configure(kind, options, "experiment.").run(source, vary, cluster)
    output = output or new_folder(Path("outputs") / f"{name}-{source.name}")
    write_for_papers(output / "table", results.caption, results.header, results.rows)
    write_json(output / "runs.json", results.runs)
    print_table(results.caption, results.header, results.rows)
    log.info(f"Wrote table.md, table.csv, table.tex and runs.json to {output}")
