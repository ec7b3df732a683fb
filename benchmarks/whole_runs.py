"""Whole runs on Scene15, from an empty cache, with the weights already downloaded.

    python benchmarks/whole_runs.py [CACHE]     CACHE is a new folder in which to keep the cache

`modern` follows `fast` on the same cache, so it runs SigLIP alone. That takes less than a cold
`modern` run, and the sweep is held to a quarter of this shorter time.
"""

import sys
from pathlib import Path

import harness
from harness import SCENE15, fednet, target, train_and_evaluate


def main(folder: Path) -> None:
    cache = Path(sys.argv[1]) if sys.argv[1:] else folder / "cache"
    cache.mkdir()
    with harness.cache_at(cache):
        fast = train_and_evaluate(folder / "fast", *SCENE15, "ensemble=fast")
        plain = harness.python(
            Path(__file__).with_name("plain_script.py"), harness.DATA / "scene15"
        )
        print(f"cold fast: {fast}; plain script: {plain}")
        target("cold fast run, times the plain script", plain.seconds / fast.seconds, at_least=1.5)

        modern = train_and_evaluate(folder / "modern", *SCENE15)
        print(f"modern after fast: {modern}", flush=True)
        grid = ["classifier=mlp,svm,knn,dt", "fusion=add,average"]
        sweep = fednet("train", "-m", *SCENE15, *grid, f"output={folder / 'sweep'}")
    print(f"warm sweep: {sweep}")
    target("sweep, as a share of the modern run", sweep.seconds / modern.seconds, at_most=0.25)
    target("peak GB", (fast + modern + sweep).peak_gb, at_most=4)


if __name__ == "__main__":
    with harness.scratch() as folder:
        main(folder)
    harness.finish()
