"""The kernel of trained classifiers and of taught categories."""

import math

import numpy as np

# Cross-validated accuracy on scenes is flat around this, for networks and hand-made families.
GAMMA = 1.0


def gaussian_kernel(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between two tables of unit rows, less its constant term, so that unrelated rows give 0.

    With that term, a picture unlike every example would go to the largest or most varied class.
    """
    return (np.exp(GAMMA * (first @ second.T)) - 1) / math.expm1(GAMMA)
