"""Accuracy on test images, in percent (mean per class). It uses the ordinary feature cache.

python benchmarks/accuracy.py [add splits others few agreement]
"""

import sys

import numpy as np
from fitting import DEVICE, fit, load, test_metrics
from harness import finish, target
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from fednet.classifiers.base import Problem
from fednet.classifiers.registry import make_classifier
from fednet.encoders.extract import extract
from fednet.ensemble.recipe import make_recipe

SEEDS = range(5)
SIGLIP = "google/siglip-base-patch16-224"  # the best single backbone on held-out training images


def points(figures: dict) -> float:
    return 100 * figures["mean_class_accuracy"]


def show(name: str, metrics: dict) -> dict:
    members = {member[:12]: round(points(m), 2) for member, m in metrics["members"].items()}
    early = metrics["early_exit"]
    print(
        f"{name}: {points(metrics):.2f}, ECE {metrics['expected_calibration_error']:.4f}, exit "
        f"{points(early):.2f} at {early['share_of_cost']:.1%} of the cost, {members}",
        flush=True,
    )
    return metrics


def near_best_member(name: str, runs: list[dict]) -> None:
    members = [np.mean([points(run["members"][m]) for run in runs]) for m in runs[0]["members"]]
    lead = np.mean([points(run) for run in runs]) - max(members)
    target(f"{name}, points above the best member", lead, at_least=-0.2)


def add() -> None:
    """The paper's method on the given split."""
    for ensemble, least in (("modern", 97.0), ("fast", 95.7)):
        choices = {"ensemble": ensemble, "fusion": "add"}
        metrics = show(f"{ensemble}, add", test_metrics(load("scene15"), **choices))
        show(f"{ensemble}, add, no head", test_metrics(load("scene15"), head=False, **choices))
        target(f"{ensemble} with add", points(metrics), at_least=least)
        near_best_member(ensemble, [metrics])


def splits() -> None:
    """The defaults on five seeded splits, and on the given one."""
    show("given split", test_metrics(load("scene15")))
    runs = [show(f"seed {s}", test_metrics(load("scene15", s, split="seeded"), s)) for s in SEEDS]
    accuracies = [points(run) for run in runs]
    print(f"five splits: {np.mean(accuracies):.2f} ± {np.std(accuracies, ddof=1):.2f}")
    target("Scene15, mean of five splits", np.mean(accuracies), at_least=97.5)
    target("highest ECE", max(run["expected_calibration_error"] for run in runs), at_most=0.015)
    lost = np.mean([points(run) - points(run["early_exit"]) for run in runs])
    target("points lost to early exit", lost, at_most=0.2)
    near_best_member("scene15", runs)


def others() -> None:
    for name in ("sun8", "corel1k"):
        near_best_member(
            name, [show(f"{name} {s}", test_metrics(load(name, s), s)) for s in range(3)]
        )


def siglip_rows(items) -> tuple:
    (encoder,) = make_recipe(ensemble=SIGLIP, classifier="svm", fusion="add").encoders()
    features = extract([encoder], [item.sample for item in items], DEVICE).matrices[0]
    return encoder.pooled(features), [item.label for item in items]


def few() -> None:
    for per_class in (1, 5, 20, 100):
        ours, probes = [], []
        for seed in SEEDS[:3]:
            dataset = load("scene15", seed, split="seeded", train_per_class=per_class)
            ours.append(points(test_metrics(dataset, seed)))
            train, (rows, truth) = siglip_rows(dataset.train), siglip_rows(dataset.test)
            # The probe is given its best C for the test images, which FEDNet never is.
            fitted = [LogisticRegression(C=c, max_iter=500).fit(*train) for c in (1, 10, 100, 1000)]
            probes.append([100 * balanced_accuracy_score(truth, p.predict(rows)) for p in fitted])
        print(
            f"{per_class} a class: {np.mean(ours):.2f}; probe {np.mean(probes, 0).max():.2f}",
            flush=True,
        )


def agreement() -> None:
    """Each classifier beside scikit-learn's, on the 1000-d features of ResNet-50."""
    dataset = load("scene15")
    model = fit(dataset, ensemble="resnet50.a1_in1k").model
    (member,) = model.members

    def embedded(items) -> tuple:
        features = extract([member.encoder], [item.sample for item in items], DEVICE).matrices[0]
        return member.embed(features), np.array([model.classes.index(item.label) for item in items])

    train, (rows, truth) = embedded(dataset.train), embedded(dataset.test)
    peers = {
        "svm": SVC(),
        "knn": KNeighborsClassifier(10, weights="distance"),
        "mlp": MLPClassifier([256], random_state=0),
    }
    for name, peer in peers.items():
        classifier = make_classifier(name)
        state = classifier.fit(Problem(*train), classifier.candidates()[0])
        mine, theirs = classifier.scores(state, rows).argmax(1), peer.fit(*train).predict(rows)
        right = [f"{100 * balanced_accuracy_score(truth, labels):.2f}" for labels in (mine, theirs)]
        print(f"{name}: same label on {(mine == theirs).mean():.2%}; ours and theirs {right}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["add", "splits", "others", "few", "agreement"]:
        globals()[part]()
    finish()
