"""A run of SUN397's shape: 39,700 distinct crops in 397 classes, beside one a tenth its size."""

import sys
from pathlib import Path

import harness
import numpy as np
from harness import target
from inputs import write_crops

BACKBONE = "resnet18.a1_in1k@64"


def scan_and_extract(root: str) -> None:
    """Write the seconds per image beside the folder."""
    from fednet.data.samples import identify
    from fednet.data.sources import data_source
    from fednet.encoders.extract import extract
    from fednet.ensemble.recipe import make_recipe

    encoders = make_recipe(ensemble=BACKBONE, classifier="logistic", fusion="add").encoders()
    extract(encoders, identify([np.zeros((8, 8), np.uint8)]), "cpu")  # compiles the network

    def work() -> int:
        dataset = data_source({"name": "folder", "root": root, "test_fraction": 0.5}).load(0)
        return len(extract(encoders, [item.sample for item in dataset.everything], "cpu").readable)

    took, count = harness.seconds(work)
    Path(f"{root}.txt").write_text(str(took / count))


def main(folder: Path) -> None:
    per_image = {}
    for name, per_class in (("tenth", 10), ("whole", 100)):
        write_crops(folder / name, per_class)
        with harness.cache_at(folder / f"{name}-cache"):
            extraction = harness.python(__file__, folder / name)
        per_image[name] = float((folder / f"{name}.txt").read_text())
        print(f"{name}: {1000 * per_image[name]:.2f} ms an image; {extraction}", flush=True)
    data = "dataset=folder", f"dataset.root={folder / 'whole'}", "dataset.test_fraction=0.5"
    with harness.cache_at(folder / "whole-cache"):
        choices = f"ensemble={BACKBONE}", "classifier=logistic", "device=cpu"
        run = harness.train_and_evaluate(folder / "model", *data, *choices)
        again = harness.python(__file__, folder / "whole")
    found = 39_700 * float((folder / "whole.txt").read_text())
    print(f"train and evaluate: {run}; finding the cached features again: {found:.1f} s")
    target("time per image, against a tenth", per_image["whole"] / per_image["tenth"], at_most=1.2)
    target("peak GB", (extraction + run + again).peak_gb, at_most=6)


if __name__ == "__main__":
    if sys.argv[1:]:
        scan_and_extract(sys.argv[1])
    else:
        with harness.scratch() as folder:
            main(folder)
        harness.finish()
