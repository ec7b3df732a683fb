"""Which images a model is scored on: its own test part, or a new folder."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fednet.base.errors import FEDNetError
from fednet.base.progress import log
from fednet.data.dataset import Dataset, Item, few_of_each
from fednet.data.samples import Sample
from fednet.ensemble.model import Model


@dataclass
class TestSet:
    name: str
    items: list[Item]
    is_own: bool  # the test part that was set aside when the model was trained
    departures: list[str] | None  # as in Dataset
    missing: dict[str, str] = field(default_factory=dict)


def choose_test_set(model: Model, dataset: Dataset) -> TestSet:
    trained = set(model.record["training_digests"])
    data = model.record.get("data", {"test": []})
    present = {item.sample.digest for item in dataset.everything}
    own_test = {digest for digest, _, _ in data["test"]} - trained
    has_training_data = 2 * len(trained & present) >= len(trained)
    if has_training_data and own_test & present:
        return _own(data, dataset)
    if dataset.given_split:
        chosen = TestSet(dataset.name, dataset.test, False, dataset.departures)
    else:
        whole = None if dataset.departures is None else ["all of its images are scored"]
        chosen = TestSet(dataset.name, dataset.everything, False, whole)
    new = [item for item in chosen.items if item.sample.digest not in trained]
    if all(item.sample.name in model.record["left_out"] for item in new):
        raise FEDNetError(
            f"The model was trained on every image to score in {dataset.root}. "
            "Give dataset.root a folder of new images."
        )
    if has_training_data and not dataset.given_split:
        log.warning(f"Scoring only the {len(new):,} images that the model was not trained on.")
        chosen.items = new
    if chosen.departures is not None:
        chosen.departures = [*chosen.departures, "the model was not trained on this split"]
    return chosen


def training_examples(model: Model, dataset: Dataset) -> dict[int, list[Sample]]:
    """A few training images by class number: from this data, or else from where they were."""
    numbers = {str(label): number for number, label in enumerate(model.classes)}
    trained = set(model.record["training_digests"])
    present = [i for i in dataset.everything if i.sample.digest in trained and i.label in numbers]
    recorded = [
        Item(Sample(Path(path), path, digest), label)
        for digest, label, path in model.record.get("data", {}).get("examples", [])
    ]
    examples: dict[int, list[Sample]] = defaultdict(list)
    for sample, label in few_of_each([*few_of_each(present), *recorded]):
        examples[numbers[label]].append(sample)
    return examples


def _own(data: dict[str, Any], dataset: Dataset) -> TestSet:
    """Find the recorded test images by content, wherever they now lie."""
    changed = dataset.fingerprint != data["fingerprint"]
    follow_folder = changed and data["given_split"] and dataset.given_split
    copies: dict[str, list[Item]] = defaultdict(list)
    for item in dataset.test if follow_folder else dataset.everything:
        copies[item.sample.digest].append(item)
    chosen = TestSet(dataset.name, [], True, data["departures"])
    for digest, label, path in data["test"]:
        if not copies[digest]:
            chosen.missing[path] = "gone or changed since training"
            continue
        best = max(copies[digest], key=lambda item: (item.label == label, _overlap(item, path)))
        copies[digest].remove(best)
        chosen.items.append(best)
    if follow_folder:
        chosen.items = dataset.test
        here = {item.sample.name for item in dataset.test}
        chosen.missing = {path: why for path, why in chosen.missing.items() if path not in here}
    if changed:
        scored = "its test folder as it is now" if follow_folder else "the recorded test part"
        log.warning(f"{dataset.root} has changed since training. Scoring {scored}.")
        if chosen.departures is not None:
            chosen.departures = [*chosen.departures, "the images have changed since training"]
    return chosen


def _overlap(item: Item, path: str) -> list[bool]:
    """Orders copies of one picture by how much of the end of their path is the recorded one."""
    return [a == b for a, b in zip(Path(item.sample.name).parts[::-1], Path(path).parts[::-1])]
