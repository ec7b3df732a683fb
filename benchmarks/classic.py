"""Dense SIFT and the cold `bow` run beside OpenCV, then the accuracies of `experiment=classic`.

python benchmarks/classic.py [sift] [runs] [table]
"""

import csv
import sys
from concurrent.futures import ThreadPoolExecutor

import harness
import plain_bow
from harness import DATA, SCENE15, seconds, target

from fednet.base.devices import cpu_count
from fednet.local.dense_sift import dense_sift

LEAST = {"tiny + kNN": 22, "bow + kNN": 62, "bow + linear SVM": 76, "pyramid": 83, "fisher": 88}


def sift() -> None:
    images = [
        plain_bow.read(path) for path in sorted((DATA / "scene15" / "test").glob("*/*"))[::20]
    ]

    def ours(grey) -> int:
        return len(dense_sift(grey, plain_bow.STEP, plain_bow.BIN_SIZES, root=True)[1])

    def theirs(grey) -> int:
        return len(plain_bow.describe(grey))

    with ThreadPoolExecutor(cpu_count()) as pool:
        mine, counts = seconds(lambda: list(pool.map(ours, images)))
        peer, expected = seconds(lambda: list(pool.map(theirs, images)))
    assert counts == expected, "the grids differ"
    print(f"dense SIFT: {len(images) / mine:.0f} img/s; OpenCV {len(images) / peer:.0f} img/s")
    target("dense SIFT, times OpenCV", peer / mine, at_least=3)


def runs() -> None:
    with harness.scratch() as folder, harness.cache_at(folder / "cache"):
        choices = "ensemble=bow", "classifier.kernel=linear", "device=cpu"
        ours = harness.train_and_evaluate(folder / "model", *SCENE15, *choices)
        plain = harness.peer("bow", DATA / "scene15")
        harness.compare("Scene15 with `bow`, cold", ours, plain, at_least=3)
        target("peak GB", ours.peak_gb, at_most=2)


def table() -> None:
    with harness.scratch() as folder:
        print(harness.fednet("train", "experiment=classic", *SCENE15, f"output={folder}"))
        for row in csv.DictReader((folder / "table.csv").read_text("utf-8").splitlines()):
            target(row["Pipeline"], float(row["FEDNet"]), at_least=LEAST[row["Pipeline"]])


if __name__ == "__main__":
    for part in sys.argv[1:] or ["sift", "runs", "table"]:
        globals()[part]()
    harness.finish()
