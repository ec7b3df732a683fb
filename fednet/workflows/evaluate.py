"""Scoring a saved model on test images."""

from pathlib import Path
from typing import Any

import numpy as np

from fednet.base.atomic import write_json
from fednet.base.errors import FEDNetError, with_causes
from fednet.base.progress import log
from fednet.data.dataset import Dataset, DataSource, check_known_classes
from fednet.data.samples import causes_by_name
from fednet.data.sources import data_source
from fednet.ensemble.model import Model
from fednet.ensemble.saving import load_model
from fednet.reports.results import Scored, print_results, summarise
from fednet.reports.tables import write_csv
from fednet.training.cluster import Cluster
from fednet.workflows.runs import newest_model
from fednet.workflows.scored_images import TestSet, choose_test_set, training_examples


def score(model: Model, test: TestSet, device: str) -> Scored:
    names = [str(label) for label in model.classes]
    check_known_classes(test.items, names)
    if not test.items:
        raise FEDNetError("There are no test images to score.")
    samples = [item.sample for item in test.items]
    prediction = model.predict(samples, device, early_exit=False, keep_votes=True)
    unscored = test.missing | causes_by_name(samples, prediction.failures)
    rows = [row for row in range(len(samples)) if row not in prediction.failures]
    if not rows:
        raise FEDNetError(f"No test image can be read:{with_causes(unscored)}")
    if unscored:
        log.warning(f"{len(unscored)} test images are not scored:{with_causes(unscored)}")

    items = [test.items[row] for row in rows]
    numbers = {name: number for number, name in enumerate(names)}
    truth = np.array([numbers[item.label] for item in items])
    votes = {name: vote[rows] for name, vote in prediction.votes.items()}
    trained = set(model.record["training_digests"])
    seen = [item.sample.name for item in items if item.sample.digest in trained]
    departures = test.departures
    if departures is not None:
        lost = len(unscored) + len(model.record["left_out"])
        departures = departures + ([f"{lost} images are missing or unreadable"] if lost else [])
    metrics = summarise(model, votes, truth) | {
        "dataset": test.name,
        "n_test": len(items),
        "n_also_in_training": len(seen),
        "n_unscored": len(unscored),
        "benchmark": departures == [],
        "departures": departures or [],
        "unscored": unscored,
        "also_in_training": seen,
    }
    scored = [item.sample for item in items]
    return Scored(scored, truth, prediction.probabilities[rows], votes, metrics)


def title(metrics: dict[str, Any]) -> str:
    name = metrics["dataset"] + (" (not the benchmark)" if metrics["departures"] else "")
    unscored = f", {metrics['n_unscored']} more not scored" if metrics["n_unscored"] else ""
    return f"{name}: {metrics['n_test']:,} test images{unscored}"


def evaluate(
    source: DataSource | None,
    folder: Path | None,
    cluster: Cluster,
    *,
    output: Path | None = None,
    train_command: str = "fednet train",
    show_table: bool = True,
    report: bool = True,
) -> dict[str, Any]:
    """With no `source`, score the model's own data; with no `folder`, the newest model for it."""
    dataset = None
    with cluster.leader_first():
        if folder is None:
            assert source is not None
            dataset = source.load(0) if source.is_located else None
            folder = _newest(source, dataset, train_command)
        model = load_model(folder)
        dataset = dataset or _source_for(model, source).load(model.record["settings"]["seed"])
    test = choose_test_set(model, dataset)
    cluster.share([member.encoder for member in model.members], [i.sample for i in test.items])
    cluster.disband()
    scored = score(model, test, cluster.device)
    metrics = scored.metrics
    metrics["model"] = str(folder)
    if metrics["n_also_in_training"]:
        log.warning(f"{metrics['n_also_in_training']} test images are copies of training images.")
    if metrics["departures"]:
        log.warning(f"This is not the {test.name} benchmark: {'; '.join(metrics['departures'])}.")

    suffix = "" if test.is_own else f"-{dataset.fingerprint[:8]}"
    output = output or folder / f"evaluation{suffix}"
    names = [str(label) for label in model.classes]
    rows = [
        (sample.name, names[row.argmax()], f"{row.max():.6f}", names[true])
        for sample, row, true in zip(scored.samples, scored.probabilities, scored.truth)
    ]
    write_csv(output / "predictions.csv", ["path", "label", "confidence", "true_label"], rows)
    write_json(output / "metrics.json", metrics)
    if report:
        from fednet.reports.evaluation_page import write_report
        from fednet.reports.plots import save_plots

        training = training_examples(model, dataset)
        write_report(output / "report.html", title(metrics), model, scored, training)
        save_plots(output / "plots", names, scored.truth, scored.probabilities)
    if show_table:
        print_results(title(metrics), metrics)
        log.info(f"Wrote the results{', with report.html,' * report} to {output}")
    return metrics


def _newest(source: DataSource, dataset: Dataset | None, train_command: str) -> Path:
    if dataset is None:
        folder = newest_model(lambda data: data["source"]["name"] == source.name)
    else:
        content, root = dataset.fingerprint, str(dataset.root)
        folder = newest_model(lambda data: data["fingerprint"] == content)
        folder = folder or newest_model(lambda data: data["root"] == root)
    if folder is None:
        raise FEDNetError(
            f"No model has been trained on this data. Give model=DIR, or run: {train_command}"
        )
    log.info(f"Evaluating the newest model trained on this data: {folder}")
    return folder


def _source_for(model: Model, source: DataSource | None) -> DataSource:
    recorded = model.record.get("data", {}).get("source")
    if source and (source.is_located or not recorded or recorded["name"] != source.name):
        return source
    if not recorded:
        raise FEDNetError("This model records no data set. Give dataset=folder dataset.root=DIR.")
    return data_source(recorded)
