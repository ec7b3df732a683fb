"""The confidence above which answers reach a wanted precision."""

import numpy as np

from fednet.base.errors import FEDNetError


def confidence_for(precision: float, confidences: np.ndarray, right: np.ndarray) -> float:
    """The lowest threshold at which held-out answers, with one more error, are that precise."""
    if not 0 < precision < 1:
        raise FEDNetError(f"The precision is a fraction between 0 and 1, not {precision}.")
    order = np.argsort(-confidences, kind="stable")
    ranked = confidences[order]
    reached = np.cumsum(right[order]) / (np.arange(len(order)) + 2)
    reached[:-1][np.diff(ranked) == 0] = 0  # a threshold cannot part equal confidences
    if not (reached >= precision).any():
        raise FEDNetError(
            f"This model's {len(order)} held-out images vouch for a precision of at most "
            f"{np.floor(reached.max(initial=0) * 1e4) / 1e4}, not {precision}."
        )
    return float(ranked[np.flatnonzero(reached >= precision)[-1]])
