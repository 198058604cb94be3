"""How noisy a picture is, which decides how faint a texture or an edge can be believed."""

from dataclasses import dataclass

import cv2
import numpy as np

from cbir.stereo.network import NORMALISING_PX

#: The mean size of the Laplacian in the smoothest tenth of an ordinary picture, and in parts so
#: flat that they must be partly clipped, or wholly blank.
USUAL_ROUGHNESS, CLIPPED_ROUGHNESS, BLANK_ROUGHNESS = 2.8, 0.5, 0.02
#: Beyond this, rounding and compression pass for texture.
MOST_GAIN = 2.5


@dataclass(frozen=True)
class Noise:
    #: The mean size of the Laplacian in the picture's smoothest tenth.
    roughness: float
    #: Where there is neither texture nor noise.
    blank: np.ndarray

    @property
    def gain(self) -> float:
        """Gives a clean picture the usual noise, and so brings out its faint texture."""
        return min(max(USUAL_ROUGHNESS / self.roughness, 1), MOST_GAIN)


def measure_noise(rgb: np.ndarray) -> Noise:
    roughness = cv2.blur(np.abs(cv2.Laplacian(grey(rgb), -1)), (NORMALISING_PX,) * 2)
    sample = roughness[::4, ::4]
    sample = sample[sample > CLIPPED_ROUGHNESS]
    usual = float(np.quantile(sample, 0.1)) if sample.size else USUAL_ROUGHNESS
    return Noise(usual, roughness < BLANK_ROUGHNESS)


def grey(rgb: np.ndarray) -> np.ndarray:
    """Unrounded and with equal weights, which keeps the most of a faint texture."""
    return cv2.transform(rgb.astype(np.float32), np.full((1, 3), 1 / 3))
