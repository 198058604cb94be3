"""The pyramid's feature map, the solver and the classifier, on made-up grids of 8 x 8 words."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.svm import LinearSVC

from cbir.learning.pyramid_map import PyramidMap
from cbir.learning.pyramid_svm import PyramidSvm, fit_pyramid_svm
from cbir.learning.sparse_svm import fit_sparse_svm


def marked(sizes, seed=0):
    """Random words, and a block of word 20 whose row in the left column tells the class."""
    classes = np.repeat(np.arange(len(sizes)), sizes)
    grids = np.random.default_rng(seed).integers(0, 20, (len(classes), 8, 8), dtype=np.uint16)
    for grid, row in zip(grids, classes, strict=True):
        grid[2 * row : 2 * row + 2, :2] = 20
    return grids.reshape(-1, 64), classes


def slow_kernel(first, second):
    total = 0
    for side, weight in ((8, 1 / 4), (4, 1 / 4), (2, 1 / 2)):
        counts = np.zeros((2, 4, 4, 11))
        for own, grid in zip(counts, (first, second), strict=True):
            for (y, x), word in np.ndenumerate(grid.reshape(8, 8)):
                own[y // side, (7 - x if word % 2 else x) // side, word // 2] += 1
        for histogram in (counts, counts[..., :8].sum(axis=3), counts[..., 8:].sum(axis=3)):
            total += weight * np.sqrt(histogram.min(axis=0)).sum() / 64
    return total


def test_products_of_rows_are_the_pyramid_match_kernel():
    grids = np.vstack([marked([3, 3])[0], np.tile([0, 0, 0, 0, 1, 1, 1, 1], 8)])
    pyramid = PyramidMap(64, 11, 3)
    rows = pyramid.rows(grids).toarray()
    kernel = rows * pyramid.standard_weights()[pyramid.column_cells] @ rows.T
    np.testing.assert_allclose(kernel, [[slow_kernel(a, b) for b in grids] for a in grids], 0.04)


def test_the_solver_agrees_with_liblinear():
    random = np.random.default_rng(0)
    rows = (random.random((80, 200)) < 0.1).astype(np.float32) / 4
    classes, scales = np.arange(80) % 3, random.uniform(0.5, 2, 200)
    targets = np.where(classes[:, None] == np.arange(3), 1, -1)
    weights, biases = fit_sparse_svm(csr_array(rows), targets, (np.arange(80) < 60) * 1.0, scales)

    centred = (rows - rows[:60].mean(axis=0)) * np.sqrt(scales)
    expected = LinearSVC().fit(centred[:60], classes[:60]).decision_function(centred)
    np.testing.assert_allclose(rows @ weights + biases, expected, atol=0.03)


@pytest.mark.parametrize(("levels", "lowest", "highest"), [(1, 0, 0.5), (3, 0.95, 1)])
def test_only_the_pyramid_sees_where_words_are(levels, lowest, highest):
    grids, classes = marked([30] * 4)
    model, held_out = fit_pyramid_svm(grids, classes, levels=levels)
    for decisions in (held_out, model.decisions(marked([30] * 4, seed=1)[0])):
        assert lowest <= (decisions.argmax(axis=1) == classes).mean() <= highest


def test_cells_that_tell_the_classes_apart_gain_weight():
    learned = fit_pyramid_svm(*marked([30, 30]))[0].cell_weights[5:]
    standard = fit_pyramid_svm(*marked([30, 30]), learn_cells=False)[0].cell_weights
    assert set(np.argsort(learned)[-2:]) == {0, 4}
    assert list(standard) == [1 / 4] * 5 + [1 / 2] * 16


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sizes", [[1, 1], [1, 40], [2, 1, 9]])
def test_tiny_and_uneven_classes_are_learned(sizes):
    grids, classes = marked(sizes)
    model, held_out = fit_pyramid_svm(grids, classes)
    assert held_out.shape == (len(grids), len(sizes))
    assert np.isfinite(held_out).all()
    np.testing.assert_array_equal(model.decisions(grids).argmax(axis=1), classes)


@pytest.mark.filterwarnings("error")
def test_identical_pictures_and_unseen_words_get_decisions():
    model, held_out = fit_pyramid_svm(np.zeros((6, 64), int), np.arange(6) % 2)
    assert np.isfinite([*held_out, *model.decisions(np.full((1, 64), 500))]).all()
    assert model.decisions(np.zeros((0, 64), int)).shape == (0, 2)


def test_arrays_restore_the_model_and_do_not_grow_with_the_training_set():
    grids, classes = marked([5, 5])
    model, _ = fit_pyramid_svm(grids, classes)
    arrays = model.to_arrays()
    restored = PyramidSvm.from_arrays(arrays)

    np.testing.assert_array_equal(restored.decisions(grids), model.decisions(grids))
    assert fit_pyramid_svm(*marked([50, 50]))[0].weights.shape == model.weights.shape
    with pytest.raises(ValueError, match="do not fit"):
        PyramidSvm.from_arrays(arrays | {"weights": model.weights[1:]})
