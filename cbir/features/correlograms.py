"""Colour auto-correlograms (Huang, Kumar, Mitra, Zhu and Zabih, 1997)."""

import numpy as np

from cbir.features.palettes import COARSE_HSV, COARSE_LAB, COARSE_LUV, Palette, colour_bins
from cbir.features.registry import Vector, family
from cbir.images.picture import Picture

#: Far apart, since near distances repeat each other.
DISTANCES_PX = (1, 4, 12)
#: Added to each colour's share of the picture, so that a few stray pixels do not count as a colour.
RARE_SHARE = 0.005

#: Eight neighbours on a circle, not the paper's square, so that turning a picture changes little.
#: The steps go to half of them.
NEIGHBOURS = 8
_ANGLES = np.arange(NEIGHBOURS // 2) * np.pi / 4
_CIRCLE = np.c_[np.sin(_ANGLES), np.cos(_ANGLES)]
_STEPS = np.rint(np.multiply.outer(DISTANCES_PX, _CIRCLE)).astype(np.int64)


def correlogram(picture: Picture, palette: Palette) -> Vector:
    """For each distance and colour, the chance that a pixel so far from that colour has it too.

    A neighbour outside the picture counts as another colour.
    """
    from cbir.features.kernels.regions import like_neighbours

    labels = colour_bins(picture.standard(), palette)
    counts = like_neighbours(labels, palette.size, _STEPS)
    return (counts[1:] / (NEIGHBOURS * (counts[0] + RARE_SHARE * labels.size))).ravel()


def _size(palette: Palette) -> int:
    return len(DISTANCES_PX) * palette.size


@family("hsv_correlogram", kind="colour", size=_size(COARSE_HSV), values="histogram")
def hsv_correlogram(picture: Picture) -> Vector:
    """How likely each colour is to recur at a few distances from itself, in HSV."""
    return correlogram(picture, COARSE_HSV)


@family("luv_correlogram", kind="colour", size=_size(COARSE_LUV), values="histogram")
def luv_correlogram(picture: Picture) -> Vector:
    """How likely each colour is to recur at a few distances from itself, in CIE L*u*v*."""
    return correlogram(picture, COARSE_LUV)


@family("lab_correlogram", kind="colour", size=_size(COARSE_LAB), values="histogram")
def lab_correlogram(picture: Picture) -> Vector:
    """How likely each colour is to recur at a few distances from itself, in CIE L*a*b*."""
    return correlogram(picture, COARSE_LAB)
