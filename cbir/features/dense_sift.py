"""SIFT descriptors (Lowe, 2004) of upright 16 px patches, every 8 px."""

import cv2
import numpy as np

from cbir.images.picture import Picture

#: Patches along each side. Every picture is stretched to a square, so that grids line up.
GRID_SIDE = 32
BIN_PX = 4
SIDE_PX = (GRID_SIDE + 1) * 2 * BIN_PX
#: 4 x 4 spatial bins of 8 directions.
DESCRIPTOR_SIZE = 128
# Grey levels per pixel. Fainter patches get shorter descriptors, so noise is not taken for shape.
# Scenes were classified better with 2 to 6 than with 0.5, and better without smoothing first.
FAINT_GRADIENT = 4.0


def dense_sift(picture: Picture) -> np.ndarray:
    """`(GRID_SIDE ** 2, 128)` float32, row by row, as RootSIFT (Arandjelovic and Zisserman, 2012).

    Directions run from rightwards towards downwards. Bins are not weighted towards the centre,
    so neighbouring patches share them.
    """
    from cbir.features.kernels.words import root_sift

    square = cv2.resize(picture.grey(), (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_LINEAR)
    padded = cv2.copyMakeBorder(square, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    descriptors = np.empty((GRID_SIDE**2, DESCRIPTOR_SIZE), np.float32)
    root_sift(padded, FAINT_GRADIENT * (4 * BIN_PX) ** 2, descriptors)
    return descriptors


def mirrored(descriptors: np.ndarray) -> np.ndarray:
    """The descriptors that the same patches have when left and right are swapped."""
    bins = descriptors.reshape(-1, 4, 4, 8)
    return bins[:, :, ::-1, (4 - np.arange(8)) % 8].reshape(-1, DESCRIPTOR_SIZE)
