import cv2
import numpy as np
import pytest

from cbir.images.raster import reduced


@pytest.mark.parametrize("size", [(1, 2), (96, 60), (97, 13), (40, 61), (33, 25)])
def test_area_averages_agree_with_opencv(size):
    pixels = np.random.default_rng(0).integers(0, 256, (61, 97, 3), np.uint8)
    change = cv2.absdiff(
        reduced(pixels, size), cv2.resize(pixels, size, None, 0, 0, cv2.INTER_AREA)
    )
    assert change.max() <= 1 and change.mean() < 0.02
