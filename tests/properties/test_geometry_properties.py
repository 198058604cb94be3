"""What holds for any plane, pair of cameras or set of points."""

import numpy as np
import pytest
from fuzzing import cases, pick
from scipy.spatial.transform import Rotation

from cbir.evaluation.warp import Warp
from cbir.matching import geometry
from cbir.stereo.cloud import Rig, triangulate

CAMERA = np.array([[700, 0, 320], [0, 700, 240], [0, 0, 1]])
models = pytest.mark.parametrize("model", ["homography", "fundamental"])


def homography(random):
    return Warp(*random.uniform((-180, 0.5, -50), (180, 2, 50))).homography(640, 480)


def two_views(random, model, count=120):
    """The true matrix, and the same points in both pictures."""
    a = random.uniform(0, (640, 480), (count, 2))
    if model == "homography":
        matrix = homography(random)
        return matrix, a, geometry.project(matrix, a)
    turn = Rotation.from_rotvec(random.normal(0, 0.1, 3)).as_matrix()
    shift, inverse = random.normal((1, 0, 0), 0.2), np.linalg.inv(CAMERA)
    points = np.column_stack([a, np.ones(count)]) @ inverse.T * random.uniform(4, 12, (count, 1))
    seen = (points @ turn.T + shift) @ CAMERA.T
    return inverse.T @ np.cross(np.eye(3), shift) @ turn @ inverse, a, seen[:, :2] / seen[:, 2:]


@models
def test_the_matrix_is_found_among_noise_and_wrong_matches(model):
    for random in cases(30):
        _, a, b = two_views(random, model)
        seen = b + random.normal(0, 0.3, b.shape)
        seen[:40] = random.uniform(0, (640, 480), (40, 2))
        matrix = geometry.polish(model, geometry.fit(model, a, seen, 2), a, seen, 2)
        assert np.median(geometry.errors(model, matrix, a, b)) < 0.3


@models
def test_a_relation_survives_moving_both_pictures(model):
    for random in cases(50):
        matrix, a, b = two_views(random, model)
        of_a = homography(random)
        of_b = geometry.resizing((640, 480), tuple(random.integers(50, 9000, 2)))
        moved = geometry.transformed(model, matrix, of_a, of_b)
        points = geometry.project(of_a, a), geometry.project(of_b, b)
        assert geometry.errors(model, moved, *points).max() < 1e-4


@models
def test_degenerate_points_give_a_finite_matrix_or_none(model):
    for random in cases(40):
        spread = random.uniform(0, 500, (random.integers(1, 30), 2))
        shapes = [spread, spread * 0, spread * (1, 0), spread[:, [0, 0]], spread // 250]
        a, b = pick(random, shapes), pick(random, shapes)
        if (matrix := geometry.fit(model, a, b, 2)) is not None:
            matrix = geometry.polish(model, matrix, a, b, 2)
            assert np.isfinite(matrix).all()
            assert (geometry.errors(model, matrix, a, b) >= 0).all()


def test_jacobians_are_the_derivatives():
    for random in cases(50):
        matrix, a, b = two_views(random, "homography", 5)
        slopes = [(geometry.project(matrix, a + step) - b) / 1e-4 for step in 1e-4 * np.eye(2)]
        np.testing.assert_allclose(geometry.jacobians(matrix, a), np.dstack(slopes), atol=1e-4)


def test_resizing_takes_edges_to_edges():
    for random in cases(50):
        size, new_size = random.integers(1, 9000, (2, 2))
        edges = geometry.project(geometry.resizing(size, new_size), np.outer([0, 1], size) - 0.5)
        np.testing.assert_allclose(edges + 0.5, [(0, 0), new_size], atol=1e-6)


def test_a_cloud_projects_back_to_its_pixels_and_disparities():
    for random in cases(50):
        focal, x, y, baseline, offset = random.uniform((100, 0, 0, 0.05, 0), (5000, 9, 6, 50, 99))
        disparity, kept = random.uniform(1, 200, (6, 9)).astype("f4"), random.random((6, 9)) < 0.7
        rig = Rig(focal, (x, y), baseline, offset)
        points = triangulate(disparity, kept, np.zeros((6, 9, 3), np.uint8), rig).points
        pixels = focal * points[:, :2] / points[:, 2:] + (x, y)
        np.testing.assert_allclose(pixels, np.argwhere(kept)[:, ::-1], atol=1e-3)
        np.testing.assert_allclose(focal * baseline / points[:, 2] - offset, disparity[kept], 1e-4)
