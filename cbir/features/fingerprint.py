"""A perceptual hash, which resizing and recompressing leave nearly as it is."""

import cv2
import numpy as np

from cbir.features.registry import Family, Vector
from cbir.images.picture import Picture

SIDE_PX = 64
FREQUENCIES = 16
BITS = FREQUENCIES**2
# Coefficients under this are rounding noise. Without it a blank picture's bits would be random.
DEAD_ZONE = 1.0


def _fingerprint(picture: Picture) -> Vector:
    """The signs of the lowest cosine frequencies."""
    grey = cv2.resize(picture.grey(), (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)
    return np.packbits(cv2.dct(grey.astype(np.float32))[:FREQUENCIES, :FREQUENCIES] > DEAD_ZONE)


#: Every collection stores it, to find duplicates. It is no part of a search, so not registered.
FINGERPRINT = Family("fingerprint", "copies", BITS // 8, "bits", "1", (), _fingerprint, dtype="|u1")
