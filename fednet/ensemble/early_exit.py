"""Early exit: an image stops at the first stage that is sure enough."""

from collections.abc import Sequence

import numpy as np

NEVER = 2.0  # above any confidence


def exit_stages(confidences: np.ndarray, thresholds: Sequence[float]) -> np.ndarray:
    """The stage at which each image stops, from stages × images confidences."""
    sure = confidences >= np.asarray(thresholds)[:, None]
    sure[-1] = True
    return sure.argmax(0)


def fit_thresholds(
    stages: Sequence[np.ndarray], costs: Sequence[float], budget: float
) -> list[float]:
    """The cheapest thresholds found that are expected to lose at most `budget` of accuracy.

    `stages` holds each stage's held-out probabilities, and `costs` each member's cost.
    """
    never, count = [NEVER] * len(stages), len(stages[0])
    if budget * count < 1 or len(stages) == 1:
        return never
    images = np.arange(count)
    confidences = np.stack([stage.max(1) for stage in stages])
    losses = np.stack([_stopping_loss(stage, stages[-1]) for stage in stages[:-1]] + [0 * images])
    spent = np.cumsum(costs) / np.sum(costs)
    best, least = never, float(count)
    for price in np.geomspace(1, 1e4, 100):  # of one error, in runs of the whole ensemble
        thresholds = _cheapest(confidences, spent[:, None] + price * losses)
        stops = exit_stages(confidences, thresholds)
        if losses[stops, images].sum() <= budget * count and spent[stops].sum() < least:
            best, least = thresholds, spent[stops].sum()
    return best


def _stopping_loss(early: np.ndarray, full: np.ndarray) -> np.ndarray:
    """The accuracy that each image is expected to lose by stopping, given its early confidence.

    An image loses the probability that the whole ensemble gives its own label, less that which it
    gives the early one. Few images lose any, and thresholds fitted to those would slip between
    them. So the losses are smoothed: a power of the early doubt, fitted by Poisson likelihood.
    """
    observed = full.max(1) - full[np.arange(len(full)), early.argmax(1)]
    doubt = (1 - early.max(1).astype(np.float64)).clip(min=1e-9)
    curves = doubt ** np.linspace(1, 1.5, 11)[:, None]
    curves *= (observed.sum() + 1) / curves.sum(1, keepdims=True)  # allowing for one unseen error
    return curves[(np.log(curves) @ observed).argmax()]


def _cheapest(confidences: np.ndarray, prices: np.ndarray) -> list[float]:
    """Set each threshold in turn to its best given the others; `prices` is of stopping there."""
    thresholds = [NEVER] * len(confidences)
    for stage in [*reversed(range(len(confidences) - 1))] * 3:
        thresholds[stage] = NEVER
        stops = exit_stages(confidences, thresholds)
        arrived = np.flatnonzero(stops > stage)
        arrived = arrived[np.argsort(-confidences[stage, arrived], kind="stable")]
        saved = np.cumsum(prices[stops[arrived], arrived] - prices[stage, arrived])
        # A threshold cannot part images of equal confidence.
        saved[:-1][np.diff(confidences[stage, arrived]) == 0] = -np.inf
        if len(saved) and saved.max() > 0:
            thresholds[stage] = float(confidences[stage, arrived[saved.argmax()]])
    return thresholds
