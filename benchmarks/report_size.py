"""The report's size for 19,850 test images in 397 classes, from a model that is often wrong."""

import harness
from inputs import write_crops

if __name__ == "__main__":
    with harness.scratch() as folder, harness.cache_at(folder / "cache"):
        write_crops(folder / "crops" / "train", 2)
        write_crops(folder / "crops" / "test", 50, seed=1)
        choices = f"dataset.root={folder / 'crops'}", "ensemble=tiny", "classifier=knn"
        print(harness.train_and_evaluate(folder / "model", "dataset=folder", *choices))
        size = (folder / "model" / "evaluation" / "report.html").stat().st_size
    harness.target("report.html, in MB", size / 1e6, at_most=20)
    harness.finish()
