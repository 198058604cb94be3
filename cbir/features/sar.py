"""Multiresolution simultaneous autoregression (Mao and Jain, 1992)."""

import cv2
import numpy as np

from cbir.features.compiled import kernel
from cbir.features.registry import Vector, family
from cbir.images.picture import Picture

RESOLUTIONS = 3
#: Steps down and right. Each stands for the opposite neighbour too, which shares its coefficient.
NEIGHBOURS = np.array([(0, 1), (1, 1), (1, 0), (1, -1)])
#: The variance of noise, in squared grey levels, that is taken to be in every term. It makes the
#: fit unique on blank or striped pictures.
NOISE_VARIANCE = 0.25


@kernel
def _covariance(grey: np.ndarray, neighbours: np.ndarray, margin: int) -> np.ndarray:
    """The covariance of each sum of two opposite neighbours and, last, of the pixel itself."""
    height, width = grey.shape[0] - 2 * margin, grey.shape[1] - 2 * margin
    size = len(neighbours) + 1
    terms = np.empty((size, width))
    sums, products = np.zeros(size), np.zeros((size, size))
    for y in range(margin, margin + height):
        for i in range(size):
            down, right = (neighbours[i, 0], neighbours[i, 1]) if i < size - 1 else (0, 0)
            weight = 1.0 if i < size - 1 else 0.5
            ahead, behind = grey[y + down, margin + right :], grey[y - down, margin - right :]
            total = 0.0
            for x in range(width):
                terms[i, x] = weight * (ahead[x] + behind[x])
                total += terms[i, x]
            sums[i] += total
            for j in range(i + 1):
                total = 0.0
                for x in range(width):
                    total += terms[i, x] * terms[j, x]
                products[i, j] += total
    count = height * width
    for i in range(size):
        for j in range(i + 1):
            products[i, j] = products[j, i] = (products[i, j] - sums[i] * sums[j] / count) / count
    return products


def autoregression(grey: np.ndarray) -> tuple[np.ndarray, float]:
    """The least-squares coefficient of each of `NEIGHBOURS`, and the residual's deviation."""
    covariance = _covariance(grey, NEIGHBOURS, int(NEIGHBOURS.max()))
    # The last row of the inverse covariance is the regression of the last term on the others.
    precision = np.linalg.inv(covariance + NOISE_VARIANCE * np.eye(len(covariance)))[-1]
    return -precision[:-1] / precision[-1], precision[-1] ** -0.5


@family("sar", kind="texture", size=RESOLUTIONS * (len(NEIGHBOURS) + 1), values="measures")
def sar(picture: Picture) -> Vector:
    """How each pixel follows from its neighbours, at three resolutions (Mao and Jain, 1992)."""
    grey = picture.standard().grey().astype(np.float32)
    measures = np.empty((RESOLUTIONS, len(NEIGHBOURS) + 1))
    for row in measures:
        coefficients, deviation = autoregression(grey)
        row[:-1], row[-1] = coefficients, np.log(deviation)
        grey = cv2.pyrDown(grey)
    return measures.ravel()
