"""Colour coherence vectors (Pass, Zabih and Miller, 1996)."""

import numpy as np

from cbir._util.kernels import kernel
from cbir.features.palettes import COARSE_HSV, COARSE_LAB, COARSE_LUV, Palette, colour_bins
from cbir.features.registry import Vector, family
from cbir.images.picture import Picture

#: A region is large from this share of the picture. Below the paper's 1%, as we do not blur.
COHERENT_SHARE = 0.003


def coherence(picture: Picture, palette: Palette) -> Vector:
    """Shares that sum to 1: each colour's pixels in small regions, then each one's in large."""
    from cbir.features.kernels.regions import region_areas

    labels = colour_bins(picture.standard(), palette)
    return _shares(labels, region_areas(labels), round(COHERENT_SHARE * labels.size), palette.size)


@kernel
def _shares(labels: np.ndarray, areas: np.ndarray, least: int, colours: int) -> np.ndarray:
    shares = np.zeros(2 * colours)
    counts = np.zeros(2 * colours, np.int32)
    for y in range(len(labels)):
        for x in range(labels.shape[1]):
            counts[np.uint64(labels[y, x] + colours * (areas[y, x] >= least))] += 1
    for n in range(len(counts)):
        shares[n] = counts[n] / labels.size
    return shares


@family("hsv_coherence", kind="colour", size=2 * COARSE_HSV.size, values="histogram")
def hsv_coherence(picture: Picture) -> Vector:
    """How much of each colour is scattered and how much lies in large regions, in HSV."""
    return coherence(picture, COARSE_HSV)


@family("luv_coherence", kind="colour", size=2 * COARSE_LUV.size, values="histogram")
def luv_coherence(picture: Picture) -> Vector:
    """How much of each colour is scattered and how much lies in large regions, in CIE L*u*v*."""
    return coherence(picture, COARSE_LUV)


@family("lab_coherence", kind="colour", size=2 * COARSE_LAB.size, values="histogram")
def lab_coherence(picture: Picture) -> Vector:
    """How much of each colour is scattered and how much lies in large regions, in CIE L*a*b*."""
    return coherence(picture, COARSE_LAB)
