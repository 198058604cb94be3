import numpy as np
import pytest
from skimage import data, filters

from cbir.features.gabor import FREQUENCIES, RADIAL_WIDTH, TANGENTIAL_WIDTH, band_statistics, gabor
from cbir.images.picture import Picture


@pytest.mark.parametrize("scale", range(4))
@pytest.mark.parametrize("orientation", range(6))
def test_a_wave_gives_half_its_amplitude_in_its_own_band(scale, orientation):
    y, x = np.mgrid[:108, :162]
    angle = orientation * np.pi / 6
    phase = 2 * np.pi * FREQUENCIES[scale] * (x * np.cos(angle) + y * np.sin(angle))
    means, _ = band_statistics(np.rint(128 + 100 * np.cos(phase)).astype(np.uint8))
    assert np.unravel_index(means.argmax(), means.shape) == (scale, orientation)
    # A wave breaks off at the borders, which the widest filters reach from much of the picture.
    assert means.max() == pytest.approx(50, rel=0.2 if scale == 3 else 0.1)


@pytest.mark.parametrize(("scale", "orientation"), [(0, 1), (1, 0), (1, 4), (2, 3)])
def test_agrees_with_scikit_image(scale, orientation):
    grey = np.pad(data.camera()[100:226, 200:326], 1)  # Equal borders make it periodic.
    frequency = FREQUENCIES[scale]
    response = filters.gabor(
        grey - grey.mean(),
        frequency,
        theta=orientation * np.pi / 6,
        sigma_x=1 / (2 * np.pi * RADIAL_WIDTH * frequency),
        sigma_y=1 / (2 * np.pi * TANGENTIAL_WIDTH * frequency),
        mode="wrap",
    )
    magnitude = np.hypot(*response)
    expected = magnitude.mean(), magnitude.std()
    np.testing.assert_allclose(band_statistics(grey)[:, scale, orientation], expected, rtol=0.1)


def test_unlike_borders_are_not_an_edge():
    ramp = np.tile(np.arange(0, 256, 2, dtype=np.uint8), (128, 1))
    assert band_statistics(ramp).max() < 0.5


def test_a_quarter_turn_only_swaps_vertical_and_horizontal():
    rgb = data.astronaut()[:128, 100:228]
    upright, turned = (gabor(Picture(pixels)).reshape(8, 7) for pixels in (rgb, np.rot90(rgb)))
    np.testing.assert_allclose(turned * [1, 1, 1, 1, 1, 1, -1], upright, atol=0.1)
