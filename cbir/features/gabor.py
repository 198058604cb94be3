"""Gabor texture (Manjunath and Ma, 1996), filtered in the frequency domain."""

import math
from functools import cache

import cv2
import numpy as np

from cbir._util.arrays import padded
from cbir.features.registry import Vector, family
from cbir.images.picture import Picture

#: The paper's bank: centre frequencies in cycles per pixel, an octave apart.
FREQUENCIES = (0.4, 0.2, 0.1, 0.05)
ORIENTATIONS = 6
#: Gaussian widths along and across a band, over its centre frequency. These are the paper's
#: equation 4, by which neighbouring bands touch at half height.
RADIAL_WIDTH = 1 / (3 * math.sqrt(2 * math.log(2)))
TANGENTIAL_WIDTH = math.tan(math.pi / (2 * ORIENTATIONS)) * math.sqrt(8) * RADIAL_WIDTH
#: The side of the window cut round a band, over its centre frequency: 2.2 widths each way.
WINDOW = 1.25
#: Grey levels added before a logarithm, so that it does not magnify rounding noise.
NOISE_FLOOR = 0.1


@cache
def _bank(height: int, width: int, frequency: float) -> tuple[np.ndarray, ...]:
    """One scale's windows as flat indices into a spectrum, and their gains on a Laplacian's.

    Both are `(ORIENTATIONS, rows, columns)`. A window's inverse transform follows, as the two
    matrices that `magnitudes` takes.
    """
    angle = np.arange(ORIENTATIONS)[:, None, None] * np.pi / ORIENTATIONS
    rows, columns = (cv2.getOptimalDFTSize(round(n * frequency * WINDOW)) for n in (height, width))
    y = np.rint(height * frequency * np.sin(angle) - (rows - 1) / 2) + np.arange(rows)[:, None]
    x = np.rint(width * frequency * np.cos(angle) - (columns - 1) / 2) + np.arange(columns)
    u, v = x / width, y / height
    along = (u * np.cos(angle) + v * np.sin(angle) - frequency) / (RADIAL_WIDTH * frequency)
    across = (v * np.cos(angle) - u * np.sin(angle)) / (TANGENTIAL_WIDTH * frequency)
    gain = np.exp(-(along**2 + across**2) / 2) * rows * columns / (height * width)
    laplacian = 2 * np.cos(2 * np.pi * u) + 2 * np.cos(2 * np.pi * v) - 4
    gain = np.divide(gain, laplacian, out=np.zeros_like(gain), where=laplacian != 0)
    windows = (y % height * width + x % width).astype(np.intp)
    return windows, gain.astype(np.float32), _inverse(columns), _inverse_down(rows)


def _waves(count: int) -> np.ndarray:
    return np.exp(2j * np.pi * np.outer(np.arange(count), np.arange(count)) / count) / count


def _inverse(count: int) -> np.ndarray:
    by_part = np.stack([_waves(count), 1j * _waves(count)], axis=1).reshape(2 * count, count)
    return np.hstack([padded(by_part.real, 1, 16), padded(by_part.imag, 1, 16)])


def _inverse_down(count: int) -> np.ndarray:
    waves = _waves(count)
    return padded(np.kron(waves.real, np.eye(2)) + np.kron(waves.imag, [[0, -1], [1, 0]]), 6, 1)


def band_statistics(grey: np.ndarray) -> np.ndarray:
    """Mean and deviation of each band's magnitude in grey levels, `(2, scales, ORIENTATIONS)`."""
    from cbir.features.kernels.bands import magnitudes

    # A Fourier transform sees an edge where opposite borders meet. Transforming the Laplacian and
    # undoing it in the gains leaves that edge out (Moisan's periodic component, 2011).
    laplacian = cv2.Laplacian(grey, cv2.CV_32F, borderType=cv2.BORDER_REPLICATE)
    spectrum = cv2.dft(laplacian, flags=cv2.DFT_COMPLEX_OUTPUT)
    statistics = np.empty((2, len(FREQUENCIES), ORIENTATIONS))
    for scale, frequency in enumerate(FREQUENCIES):
        # Moving a band to the origin changes only its phase, so a small inverse is enough.
        statistics[:, scale] = magnitudes(spectrum, *_bank(*grey.shape, frequency))
    return statistics


@family("gabor", kind="texture", size=2 * len(FREQUENCIES) * (ORIENTATIONS + 1), values="measures")
def gabor(picture: Picture) -> Vector:
    """How strong the texture is at four scales and six orientations (Manjunath and Ma, 1996).

    The logarithms of each band's mean and of its deviation over that mean, `(2, 4, 7)` flattened.
    The six orientations are sorted, so that a turned texture matches. The seventh value is vertical
    stripes minus horizontal ones, which tells much about an upright photograph.
    """
    bands = np.log(band_statistics(picture.standard().grey()) + NOISE_FLOOR)
    bands[1] -= bands[0]
    upright = bands[..., 0] - bands[..., ORIENTATIONS // 2]
    return np.dstack([np.sort(bands), upright]).ravel()
