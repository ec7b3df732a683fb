"""Seeded stand-ins for deep features at SUN397's size."""

import numpy as np


def scene_like_features(rows_per_class: int, n_classes: int = 397, *, seed: int = 0) -> tuple:
    """Centred unit-length 1000-d rows and their labels. The seed draws rows, not classes.

    As in real features, classes come in families and have several looks, the spectrum decays,
    and a rectified layer makes the boundaries curved.
    """
    world, rng = np.random.default_rng(397), np.random.default_rng(seed)
    latent, looks = 256, 3
    spectrum = np.arange(1, latent + 1) ** -0.35
    families = world.normal(size=(40, latent))
    centres = 0.28 * families[np.arange(397) % 40] + 0.24 * world.normal(size=(397, latent))
    variants = 0.2 * world.normal(size=(397, looks, latent))
    layer = world.normal(size=(latent, 1000)).astype(np.float32)

    labels = rng.permutation(np.repeat(np.arange(n_classes), rows_per_class))
    codes = centres[labels] + variants[labels, rng.integers(looks, size=len(labels))]
    codes = (codes + rng.normal(size=codes.shape)) * spectrum
    rows = np.maximum(codes.astype(np.float32) @ layer, 0)
    rows -= rows.mean(axis=0)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows, labels
