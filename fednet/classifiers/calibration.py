"""Temperature scaling: one factor that turns scores into probabilities."""

import numpy as np

from fednet.base.arrays import log_softmax

MAX_ROWS = 8192
_LOG_RANGE = (-7.0, 7.0)


def calibrate(scores: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The sharpness s that makes softmax(s × scores) fit held-out labels best, and that loss.

    As in Platt's method the targets allow for one unseen error, so that a faultless held-out
    set does not give certainty.
    """
    from scipy.optimize import minimize_scalar

    every = -(-len(labels) // MAX_ROWS)
    scores, labels = scores[::every], labels[::every]
    n_rows, n_classes = scores.shape
    doubt = 1 / (n_rows + 2)

    def loss(log_sharpness: float) -> float:
        log_probs = log_softmax(scores * np.float32(np.exp(log_sharpness)))
        true = log_probs[np.arange(n_rows), labels].astype(np.float64)
        others = (log_probs.sum(1) - true) / (n_classes - 1)
        return -float(((1 - doubt) * true + doubt * others).mean())

    best = minimize_scalar(loss, bounds=_LOG_RANGE, options={"xatol": 1e-3})
    return float(np.exp(best.x)), float(best.fun)
