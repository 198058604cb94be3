import numpy as np
import pytest

from cbir.learning.hashing import allot, encode, fit_hash
from cbir.learning.space import fit_space, unit_rows


def gaussian(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def test_hamming_distance_follows_the_angle():
    points = unit_rows(gaussian(300, 16))
    bits = np.unpackbits(encode(points, fit_hash(points, 512)), axis=1)
    differing = (bits[0] != bits[1:]).mean(axis=1)
    np.testing.assert_allclose(differing, np.arccos(points[1:] @ points[0]) / np.pi, atol=0.08)


def test_fitting_moves_points_away_from_the_planes():
    points = unit_rows(np.repeat(gaussian(12, 32), 20, axis=0) + 0.2 * gaussian(240, 32, seed=1))
    unrelated = unit_rows(gaussian(240, 32, seed=2))
    margins = [np.abs(points @ fit_hash(sample, 64)).mean() for sample in (points, unrelated)]
    assert margins[0] > 1.1 * margins[1]


@pytest.mark.parametrize(
    ("weights", "available", "expected"),
    [([0.75, 0.25, 0], [64, 64, 64], [48, 16, 0]), ([0.5, 0.5], [64, 16], [16, 16])],
)
def test_bytes_follow_weights(weights, available, expected):
    assert allot(np.array(weights), np.array(available), 64).tolist() == expected


def test_units_of_measures_do_not_matter():
    sample = gaussian(200, 6) + 3
    rescaled = sample * np.float32([1, 10, 100, 1, 0.1, 5])
    first, second = (fit_space(table, "measures").embed(table) for table in (sample, rescaled))
    np.testing.assert_allclose(first @ first.T, second @ second.T, atol=1e-3)


def test_two_similar_pictures_alone_are_still_similar():
    pair = gaussian(1, 64) + 0.1 * gaussian(2, 64, seed=1)
    first, second = fit_space(pair, "embedding").embed(pair)
    assert first @ second > 0.9


def test_a_missing_vector_is_like_nothing():
    space = fit_space(np.abs(gaussian(20, 8)), "histogram")
    assert not space.embed(np.full((1, 8), np.nan, np.float32)).any()
