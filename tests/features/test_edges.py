import cv2
import numpy as np
import pytest

from cbir.features.edges import (
    DIRECTIONS,
    TURNS,
    UPRIGHT_WEIGHT,
    edge_coherence,
    edge_histogram,
)
from cbir.images.picture import Picture

TURNS_START = 1 + DIRECTIONS + 2 * 5


def picture(grey):
    return Picture(np.dstack([grey.astype(np.uint8)] * 3))


def waves(degrees):
    y, x = np.mgrid[:128, :128]
    angle = np.radians(degrees)
    return picture(128 + 100 * np.sin((x * np.cos(angle) + y * np.sin(angle)) / 4))


def bar():
    """Two strong upright edges, two pixels wide and five apart, that face each other."""
    grey = np.zeros((128, 128))
    grey[:, 60:65] = 200
    return picture(grey)


def test_histogram_of_a_bar():
    vector = edge_histogram(bar())
    assert vector[0] == 124 / 128
    upright = vector[1 : 1 + DIRECTIONS] / UPRIGHT_WEIGHT
    np.testing.assert_allclose(upright, np.eye(DIRECTIONS)[0] * 4 / 128, atol=1e-6)
    along, across = vector[TURNS_START:].reshape(-1, TURNS)[2:4]
    np.testing.assert_allclose([along, across], np.eye(TURNS)[[0, -1]], atol=1e-6)


def test_a_bar_is_all_long_strong_lines_in_the_main_direction():
    assert edge_coherence(bar()).reshape(2, 5, 5)[1, -1, 0] == pytest.approx(1)


def test_noise_has_no_long_lines():
    noise = picture(np.random.default_rng(0).integers(0, 256, (128, 128)))
    assert edge_coherence(noise).reshape(2, 5, 5)[:, -2:].sum() < 0.02


@pytest.mark.parametrize(("degrees", "direction"), [(0, 0), (45, 2), (90, 4), (158, 7)])
def test_directions_follow_the_picture(degrees, direction):
    assert edge_histogram(waves(degrees))[1 : 1 + DIRECTIONS].argmax() == direction


@pytest.mark.parametrize("extract", [edge_histogram, edge_coherence])
def test_turning_changes_less_than_another_texture_does(extract):
    noise = np.random.default_rng(0).integers(0, 256, (16, 16), np.uint8)
    blobs = picture(cv2.resize(noise, (128, 128), interpolation=cv2.INTER_CUBIC))
    plain, turned, other = (np.sqrt(extract(p)) for p in (waves(0), waves(40), blobs))
    assert np.linalg.norm(plain - turned) < np.linalg.norm(plain - other) / 2
