"""The classifiers at SUN397's size (19,850 × 1000, 397 classes), beside scikit-learn.

    python benchmarks/classifiers.py [--device cuda] [svm knn mlp dt tenfold]

The SVC and default-tree baselines take most of an hour, and so are timed once and kept.
"""

import argparse
import resource
import warnings

import numpy as np
from classifier_baselines import slow_baselines, time_estimator
from harness import cache_at, finish, scratch, seconds, target
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from synthetic import scene_like_features

import fednet.training.dense  # noqa: F401 (so that importing Lightning is not timed)
from fednet.classifiers.base import Problem
from fednet.classifiers.registry import make_classifier
from fednet.ensemble.fit_members import Fitter
from fednet.ensemble.folds import Folds
from fednet.ensemble.member import embed


def one_fit(spec, train, test, device: str) -> np.ndarray:
    classifier = make_classifier(spec)
    state = classifier.fit(Problem(*train, 0, device), classifier.candidates()[0])
    return classifier.score_rows(state, test[0], device)


def as_in_training(spec, train, test, device: str) -> np.ndarray:
    """With the choice of settings on folds, and calibration."""
    rows, labels = train
    folds = Folds.cross_validation(list(map(str, range(len(labels)))), labels, 0)
    with scratch() as cache, cache_at(cache):
        fitter = Fitter(labels, folds, 0, device)
        member = fitter.member(rows, None)
        voter = fitter.voter("", {0: member}, make_classifier(spec)).voter
    return voter.vote([], {}, {0: embed(member.embeddings[-1], test[0])}, device)


def ours(method, spec, train, test, device: str) -> dict:
    took, scores = seconds(lambda: method(spec, train, test, device))
    result = {"seconds": took, "accuracy": float((scores.argmax(1) == test[1]).mean())}
    print(f"{spec} on {device}, {len(train[1]):,} rows: {result}", flush=True)
    return result


def compare(name: str, mine: dict, theirs: dict, *, speed: float, points: float) -> None:
    print(f"scikit-learn: {theirs}")
    target(f"{name}, times scikit-learn", theirs["seconds"] / mine["seconds"], at_least=speed)
    target(f"{name}, points lost", 100 * (theirs["accuracy"] - mine["accuracy"]), at_most=points)


def peak_gb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def main(parts: list[str], device: str) -> None:
    data = scene_like_features(50, seed=0), scene_like_features(50, seed=1)
    for name, method, points in (("svm", as_in_training, 0.3), ("dt", one_fit, 0)):
        if name in parts:
            mine = ours(method, name, *data, device)
            if device == "cpu":
                target("peak GB", peak_gb(), at_most=6)
                compare(name, mine, slow_baselines()[name], speed=10, points=points)
    mlp = make_classifier("mlp")
    peers = {
        "knn": KNeighborsClassifier(10, weights="distance"),
        "mlp": MLPClassifier(
            [mlp.width],
            max_iter=mlp.epochs,
            batch_size=mlp.batch_size,
            learning_rate_init=mlp.learning_rate,
            random_state=0,
        ),
    }
    for name in [name for name in peers if name in parts]:
        # Like for like: scikit-learn's MLP has no dropout.
        mine = ours(one_fit, {"name": name, "dropout": 0} if name == "mlp" else name, *data, device)
        with warnings.catch_warnings(action="ignore"):
            compare(name, mine, time_estimator(peers[name], *data), speed=1, points=0.3)
    print(f"peak so far: {peak_gb():.2f} GB")
    if "tenfold" in parts:
        ours(one_fit, "svm", scene_like_features(500), data[1], device)
        print(f"peak with ten times the rows: {peak_gb():.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["svm", "dt", "knn", "mlp", "tenfold"])
    parser.add_argument("--device", default="cpu")
    main(**vars(parser.parse_args()))
    finish()
