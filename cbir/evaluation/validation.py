"""Two checks of a feature set that owe nothing to mutual information."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cbir.learning.space import unit_rows

FOLDS = 5
# Mild, for rows of length one.
RIDGE = 0.3


@dataclass(frozen=True)
class Validation:
    """Two checks of a set of features that do not use mutual information.

    Attributes
    ----------
    dimensions : int
        The size of the set.
    classifier_error : float
        Of a ridge classifier, cross-validated.
    distance_ratio : float
        The mean distance between classes over the mean distance within them.
    """

    dimensions: int
    classifier_error: float
    distance_ratio: float


def validate(
    embedded: Sequence[np.ndarray], splits: Sequence[np.ndarray], classes: np.ndarray, size: int
) -> Validation:
    """Each split has its own `(pictures, columns)` features, of `size` raw dimensions."""
    targets = np.eye(classes.max() + 1, dtype=np.float32)[classes]
    wrong = np.zeros(len(classes), bool)
    distances = np.zeros((len(classes), len(classes)), np.float32)
    for features, held_out in zip(embedded, splits, strict=True):
        rows = unit_rows(features)
        known = np.column_stack([rows, np.ones(len(rows), np.float32)])
        training = known[~held_out]
        scatter = training.T @ training + RIDGE * np.eye(known.shape[1], dtype=np.float32)
        weights = np.linalg.solve(scatter, training.T @ targets[~held_out])
        wrong[held_out] = (known[held_out] @ weights).argmax(axis=1) != classes[held_out]
        distances[held_out] = np.sqrt(np.maximum(2 - 2 * rows[held_out] @ rows.T, 0))
    same = classes[:, None] == classes
    within = distances[same & ~np.eye(len(classes), dtype=bool)].mean()
    return Validation(size, float(wrong.mean()), float(distances[~same].mean() / max(within, 1e-6)))
