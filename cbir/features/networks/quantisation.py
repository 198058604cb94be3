"""A linear layer's weights in eight bits."""

import math

import numpy as np
from scipy.linalg import hadamard

# Without VNNI, x86 adds two products of a byte and a weight in 16 bits. 255 * 64 * 2 still fits,
# so every processor computes the same sums.
LARGEST_WEIGHT = 64
# Rotating this many channels at a time costs little beside the product that follows.
ROTATED_CHANNELS = 32
#: It spreads an outlying channel over its neighbours (Ashkboos and others, 2024).
ROTATION = (hadamard(ROTATED_CHANNELS) / math.sqrt(ROTATED_CHANNELS)).astype(np.float32)


def rotated(weight: np.ndarray) -> np.ndarray:
    """The weight that gives the same outputs from rotated inputs."""
    return (weight.reshape(-1, ROTATED_CHANNELS) @ ROTATION).reshape(weight.shape)


def quantised(
    weight: np.ndarray, least_step: np.ndarray | float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Whole levels `(inputs, outputs)`, and the size of a level for each output."""
    step = np.maximum(np.abs(weight).max(axis=1), 1e-12) / LARGEST_WEIGHT
    step = np.maximum(step, least_step)
    return np.round(weight.T / step).astype(np.int8), step
