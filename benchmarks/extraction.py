"""Feature extraction from files, beside eager fp32 torch with a DataLoader.

python benchmarks/extraction.py [--device cuda] [--images N] [--data FOLDER] [NAME...]
"""

import argparse
from functools import partial

import numpy as np
import plain_script
import torch
from harness import DATA, cache_at, finish, scratch, seconds, target
from torch.utils.data import Subset
from torchvision.datasets import ImageFolder

from fednet.base.arrays import unit
from fednet.base.devices import cpu_count
from fednet.data.samples import identify
from fednet.encoders.extract import extract
from fednet.encoders.registry import make_encoders, obtain_weights


def compare(name: str, options: argparse.Namespace) -> None:
    device, size = options.device, plain_script.FAST.get(name, 224)
    model, transform = plain_script.load(name, size)
    folder = ImageFolder(options.data, transform)
    chosen = np.random.default_rng(0).permutation(len(folder))[: options.images]
    paths = [folder.samples[at][0] for at in chosen]
    workers = 1 if device == "cpu" else cpu_count()

    def eager(rows, batch_size: int) -> np.ndarray:
        return plain_script.features(
            model.to(device), Subset(folder, rows), batch_size, device, workers
        )

    sizes = (2, 4, 32) if device == "cpu" else (64, 128, 256)
    eager(chosen[: sizes[0]], sizes[0])
    runs = {batch_size: seconds(partial(eager, chosen, batch_size)) for batch_size in sizes}
    print({batch_size: f"{len(paths) / run[0]:.1f} img/s" for batch_size, run in runs.items()})
    best = min(runs, key=lambda batch_size: runs[batch_size][0])
    theirs, expected = runs[best]
    with scratch() as cache, cache_at(cache):
        (encoder,) = make_encoders([f"{name}@{size}"], {})
        obtain_weights([encoder], None)
        extract([encoder], identify([np.zeros((8, 8), np.uint8)]), device)  # loads the network
        ours, found = seconds(lambda: extract([encoder], identify(paths), device))
    cosines = (encoder.pooled(found.matrices[0]) * unit(expected)).sum(1)
    print(f"{name}: {len(paths) / ours:.1f} img/s; eager {len(paths) / theirs:.1f} (batch {best})")
    target(f"{name}, times eager", theirs / ours, at_least=1.8 if device == "cpu" else 2)
    target(f"{name}, 1 - lowest cosine to eager fp32", 1 - cosines.min(), at_most=0.001)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", default=["resnet50.a1_in1k", "densenet121.ra_in1k"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--images", type=int, default=192)
    parser.add_argument("--data", default=DATA / "scene15" / "test")
    options = parser.parse_args()
    print(torch.cuda.get_device_name() if options.device == "cuda" else "CPU", cpu_count(), "cores")
    for name in options.names:
        compare(name, options)
    finish()
