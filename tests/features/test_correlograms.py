import numpy as np
import pytest

from cbir.features.correlograms import DISTANCES_PX, RARE_SHARE, correlogram
from cbir.features.palettes import COARSE_HSV, COARSE_LAB, COARSE_LUV
from cbir.images.picture import Picture

BLOCKS = np.random.default_rng(0).integers(0, 256, (18, 24, 3), np.uint8).repeat(6, 0).repeat(6, 1)


@pytest.mark.parametrize("palette", [COARSE_HSV, COARSE_LUV, COARSE_LAB])
def test_matches_comparing_shifted_copies(palette):
    labels = palette.labels(Picture(BLOCKS)).astype(int)
    expected = np.zeros((len(DISTANCES_PX), palette.size))
    for row, distance in zip(expected, DISTANCES_PX, strict=True):
        padded = np.pad(labels, distance, constant_values=-1)
        for angle in np.radians(range(0, 360, 45)):
            shift = round(distance * np.sin(angle)), round(distance * np.cos(angle))
            shifted = np.roll(padded, shift, (0, 1))[distance:-distance, distance:-distance]
            row += np.bincount(labels[labels == shifted], minlength=palette.size) / 8
    expected /= np.bincount(labels.ravel(), minlength=palette.size) + RARE_SHARE * labels.size
    np.testing.assert_allclose(correlogram(Picture(BLOCKS), palette), expected.ravel())


def test_a_quarter_turn_changes_nothing():
    turned = correlogram(Picture(np.rot90(BLOCKS)), COARSE_LAB)
    np.testing.assert_allclose(turned, correlogram(Picture(BLOCKS), COARSE_LAB))
