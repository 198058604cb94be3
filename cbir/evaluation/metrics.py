"""Measures of a ranking."""

import numpy as np


def average_precision(relevant: np.ndarray) -> float:
    """The mean of the precision at each right answer, from a whole ranking's booleans."""
    ranks = np.flatnonzero(relevant) + 1
    return float(np.mean(np.arange(1, len(ranks) + 1) / ranks))


def recall(found: np.ndarray, wanted: np.ndarray) -> float:
    """The share of `wanted` that is in `found`."""
    return float(np.isin(wanted, found).mean())
