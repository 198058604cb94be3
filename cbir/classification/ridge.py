"""Kernel ridge regression as a classifier: one solve, which also gives leave-one-out scores."""

from dataclasses import dataclass

import numpy as np

from cbir.learning.gaussian_kernel import gaussian_kernel
from cbir.learning.information import balanced_sample

# Pictures are compared with at most this many examples, so training is linear beyond it.
MOST_LANDMARKS = 2000
# Cross-validated accuracy on scenes is flat around this, for networks and hand-made families.
PENALTY = 0.3
# Keeps the landmarks' kernel invertible when two of them are alike.
JITTER = 1e-4
ROWS_PER_STEP = 2048


@dataclass(frozen=True)
class KernelRidge:
    """Scores rows of at most unit length: about 1 for their class, and 0 for the others."""

    #: `(landmarks, size)` float16.
    landmarks: np.ndarray
    #: `(landmarks, classes)`
    coefficients: np.ndarray

    def decisions(self, rows: np.ndarray) -> np.ndarray:
        landmarks = self.landmarks.astype(np.float32)
        return np.vstack(
            [gaussian_kernel(step, landmarks) @ self.coefficients for step in _steps(rows)]
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"landmarks": self.landmarks, "coefficients": self.coefficients}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "KernelRidge":
        return cls(arrays["landmarks"], arrays["coefficients"])


def fit_ridge(
    rows: np.ndarray, classes: np.ndarray, weights: np.ndarray
) -> tuple[KernelRidge, np.ndarray]:
    """The classifier, and the scores that each row would get if it had been left out.

    It is ridge regression on Nyström features, whose leave-one-out residual is the plain one
    divided by one minus the row's leverage.
    """
    stored = rows[balanced_sample(classes, MOST_LANDMARKS)].astype(np.float16)
    landmarks, identity = stored.astype(np.float32), np.eye(len(stored))
    whitening = _inverse_root(gaussian_kernel(landmarks, landmarks) + JITTER * identity)
    roots = np.sqrt(weights, dtype=np.float32)[:, None]
    features = np.vstack([gaussian_kernel(step, landmarks) @ whitening for step in _steps(rows)])
    features *= roots
    targets = np.eye(classes.max() + 1, dtype=np.float32)[classes]
    gram = sum((wide := step.astype(float)).T @ wide for step in _steps(features))
    solving = _inverse_root(gram + PENALTY * identity)
    solution = solving @ (solving.T @ (features.T @ (roots * targets)))
    leverage = np.concatenate([((step @ solving) ** 2).sum(axis=1) for step in _steps(features)])
    residuals = targets - features @ solution / roots
    held_out = targets - residuals / np.maximum(1 - leverage, 1e-6)[:, None]
    return KernelRidge(stored, whitening @ solution), held_out


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    """A float32 `root` such that `root @ root.T` is the inverse of a positive definite matrix."""
    from scipy.linalg import cholesky, lapack

    return lapack.dtrtri(cholesky(matrix))[0].astype(np.float32)


def _steps(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, range(ROWS_PER_STEP, len(rows), ROWS_PER_STEP))
