import subprocess
import sys

import numpy as np
import pytest
from skimage import color

from cbir.features.histograms import hsv_histogram, lab_histogram, luv_histogram
from cbir.features.palettes import HSV, LAB, LUV, Axis, Palette, colour_bins
from cbir.images.picture import Picture

NOISE = np.random.default_rng(0).integers(0, 256, (128, 128, 3), dtype=np.uint8)


def plain(*rgb):
    return Picture(np.full((8, 8, 3), rgb, np.uint8))


def test_lab_and_luv_views_agree_with_scikit_image():
    picture = Picture(NOISE)
    lab = picture.lab() * [100 / 255, 1, 1] - [0, 128, 128]
    luv = picture.luv() * [100 / 255, 354 / 255, 262 / 255] - [0, 134, 140]
    assert np.abs(lab - color.rgb2lab(NOISE)).mean() < 0.5
    assert np.abs(luv - color.rgb2luv(NOISE)).mean() < 1


@pytest.mark.parametrize("histogram", [hsv_histogram, luv_histogram, lab_histogram])
def test_shares_sum_to_one_and_follow_area(histogram):
    assert histogram(Picture(NOISE)).sum() == pytest.approx(1)
    flag = np.full((128, 128, 3), (200, 30, 30), np.uint8)
    flag[:32] = (20, 60, 180)
    expected = 0.75 * histogram(plain(200, 30, 30)) + 0.25 * histogram(plain(20, 60, 180))
    np.testing.assert_allclose(histogram(Picture(flag)), expected, atol=1e-6)


def test_a_pixel_is_divided_between_the_bins_around_it():
    axis = Axis((0, 100))
    palette = Palette(lambda picture: picture.rgb, (axis, axis, axis))
    picture = plain(20, 0, 255)
    np.testing.assert_allclose(palette.histogram(picture), [0, 0.8, 0, 0, 0, 0.2, 0, 0], atol=1e-6)
    assert (colour_bins(picture, palette) == 1).all()


@pytest.mark.parametrize("palette", [HSV, LUV, LAB])
def test_the_nearest_bin_has_a_share_of_its_pixel(palette):
    for rgb in NOISE[0]:
        picture = plain(*rgb)
        assert palette.histogram(picture)[colour_bins(picture, palette)[0, 0]] >= 0.6**3 - 1e-6


def test_greys_have_bins_of_their_own_whatever_their_tint():
    assert hsv_histogram(plain(130, 128, 128))[2] == pytest.approx(1)
    assert hsv_histogram(plain(128, 128, 130))[2] == pytest.approx(1)
    assert hsv_histogram(plain(0, 9, 0))[0] == pytest.approx(1)


def test_hue_wraps_round_at_red():
    orange_red, purple_red = hsv_histogram(plain(255, 12, 0)), hsv_histogram(plain(255, 0, 12))
    assert np.minimum(orange_red, purple_red).sum() > 0.75


def test_listing_the_families_does_not_import_numba():
    script = """
import sys
from cbir.features.registry import families
assert "hsv_histogram" in families()
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
