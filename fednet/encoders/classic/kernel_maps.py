"""Histogram kernels as explicit features, so that any classifier can use them.

Hellinger's map is exact. The others sample the kernel's spectrum (Vedaldi and Zisserman, 2012).
"""

from collections.abc import Callable
from typing import Literal

import numpy as np

Kernel = Literal["hellinger", "chi2", "intersection", "linear"]
# The spectrum, the step between its samples, and how many are taken above zero.
_SAMPLED: dict[str, tuple[Callable[[float], float], float, int]] = {
    "chi2": (lambda frequency: 1 / np.cosh(np.pi * frequency), 0.6, 1),
    "intersection": (lambda frequency: 2 / np.pi / (1 + 4 * frequency**2), 0.55, 3),
}


def kernel_map(histograms: np.ndarray, kernel: Kernel) -> np.ndarray:
    """Rows whose dot products are the kernel between the histograms."""
    if kernel == "linear":
        return histograms
    roots = np.sqrt(histograms)
    if kernel == "hellinger":
        return roots
    spectrum, step, count = _SAMPLED[kernel]
    phases = np.log(histograms.clip(min=1e-30))
    mapped = np.empty((len(roots), 2 * count + 1, roots.shape[1]), np.float32)
    mapped[:, 0] = roots * float(step * spectrum(0)) ** 0.5
    for n in range(1, count + 1):
        amplitudes = roots * float(2 * step * spectrum(n * step)) ** 0.5
        mapped[:, 2 * n - 1] = amplitudes * np.cos(n * step * phases)
        mapped[:, 2 * n] = amplitudes * np.sin(n * step * phases)
    return mapped.reshape(len(roots), -1)
