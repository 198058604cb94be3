"""The HSI descriptor: a feature that suits each of intensity, saturation and hue."""

from functools import cache

import numpy as np

from cbir._util.arrays import padded
from cbir.images.picture import Picture
from cbir.matching.hsi_layout import (
    BLUR,
    BULGE,
    CELL_SIGMA,
    CELLS,
    COLOUR_BLUR,
    COLOUR_CELLS,
    COLOUR_SIDE,
    DIRECTIONS,
    REACH,
    SIDE,
)
from cbir.matching.keypoints import Keypoints
from cbir.matching.scale_space import colour_pyramid, grid, in_lanes, intensity_pyramid

_INTENSITY = CELLS**2 * (DIRECTIONS + 1)
_SATURATION = _INTENSITY + COLOUR_CELLS**2 * 2
SIZE = _SATURATION + COLOUR_CELLS**2 * 2
#: The columns of each component. Saturation and hue are zero in a grey picture.
COMPONENTS = {
    "intensity": slice(0, _INTENSITY),
    "saturation": slice(_INTENSITY, _SATURATION),
    "hue": slice(_SATURATION, SIZE),
}


def hsi(picture: Picture, keypoints: Keypoints) -> np.ndarray:
    """`(n, SIZE)` float32, over a grid of cells in each keypoint's scale and orientation.

    Intensity has histograms of gradients and the mean; saturation has its mean gradient; hue has
    its circular mean weighted by saturation, as a vector.
    """
    from cbir.matching.kernels.description import describe

    offsets, colour_offsets, down, across, colour_pooling = _tables()
    grey = intensity_pyramid(picture).sample(keypoints, BLUR, offsets)
    colour = colour_pyramid(picture).sample(keypoints, COLOUR_BLUR, colour_offsets)
    described = np.empty((len(keypoints), SIZE), np.float32)
    describe(grey, colour, down, across, colour_pooling, described)
    return described


@cache
def _tables() -> tuple[np.ndarray, ...]:
    """Where to sample grey and colour; how to pool grey down and across, and colour."""
    grey, colour = _weights(SIDE, CELLS), _weights(COLOUR_SIDE, COLOUR_CELLS)
    # A square is numbered by its first sample, so the last of each row has none.
    squares = np.kron(colour, np.pad(colour, [(0, 1), (0, 0)]))
    pooling = padded(grey.T, 6, 1), in_lanes(grey), padded(squares, 16, 16)
    return _offsets(SIDE), _offsets(COLOUR_SIDE), *pooling


def _offsets(side: int) -> np.ndarray:
    x, y = grid(side, 1)
    # Corners are drawn in, so that the support is nearly round.
    disc = np.stack([x * np.sqrt(1 - y * y / 3), y * np.sqrt(1 - x * x / 3)])
    return in_lanes(REACH * disc * (1 - BULGE + BULGE * np.hypot(*disc)))


def _weights(side: int, cells: int) -> np.ndarray:
    """Along one axis, each cell's weights for the gaps between samples, `(side - 1, cells)`."""
    gaps, middles = ((np.arange(count) + 0.5) / count for count in (side - 1, cells))
    weights = np.exp(-0.5 * ((gaps[:, None] - middles) * cells / CELL_SIGMA) ** 2)
    return weights / weights.sum(axis=0)
