import numpy as np
import pytest

from cbir.features.moments import hsv_moments, lab_moments, luv_moments
from cbir.images.picture import Picture


@pytest.mark.parametrize(
    ("moments", "space", "channels"),
    [(luv_moments, Picture.luv, 3), (lab_moments, Picture.lab, 3), (hsv_moments, Picture.hsv, 2)],
)
def test_matches_moments_of_the_pixels(moments, space, channels):
    picture = Picture(np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8))
    middle = np.pad(np.ones((64, 64), bool), 32)
    expected = []
    for channel in range(-channels, 0):
        for zone in (middle, ~middle):
            values = space(picture)[zone, channel] / 255
            third = np.mean((values - values.mean()) ** 3)
            expected += [values.mean(), values.std(), np.cbrt(third)]
    np.testing.assert_allclose(moments(picture)[-len(expected) :], expected, atol=1e-9)


def test_reds_either_side_of_zero_average_to_red():
    pixels = np.full((128, 128, 3), (255, 30, 0), np.uint8)
    pixels[::2] = (255, 0, 30)
    # The hues are 7 degrees, or 0.123 radians, from red.
    np.testing.assert_allclose(hsv_moments(Picture(pixels))[:4], [1, 0, 0.123, 0], atol=0.02)
