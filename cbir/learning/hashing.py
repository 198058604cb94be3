"""Learned binary codes, whose Hamming distance follows the angle between vectors."""

import numpy as np

# Recall stops rising after a few rounds, and each one costs an eigendecomposition.
ROUNDS = 4


def fit_hash(embedded: np.ndarray, bits: int) -> np.ndarray:
    """A `(size, bits)` projection by iterative quantisation (Gong and Lazebnik, 2011).

    `bits` is at least `size`, so the projection is a tight frame where the paper has a rotation.
    It is turned until the sample lies as far from the bits' planes as it can.
    """
    start = np.random.default_rng(0).standard_normal((embedded.shape[1], bits), np.float32)
    projection = _nearest_frame(start)
    for _ in range(ROUNDS):
        pull = embedded.T @ np.sign(embedded @ projection)
        # The present frame holds the directions that a small sample says nothing about.
        projection = _nearest_frame(pull + projection * (1 + np.linalg.norm(pull) / 100))
    return projection


def _nearest_frame(matrix: np.ndarray) -> np.ndarray:
    """The closest matrix with orthonormal rows."""
    values, vectors = np.linalg.eigh(matrix @ matrix.T)
    return (vectors / np.sqrt(np.maximum(values, 1e-12))) @ (vectors.T @ matrix)


def encode(embedded: np.ndarray, projection: np.ndarray) -> np.ndarray:
    """`(rows, bits / 8)` uint8."""
    return np.packbits(embedded @ projection > 0, axis=1)


def allot(weights: np.ndarray, available: np.ndarray, total: int) -> np.ndarray:
    """Share out at most `total` whole units in proportion to `weights`, within `available`."""
    used = weights > 0
    units_per_weight = min(total / weights.sum(), (available[used] / weights[used]).min())
    boundaries = np.round(np.cumsum(weights * units_per_weight)).astype(int)
    return np.minimum(np.diff(boundaries, prepend=0), available)
