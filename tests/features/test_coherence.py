import cv2
import numpy as np
import pytest

from cbir.features.coherence import coherence
from cbir.features.kernels.regions import region_areas
from cbir.features.palettes import COARSE_HSV, COARSE_LAB, COARSE_LUV
from cbir.images.picture import Picture


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (30, 1), (40, 57)])
@pytest.mark.parametrize("colours", [1, 2, 3, 9])
def test_areas_match_labelling_each_colour_alone(shape, colours):
    labels = np.random.default_rng(0).integers(0, colours, shape, dtype=np.uint8)
    expected = np.zeros(shape, int)
    for colour in range(colours):
        mask = labels == colour
        _, regions = cv2.connectedComponents(mask.astype(np.uint8), connectivity=8)
        expected[mask] = np.bincount(regions.ravel())[regions[mask]]
    np.testing.assert_array_equal(region_areas(labels), expected)


@pytest.mark.parametrize("palette", [COARSE_HSV, COARSE_LUV, COARSE_LAB])
def test_specks_are_scattered_and_a_block_is_coherent(palette):
    pixels = np.zeros((128, 128, 3), np.uint8)
    pixels[:32] = pixels[64::4, ::4] = (255, 0, 0)
    picture = Picture(pixels)
    red, black = palette.labels(picture)[[0, 40], 0]
    expected = np.zeros((2, palette.size))
    expected[0, red], expected[1, red], expected[1, black] = 1 / 32, 8 / 32, 23 / 32
    np.testing.assert_allclose(coherence(picture, palette), expected.ravel())
