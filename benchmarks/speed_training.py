"""The parts of speed.py that train, predict, audit and export."""

import csv
import json
import os
from pathlib import Path

import harness
import inputs
import numpy as np
from harness import DATA, QUIET, SCENE15, Run, cache_at, compare, fednet, peer, python, target
from PIL import Image

ESTIMATOR = """
import sys; from pathlib import Path; from fednet import FEDNet
train, test = (sorted(Path(sys.argv[1], part).glob("*/*")) for part in ("train", "test"))
model = FEDNet(sys.argv[2]).fit(train, [path.parent.name for path in train])
print(model.score(test, [path.parent.name for path in test]))
"""
PREDICT = "import sys, fednet; fednet.FEDNet.load(sys.argv[1]).predict(sys.argv[2:])"
DINO = "vit_small_patch14_dinov2.lvd142m@126"
SIZES = {"12-megapixel photos": (4000, 3000), "thumbnails": (128, 96)}


def help_texts(_: Path) -> None:
    commands = ["", "train", "evaluate", "predict", "index", "search", "score", "audit", "export"]
    slowest = max(fednet(*command.split(), "--help", **QUIET).seconds for command in commands)
    target("the slowest --help, in seconds", slowest, at_most=0.3)


def _both_ways(job: str, root: Path, ensemble: str, theirs: Run) -> None:
    choices = "dataset=folder", f"dataset.root={root}", f"ensemble={ensemble}"
    ways = {
        "commands": lambda: harness.train_and_evaluate(root.with_suffix(".model"), *choices),
        "Python": lambda: python("-c", ESTIMATOR, root, ensemble),
    }
    for way, run in ways.items():
        with cache_at(root.with_suffix(f".{way}")):
            for state in ("cold", "warm"):
                compare(f"{job}, {way}, {state}", run(), theirs)


def few_images(folder: Path) -> None:
    for name, size in SIZES.items():
        root = folder / f"thirty-{size[0]}"
        paths, pickled = inputs.thirty(root, size), root.with_suffix(".pickle")
        _both_ways(
            f"Train and evaluate, 30 {name}", root, "fast", peer("script", "train", root, pickled)
        )
        model = root.with_suffix(".model")
        for count in (1, 30):
            theirs = peer("script", "predict", pickled, *paths[:count], **QUIET)
            ways = {"command": ["-m", "fednet", "predict", "--full"], "Python": ["-c", PREDICT]}
            for way, start in ways.items():
                with harness.scratch() as cache, cache_at(cache):
                    (cache / "compiled").symlink_to(root.with_suffix(".commands") / "compiled")
                    ours = python(*start, model, *paths[:count], **QUIET)
                compare(f"Predict {count} of the {name}, {way}", ours, theirs)


def many_classes(folder: Path) -> None:
    root, network = folder / "crops", "resnet18.a1_in1k@64"
    inputs.write_crops(root / "train", 5)
    inputs.write_crops(root / "test", 2, seed=1)
    theirs = peer("script", "train", root, folder / "crops.pickle", network)
    _both_ways("Train and evaluate, 2,779 thumbnails in 397 classes", root, network, theirs)


def _figures(model: Path) -> dict:
    return json.loads((model / "evaluation" / "metrics.json").read_bytes())


def _cold_fast(folder: Path) -> tuple[Run, Run]:
    """Training and evaluation on Scene15, run once for all the parts that need them."""
    note = folder / "fast.json"
    if not note.exists():
        with cache_at(folder / "cache"):
            trained = fednet("train", *SCENE15, "ensemble=fast", f"output={folder / 'fast'}")
            note.write_text(json.dumps([trained, fednet("evaluate", f"model={folder / 'fast'}")]))
    return tuple(Run(*run) for run in json.loads(note.read_text()))


