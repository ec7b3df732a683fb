"""Improved Fisher vectors (Perronnin, Sánchez and Mensink, 2010) over PCA-reduced SIFT."""

import warnings
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

from fednet.base.arrays import Arrays, unit
from fednet.base.errors import FEDNetError
from fednet.base.options import Count
from fednet.encoders.classic.local_encoder import LocalEncoder, RicherFeatures

EM_ITERATIONS = 15
MIN_VARIANCE = 1e-4


@dataclass(kw_only=True, eq=False)
class FisherVector(RicherFeatures, LocalEncoder):
    kind = "fisher"
    detector: Literal["dense", "sift"] = "dense"
    gaussians: Count = 128
    dimensions: Annotated[int, Interval(ge=1, le=128)] = 64
    spatial: bool = True  # append each descriptor's position
    bands: Annotated[int, Interval(ge=1, le=8)] = 3  # horizontal; each adds a vector, if several

    def learn(self, positions: np.ndarray, descriptors: np.ndarray, seed: int) -> Arrays:
        from sklearn.decomposition import PCA
        from sklearn.mixture import GaussianMixture

        needed = max(self.gaussians, self.dimensions, 2)
        if len(descriptors) < needed:
            raise FEDNetError(f"fisher needs {needed} descriptors, and found {len(descriptors)}.")
        mixture = GaussianMixture(
            self.gaussians,
            covariance_type="diag",
            reg_covar=MIN_VARIANCE,
            max_iter=EM_ITERATIONS,
            init_params="k-means++",
            random_state=seed,
        )
        with warnings.catch_warnings(action="ignore"):  # stopped early on purpose
            pca = PCA(self.dimensions, svd_solver="covariance_eigh").fit(descriptors)
            reduction = {"centre": pca.mean_, "axes": pca.components_.T}
            mixture.fit(self._points(reduction, positions, descriptors))
        learnt = {
            "priors": mixture.weights_,
            "means": mixture.means_,
            "variances": mixture.covariances_,
        }
        return {name: array.astype(np.float32) for name, array in (reduction | learnt).items()}

    def pool(self, positions: np.ndarray, descriptors: np.ndarray) -> np.ndarray:
        mixture = [self.arrays[name] for name in ("priors", "means", "variances")]
        points = self._points(self.arrays, positions, descriptors)
        band_of = (positions[:, 1] * self.bands).astype(np.intp).clip(0, self.bands - 1)
        parts = np.stack(
            [fisher_gradients(points[band_of == n], *mixture) for n in range(self.bands)]
        )
        if self.bands == 1:
            return _improved(parts[0])
        whole = self.bands**0.5 * _improved(parts.mean(0))  # counts as much as all the bands
        return unit(np.concatenate([whole, *_improved(parts)]))

    def _points(self, pca: Arrays, positions: np.ndarray, descriptors: np.ndarray) -> np.ndarray:
        reduced = (descriptors - pca["centre"]) @ pca["axes"]
        return np.hstack([reduced, positions - 0.5]) if self.spatial else reduced


def _improved(gradients: np.ndarray) -> np.ndarray:
    return unit(np.sign(gradients) * np.sqrt(abs(gradients)))


def fisher_gradients(
    points: np.ndarray, priors: np.ndarray, means: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """The normalised gradients for the means, then for the deviations, of a diagonal mixture."""
    powers = np.hstack([points, points * points])
    posteriors = powers @ np.hstack([means / variances, -0.5 / variances]).T
    posteriors += (
        np.log(priors.clip(min=1e-12)) - (means**2 / variances + np.log(variances)).sum(1) / 2
    )
    posteriors -= posteriors.max(1, keepdims=True)
    # The floor avoids denormal numbers, which CPUs multiply slowly.
    np.exp(posteriors.clip(min=-40, out=posteriors), out=posteriors)
    posteriors /= posteriors.sum(1, keepdims=True)

    mass = posteriors.sum(0)[:, None]
    first, second = np.hsplit(posteriors.T @ powers, 2)
    by_mean = (first - mass * means) / np.sqrt(variances)
    by_deviation = ((second - 2 * first * means + mass * means**2) / variances - mass) / 2**0.5
    scale = max(len(points), 1) * np.sqrt(priors.clip(min=1e-6))[:, None]
    return (np.stack([by_mean, by_deviation]) / scale).ravel()
