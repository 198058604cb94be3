"""Multiresolution simultaneous autoregression (Mao and Jain, 1992)."""

import cv2
import numpy as np

from cbir._util.arrays import mean_and_deviation
from cbir._util.kernels import kernel
from cbir.features.registry import Vector, family
from cbir.images.picture import Picture

RESOLUTIONS = 3
#: Steps down and right. Each stands for the opposite neighbour too, which shares its coefficient.
NEIGHBOURS = np.array([(0, 1), (1, 1), (1, 0), (1, -1)])
#: The model is fitted in this many tiles each way, as a photograph holds several textures.
TILES = 4
#: A ridge, in squared grey levels. Without it a blank tile has no fit, and that of a smooth one
#: follows compression noise; retrieval was better at 32 than at 4 or 0.25 on four unlike sets.
NOISE_VARIANCE = 32.0

_TERMS = len(NEIGHBOURS) + 1
_OFFSETS = np.vstack([NEIGHBOURS, (0, 0)])


@kernel
def autoregression(grey: np.ndarray) -> np.ndarray:
    """For each tile, four least-squares coefficients and the logarithm of the residual deviation.

    `grey` is float32. The deviation includes the noise that the ridge assumes.
    """
    height, width = grey.shape[0] - 2, grey.shape[1] - 2
    models, last = np.empty((TILES**2, _TERMS)), _TERMS - 1
    # Of each sum of two opposite neighbours and, last, of the pixel.
    covariances = np.empty((_TERMS, _TERMS))
    terms = np.empty((_TERMS, (height // TILES + 1) * (width // TILES + 1)), np.float32)
    for tile in range(TILES**2):
        row, column = divmod(tile, TILES)
        top, left = row * height // TILES, column * width // TILES
        rows, columns = (row + 1) * height // TILES - top, (column + 1) * width // TILES - left
        count = rows * columns
        for i in range(_TERMS):
            down, right = _OFFSETS[i, 0], _OFFSETS[i, 1]
            weight = np.float32(0.5 if i == _TERMS - 1 else 1)
            total = 0.0
            for y in range(rows):
                ahead = grey[top + 1 + y + down, left + 1 + right :]
                behind = grey[top + 1 + y - down, left + 1 - right :]
                term = terms[i, y * columns :]
                for x in range(columns):
                    term[x] = weight * (ahead[x] + behind[x])
                    total += term[x]
            for n in range(count):
                terms[i, n] -= total / count
            for j in range(i + 1):
                total = 0.0
                for n in range(count):
                    total += terms[i, n] * terms[j, n]
                covariances[i, j] = covariances[j, i] = total / count
            covariances[i, i] += NOISE_VARIANCE
        for pivot in range(last):  # Gauss-Jordan elimination leaves the residual in the corner.
            for i in range(_TERMS):
                factor = covariances[i, pivot] / covariances[pivot, pivot] if i != pivot else 0.0
                for j in range(_TERMS):
                    covariances[i, j] -= factor * covariances[pivot, j]
        for i in range(last):
            models[tile, i] = covariances[i, last] / covariances[i, i]
        models[tile, last] = np.log(covariances[last, last]) / 2
    return models


@family("sar", kind="texture", size=2 * RESOLUTIONS * _TERMS, values="measures")
def sar(picture: Picture) -> Vector:
    """How each pixel follows from its neighbours, at three resolutions (Mao and Jain, 1992).

    Four coefficients and the logarithm of the residual deviation at each resolution, as their mean
    and deviation over the tiles: `(2, 3, 5)` flattened.
    """
    greys: list[np.ndarray] = [picture.standard().grey().astype(np.float32)]
    while len(greys) < RESOLUTIONS:
        greys.append(cv2.pyrDown(greys[-1]))
    models = np.concatenate([autoregression(grey) for grey in greys], axis=1)
    return np.concatenate(mean_and_deviation(models))