def scene15(folder: Path) -> None:
    trained, scored = _cold_fast(folder)
    theirs = peer("script", "train", DATA / "scene15", folder / "scene15.pickle")
    (folder / "plain.json").write_text(json.dumps(theirs))
    compare("Scene15 with `fast`, commands, cold", trained + scored, theirs)
    with cache_at(folder / "cache"):
        warm = harness.train_and_evaluate(folder / "again", *SCENE15, "ensemble=fast")
        compare("Scene15 with `fast`, commands, warm", warm, theirs)
    with harness.scratch() as cache, cache_at(cache):
        for state in ("cold", "warm"):
            ours = python("-c", ESTIMATOR, DATA / "scene15", "fast")
            compare(f"Scene15 with `fast`, Python, {state}", ours, theirs)
    target("peak GB", (trained + scored).peak_gb, at_most=4)


def against_fine_tuning(folder: Path) -> None:
    trained, _ = _cold_fast(folder)
    run = peer("finetune", DATA / "scene15", folder / "finetune.json")
    theirs = json.loads((folder / "finetune.json").read_text())
    job = "Training `fast` on Scene15, cold, beside fine-tuning"
    compare(job, trained, Run(theirs["seconds"], run.peak_gb), at_least=5)
    ours = _figures(folder / "fast")["mean_class_accuracy"]
    target("accuracy", ours, at_least=theirs["mean_class_accuracy"])


def modern(folder: Path) -> None:
    """Adds SigLIP to the times of `scene15`. The peer's SigLIP is timed on a sample."""
    import early_exit
    import plain_script

    if not (folder / "plain.json").exists():
        scene15(folder)
    with cache_at(folder / "cache"):
        ours = harness.train_and_evaluate(folder / "modern", *SCENE15)
        ours = sum(_cold_fast(folder), ours)
        grid = ["classifier=mlp,svm,knn,dt", "fusion=add,average"]
        sweep = fednet("train", "-m", *SCENE15, *grid, f"output={folder / 'sweep'}")
    siglip = 4485 * early_exit.eager_seconds_per_image({plain_script.SIGLIP: 224})
    theirs = Run(json.loads((folder / "plain.json").read_text())[0] + siglip)
    compare("Scene15 with `modern`, commands, cold", ours, theirs)
    target(
        f"a warm sweep ({sweep}), as a share of that", sweep.seconds / ours.seconds, at_most=0.25
    )


def _suspects(output: Path) -> list[str]:
    rows = csv.DictReader((output / "audit.csv").read_text("utf-8").splitlines())
    return [row["path"] for row in rows if row["kind"] == "wrong_label"]


def audit(folder: Path) -> None:
    for seed in range(3):
        root, output = folder / f"flipped-{seed}", folder / f"audit-{seed}"
        flipped = inputs.flip_labels(root, 0.05, seed)
        with cache_at(folder / "audit-cache"):
            ours = fednet("audit", root, "--output", output)
        theirs = peer("audit", root, folder / "suspects.txt")
        ranked = {"ours": _suspects(output)}
        ranked["cleanlab"] = (folder / "suspects.txt").read_text().splitlines()
        if not seed:
            with harness.scratch() as own, cache_at(own / "cache"):
                alone = fednet("audit", root, "--output", own, "--ensemble", DINO)
                ranked["one backbone"] = _suspects(own)
            compare("Audit `sun8` with the peer's one backbone, cold", alone, theirs)
        if seed < 2:
            compare(f"Audit `sun8`, {'warm' if seed else 'cold'}", ours, theirs)
        found = {
            name: sum(Path(path).name in flipped for path in paths[: len(flipped)]) / len(flipped)
            for name, paths in ranked.items()
        }
        target(f"flips among as many top suspects, {found}", found["ours"], at_least=0.9)


def export(folder: Path) -> None:
    """There is no peer. The file is scored against `evaluate` on a third of the test images."""
    _cold_fast(folder)
    print("export:", fednet("export", folder / "fast", folder / "fast.onnx"))
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    session = onnxruntime.InferenceSession(folder / "fast.onnx")
    lines = (folder / "fast" / "evaluation" / "predictions.csv").read_text("utf-8").splitlines()

    def label(path: str) -> str:
        pixels = np.asarray(Image.open(path).convert("RGB"))
        return session.run(["label"], {"image": pixels[None]})[0][0]

    same = [label(row["path"]) == row["label"] for row in list(csv.DictReader(lines))[::3]]
    target(f"the same label as ONNX Runtime, of {len(same)}", np.mean(same), at_least=0.998)
