"""Grey-level co-occurrence (Haralick, Shanmugam and Dinstein, 1973)."""

import numpy as np

from cbir._util.arrays import mean_and_deviation
from cbir._util.kernels import kernel
from cbir.features.registry import Vector, family
from cbir.images.picture import Picture

#: With more levels, a standard picture has too few pixels to fill the matrix.
LEVELS = 32
DISTANCES_PX = (1, 2, 4, 8)
#: Steps down and right, 45 degrees apart.
DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1))
OFFSETS = np.array([np.multiply(DIRECTIONS, distance) for distance in DISTANCES_PX]).reshape(-1, 2)
#: Added before logarithms: about what rounding to `LEVELS` alone gives a smooth picture.
CONTRAST_FLOOR = 0.1
DECORRELATION_FLOOR = 0.01

_SIGNS = np.array([[1], [1], [1], [-1]])
#: Entropy is a logarithm already.
_FLOORS = np.array([[0], [1], [CONTRAST_FLOOR], [1 + DECORRELATION_FLOOR]])


@kernel
def haralick_measures(levels: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Energy (ASM), entropy in nats, contrast and correlation of each symmetric matrix.

    `levels` is uint8 below `LEVELS`. `offsets` is `(n, 2)`, down and right, in fours.
    Returns `(4, n)`.
    """
    height, width = levels.shape
    # A border of a further level spares the loop its checks, and that level is not counted.
    margin, measures = np.abs(offsets).max(), np.empty((4, len(offsets)))
    stride = width + margin
    flat = np.full((height + margin + 1) * stride, LEVELS, np.uint8)
    for y in range(height):
        for x in range(width):
            flat[np.uint64(y * stride + x)] = levels[y, x]
    counts = np.zeros((len(offsets), LEVELS + 1, 2 * LEVELS), np.int32)
    for n in range(0, len(offsets), 4):  # Four tables at once, as one would wait for itself.
        a = flat[offsets[n, 0] * stride + offsets[n, 1] :]
        b = flat[offsets[n + 1, 0] * stride + offsets[n + 1, 1] :]
        c = flat[offsets[n + 2, 0] * stride + offsets[n + 2, 1] :]
        d = flat[offsets[n + 3, 0] * stride + offsets[n + 3, 1] :]
        tables = counts[n : n + 4].ravel()
        for at in range(height * stride):
            row, size = flat[at] * np.uint64(2 * LEVELS), np.uint64(2 * LEVELS * (LEVELS + 1))
            tables[row + a[at]] += 1
            tables[row + b[at] + size] += 1
            tables[row + c[at] + size + size] += 1
            tables[row + d[at] + size + size + size] += 1
    for n in range(len(offsets)):
        total = 2.0 * (height - offsets[n, 0]) * (width - abs(offsets[n, 1]))
        energy = entropy = contrast = mean = square = 0.0
        for i in range(LEVELS):
            for j in range(i + 1):
                share = (counts[n, i, j] + counts[n, j, i]) / total
                if share > 0:
                    both = share if i == j else 2 * share
                    energy += both * share
                    entropy -= both * np.log(share)
                    contrast += both * (i - j) ** 2
                    mean += both * (i + j) / 2
                    square += both * (i * i + j * j) / 2
        variance = square - mean * mean
        measures[0, n], measures[1, n], measures[2, n] = energy, entropy, contrast
        measures[3, n] = 1 - contrast / (2 * variance) if variance > 1e-9 else 1.0
    return measures


@family("cooccurrence", kind="texture", size=2 * 4 * len(DISTANCES_PX), values="measures")
def cooccurrence(picture: Picture) -> Vector:
    """How the grey levels of nearby pixels go together (Haralick and others, 1973).

    Energy, entropy, contrast and correlation, all on logarithmic scales, at four distances. As in
    the paper, the four directions are reduced to their mean and spread, so that a turned texture
    matches: `(2, 4, 4)` flattened.
    """
    measures = haralick_measures(picture.standard().grey() // (256 // LEVELS), OFFSETS)
    logs = np.log(measures * _SIGNS + _FLOORS)
    logs[1] = measures[1]
    means, deviations = mean_and_deviation(logs.reshape(-1, len(DIRECTIONS)).T)
    return np.concatenate([means, np.sqrt(deviations)])
