"""Split examples for cross-validation."""

import numpy as np


def stratified_folds(classes: np.ndarray, count: int) -> list[np.ndarray]:
    """Up to `count` masks of the rows to hold out. Each class is dealt evenly among them."""
    dealt = np.argsort(np.argsort(classes, kind="stable")) % count
    return [dealt == fold for fold in range(min(count, len(classes)))]
