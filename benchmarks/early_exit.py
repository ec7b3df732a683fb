"""`fednet predict` on uncached test images, beside eager torch running all four backbones.

    python benchmarks/early_exit.py [scene15 sun8]

Ours is the whole command in a new process, with compiled models but no features cached. Eager
torch does the same work on every image, so it is timed on a sample, without its start-up.
"""

import csv
import sys

import numpy as np
import plain_script
from fitting import fit, load, test_metrics
from harness import DATA, cache_at, fednet, finish, scratch, seconds, target
from sklearn.metrics import balanced_accuracy_score
from torch.utils.data import Subset
from torchvision.datasets import ImageFolder

from fednet.base.folders import cache_folder
from fednet.ensemble.saving import save_model

SAMPLE = 96


def eager_seconds_per_image(sizes: dict[str, int]) -> float:
    total = 0.0
    for name, size in sizes.items():
        model, transform = plain_script.load(name, size)
        images = ImageFolder(DATA / "scene15" / "test", transform)
        sample = Subset(images, np.random.default_rng(0).permutation(len(images))[:SAMPLE])
        plain_script.features(model, Subset(sample, range(4)))
        total += seconds(lambda: plain_script.features(model, sample))[0]  # noqa: B023
    return total / SAMPLE


def main(names: list[str]) -> None:
    eager = eager_seconds_per_image(plain_script.FAST | {plain_script.SIGLIP: 224})
    for name in names:
        dataset, compiled = load(name), cache_folder() / "compiled"
        full = test_metrics(dataset)["mean_class_accuracy"]
        with scratch() as folder:
            save_model(fit(dataset).model, folder / "model")
            (folder / "compiled").symlink_to(compiled)
            paths = [item.sample.name for item in dataset.test]
            with cache_at(folder):
                run = fednet("predict", folder / "model", *paths, "--output", folder / "out.csv")
            rows = list(csv.DictReader((folder / "out.csv").read_text().splitlines()))
        early = balanced_accuracy_score(
            [i.label for i in dataset.test], [row["label"] for row in rows]
        )
        ratio = eager * len(paths) / run.seconds
        print(
            f"{name}: {run}, {len(paths) / run.seconds:.1f} img/s; eager {1 / eager:.2f} img/s; "
            f"{ratio:.1f} times; {100 * early:.2f} against {100 * full:.2f} in full"
        )
        if name == "scene15":
            target("times eager", ratio, at_least=6)
            target("points lost", 100 * (full - early), at_most=0.2)


if __name__ == "__main__":
    main(sys.argv[1:] or ["scene15", "sun8"])
    finish()
