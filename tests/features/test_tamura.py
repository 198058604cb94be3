import numpy as np
import pytest

from cbir.features.tamura import LARGER_WINDOW_SHARE, WINDOWS, best_windows, tamura
from cbir.images.picture import Picture

NAMES = ["coarseness", "contrast", "directionality", "line_likeness", "regularity", "roughness"]
Y, X = np.mgrid[:128, :128]
NOISE = np.random.default_rng(0).integers(0, 256, (128, 128), dtype=np.uint8)


def measures(grey):
    vector = tamura(Picture(np.dstack([grey] * 3).astype(np.uint8)))
    return dict(zip(NAMES, vector, strict=False))


def chessboard(side):
    return (Y // side + X // side) % 2 * 255


def test_best_windows_agree_with_the_definition():
    grey = NOISE[:20, :27] // 4 + chessboard(8)[:20, :27].astype(np.uint8) // 2
    padded = np.pad(grey, 16, mode="symmetric")

    def difference(y, x, side):
        def mean(top, left):
            return padded[top : top + side, left : left + side].mean()

        across = mean(y - side // 2, x) - mean(y - side // 2, x - side)
        along = mean(y, x - side // 2) - mean(y - side, x - side // 2)
        return max(abs(across), abs(along))

    for (y, x), best in np.ndenumerate(best_windows(grey)):
        differences = np.array([difference(y + 16, x + 16, 2**k) for k in range(WINDOWS)])
        assert best == np.flatnonzero(differences >= LARGER_WINDOW_SHARE * differences.max())[-1]


def test_larger_squares_are_coarser_and_rougher():
    for name in ("coarseness", "roughness"):
        fine, medium, coarse = (measures(NOISE[Y // side, X // side])[name] for side in (1, 4, 16))
        assert fine < medium < coarse


def test_contrast_is_deviation_over_the_fourth_root_of_kurtosis():
    assert measures(chessboard(8))["contrast"] == pytest.approx(1)
    # A quarter is white: the variance is 3/4 of the largest, and the kurtosis 7/3.
    assert measures((X < 32) * 255)["contrast"] == pytest.approx(0.75**0.5 / (7 / 3) ** 0.25)


@pytest.mark.parametrize("across", [X, Y, X + Y, X - Y])
def test_stripes_are_directional_lines(across):
    stripes = measures(128 + 100 * np.sin(across / 2))
    assert stripes["directionality"] > 0.95
    assert stripes["line_likeness"] > 0.95


def test_noise_has_no_direction_and_no_lines():
    assert measures(NOISE)["directionality"] == pytest.approx(0, abs=0.05)
    assert measures(NOISE)["line_likeness"] == pytest.approx(0, abs=0.05)


def test_one_texture_is_more_regular_than_two():
    assert measures(chessboard(4))["regularity"] > 0.9
    assert measures(np.where(X < 64, chessboard(4), 128))["regularity"] < 0.5
