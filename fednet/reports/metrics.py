"""Accuracy and calibration, from class numbers and probabilities."""

from typing import NamedTuple

import numpy as np

CALIBRATION_BINS = 15
Z_95 = 1.959964


def per_class(truth: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The right answers and the images of each class that `truth` has."""
    totals = np.bincount(truth)
    return np.bincount(truth, predicted == truth)[totals > 0], totals[totals > 0]


def accuracies(truth: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    right, totals = per_class(truth, probabilities.argmax(1))
    return {
        "accuracy": float(right.sum() / totals.sum()),
        "mean_class_accuracy": float((right / totals).mean()),
    }


def wilson_interval(share: float, count: float) -> list[float]:
    spread = Z_95**2 / count
    centre, half = share + spread / 2, np.sqrt(spread * share * (1 - share) + spread**2 / 4)
    return [float(np.clip((centre + sign * half) / (1 + spread), 0, 1)) for sign in (-1, 1)]


def intervals(truth: np.ndarray, probabilities: np.ndarray) -> dict[str, list[float]]:
    """95% Wilson intervals. Weighting classes equally leaves fewer images' worth of evidence."""
    _, totals = per_class(truth, truth)
    worth = {"accuracy": len(truth), "mean_class_accuracy": len(totals) ** 2 / (1 / totals).sum()}
    shares = accuracies(truth, probabilities)
    return {name: wilson_interval(share, worth[name]) for name, share in shares.items()}


class Reliability(NamedTuple):
    """For each bin of confidence that has any images."""

    confidence: np.ndarray
    accuracy: np.ndarray
    images: np.ndarray

    @property
    def expected_error(self) -> float:
        return float(np.average(abs(self.confidence - self.accuracy), weights=self.images))


def reliability(truth: np.ndarray, probabilities: np.ndarray) -> Reliability:
    confidence, right = probabilities.max(1), probabilities.argmax(1) == truth
    bins = (confidence * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    _, bins, count = np.unique(bins, return_inverse=True, return_counts=True)
    return Reliability(
        np.bincount(bins, confidence) / count, np.bincount(bins, right) / count, count
    )
