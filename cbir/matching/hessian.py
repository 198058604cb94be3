"""Blobs: maxima of the determinant of the Hessian over place and scale (Lindeberg, 1998)."""

import numpy as np

from cbir.images.picture import Picture
from cbir.matching.keypoints import Keypoints
from cbir.matching.orientation import orientations
from cbir.matching.scale_space import (
    intensity_pyramid,
)

# In squared grey levels: a blob about two levels deep, just above what rounding leaves.
FAINTEST_RESPONSE = 0.25
# Cells along the side of a square picture, to spread keypoints over. From 5 to 12 did alike.
GRID_SIDE = 10
# Responses are multiplied by size to this power. Large blobs survive blur and zoom, but small
# ones fit inside a crop.
SIZE_BONUS = 0.75


def detect(picture: Picture, count: int) -> Keypoints:
    """Up to `count` oriented blobs, the best first. Asking for fewer gives a prefix of more."""
    from cbir.matching.kernels.blobs import find_maxima

    pyramid = intensity_pyramid(picture)
    # Only a made-up pattern has more maxima than this.
    blobs = np.empty((picture.width * picture.height // 6 + 1, 4), np.float32)
    blobs = blobs[: find_maxima(pyramid.pixels, pyramid.layout, FAINTEST_RESPONSE, blobs)]
    best = blobs[_spread(blobs, picture)[: max(count, 0)]]
    upright = Keypoints(best[:, :2].copy(), 2 * best[:, 2], np.zeros(len(best), np.float32))
    return Keypoints(upright.xy, upright.size_px, orientations(pyramid, upright))


def _spread(blobs: np.ndarray, picture: Picture) -> np.ndarray:
    """An order by strength over rank in the cell, so that a busy part crowds nothing out."""
    from cbir.matching.kernels.blobs import divide_by_rank

    strength = blobs[:, 3] * blobs[:, 2] ** SIZE_BONUS
    cell_px = (picture.width * picture.height) ** 0.5 / GRID_SIDE
    columns, rows = (int(side / cell_px) + 1 for side in (picture.width, picture.height))
    divide_by_rank(strength, np.argsort(-strength), blobs, cell_px, rows, columns)
    return np.argsort(-strength)
