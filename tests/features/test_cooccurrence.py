import numpy as np
from skimage import data
from skimage.feature import graycomatrix, graycoprops

from cbir.features.cooccurrence import LEVELS, OFFSETS, cooccurrence, haralick_measures
from cbir.images.picture import Picture


def test_measures_agree_with_scikit_image():
    levels = data.camera()[100:160, 200:290] // (256 // LEVELS)
    for (down, right), measures in zip(OFFSETS, haralick_measures(levels, OFFSETS).T, strict=True):
        distance, angle = np.hypot(down, right), np.arctan2(down, right)
        matrix = graycomatrix(levels, [distance], [angle], LEVELS, symmetric=True, normed=True)
        names = ["ASM", "entropy", "contrast", "correlation"]
        np.testing.assert_allclose(measures, [graycoprops(matrix, name).item() for name in names])


def test_a_quarter_turn_changes_nothing():
    rgb = data.astronaut()[:108, :144]
    np.testing.assert_allclose(cooccurrence(Picture(np.rot90(rgb))), cooccurrence(Picture(rgb)))
