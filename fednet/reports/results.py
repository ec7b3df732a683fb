"""A model's results on labelled images: the figures of metrics.json, and their table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fednet.data.samples import Sample
from fednet.ensemble.model import Model
from fednet.reports.metrics import accuracies, intervals, reliability
from fednet.reports.tables import percent, print_table


@dataclass
class Scored:
    """Test images with their true class numbers, and what the model made of them."""

    samples: list[Sample]
    truth: np.ndarray
    probabilities: np.ndarray
    votes: dict[str, np.ndarray]
    metrics: dict[str, Any]


def summarise(model: Model, votes: Mapping[str, np.ndarray], truth: np.ndarray) -> dict[str, Any]:
    """The figures for the fusion, each voter and early exit, from every voter's vote."""
    fused = model.fuse(model.stages[-1], votes)
    early = model.replay_early_exit(votes)
    reached = [float((early.last_member >= at).mean()) for at in range(len(model.members))]
    costs = [member.encoder.cost for member in model.members]
    return accuracies(truth, fused) | {
        "intervals": intervals(truth, fused),
        "expected_calibration_error": reliability(truth, fused).expected_error,
        "fusion": model.fusion.name,
        "members": {voter.name: accuracies(truth, votes[voter.name]) for voter in model.voters},
        "early_exit": accuracies(truth, early.probabilities)
        | {
            "reached": {member.name: share for member, share in zip(model.members, reached)},
            "share_of_cost": float(np.average(reached, weights=costs)),
        },
    }


def print_results(title: str, results: dict[str, Any]) -> None:
    early = results["early_exit"]
    named = results["members"] | {f"fusion: {results['fusion']}": results}
    if early["share_of_cost"] < 1:
        named[f"early exit ({early['share_of_cost']:.0%} of the cost)"] = early

    def reached(name: str) -> str:
        share = early["reached"].get(name.partition(" (")[0])
        return "" if share is None else f"{share:.0%}"

    rows = [
        (name, percent(figures["accuracy"]), percent(figures["mean_class_accuracy"]), reached(name))
        for name, figures in named.items()
    ]
    print_table(title, ["", "Accuracy", "Mean per class", "Reached with early exit"], rows)
