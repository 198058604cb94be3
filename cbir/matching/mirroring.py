"""The local codes of a picture's mirror image, from those of the picture itself."""

from functools import cache

import numpy as np

from cbir.matching.hsi_layout import CELLS, COLOUR_CELLS, DIRECTIONS
from cbir.matching.keypoints import Keypoints


def mirrored_keypoints(keypoints: Keypoints, width: int) -> Keypoints:
    """Where they lie once left and right are swapped."""
    xy = np.column_stack([width - 1 - keypoints.xy[:, 0], keypoints.xy[:, 1]])
    return Keypoints(xy, keypoints.size_px, (np.pi - keypoints.angle) % (2 * np.pi))


def mirrored_hsi(described: np.ndarray) -> np.ndarray:
    """Each patch is turned over about its keypoint's direction, which only moves columns."""
    return described.take(_columns(), axis=1)


@cache
def _columns() -> np.ndarray:
    """Rows of cells reverse. Gradients lie along the two diagonals, which change places."""
    grey = np.arange((DIRECTIONS + 1) * CELLS**2).reshape(-1, CELLS, CELLS)
    colour = grey.size + np.arange(4 * COLOUR_CELLS**2).reshape(-1, COLOUR_CELLS, COLOUR_CELLS)
    directions = (DIRECTIONS // 4 - np.arange(DIRECTIONS)) % DIRECTIONS
    planes = grey[[*directions, DIRECTIONS], ::-1], colour[[1, 0, 2, 3], ::-1]
    return np.concatenate([plane.ravel() for plane in planes])
