import numpy as np
import pytest

from cbir.evaluation.matching import recall_curve
from cbir.evaluation.overlap import find_overlaps, overlap_with_unit_circle
from cbir.evaluation.warp import Warp
from cbir.matching.geometry import jacobians, project
from cbir.matching.keypoints import Keypoints

LENS = 2 * np.pi / 3 - 3**0.5 / 2  # What two unit circles share, a radius apart.
CROSSED = 4 * np.arctan(0.5)  # What a unit circle shares with an ellipse of half-axes 2 and 1/2.


def points(*rows):
    table = np.float32(rows).reshape(-1, 3)
    return Keypoints(table[:, :2], table[:, 2], np.zeros(len(table), np.float32))


@pytest.mark.parametrize(
    ("centre", "axes", "expected"),
    [
        ((0, 0), [[1, 0], [0, 1]], 1),
        ((0, 0), [[2, 0], [0, 2]], 1 / 4),
        ((0.6, 0.8), [[1, 0], [0, -1]], LENS / (2 * np.pi - LENS)),
        ((0, 0), [[1.2, -0.4], [1.6, 0.3]], CROSSED / (2 * np.pi - CROSSED)),
        ((2, 1), [[1, 0], [0, 1]], 0),
    ],
)
def test_overlap(centre, axes, expected):
    found = overlap_with_unit_circle(np.array([centre]), np.array([axes], float))
    assert found[0] == pytest.approx(expected, abs=0.003)


def test_repeatability_when_b_is_twice_as_large():
    a = points((10, 10, 4), (11, 10, 4), (30, 30, 4), (10, 40, 2), (80, 80, 4))
    # The first serves two of A, the second is too small, the third too far, the last outside A.
    b = points((20, 20, 8), (60, 60, 4), (32, 80, 4), (500, 20, 8))
    found = find_overlaps(a, b, np.diag([2.0, 2, 1]), (100, 100), (600, 100))
    assert (found.shared_a.tolist(), found.shared_b.tolist()) == ([0, 1, 2, 3], [0, 1, 2])
    assert found.pairs.tolist() == [[0, 0], [1, 0]]
    assert (found.correspondences, found.repeatability) == (1, 1 / 3)
    assert found.are_correct(np.array([[1, 0], [0, 1]])).tolist() == [True, False]


def test_no_keypoints():
    for a, b in [(points(), points((1, 1, 2))), (points((1, 1, 2)), points())]:
        assert find_overlaps(a, b, np.eye(3), (9, 9), (9, 9)).repeatability == 0


def test_the_derivative_of_a_homography():
    homography, xy = Warp(20, 1.3, 50).homography(100, 80), np.array([[7.0, 61]])
    moved, slopes = project(homography, xy), jacobians(homography, xy)
    nudged = project(homography, xy + 1e-5 * np.eye(2))
    np.testing.assert_allclose(slopes[0], (nudged - moved).T / 1e-5, atol=1e-5)


def test_a_warp_turns_clockwise_about_the_centre():
    moved = project(Warp(90, 2, 0).homography(21, 11), np.array([[13, 5]]))
    assert moved[0] == pytest.approx([10, 11])


def test_the_curve():
    ratios = np.array([0.9, 0.1, 0.2, 0.3, 0.9])
    correct = np.array([False, True, False, True, True])
    wrong, recall = recall_curve(ratios, correct, correspondences=4)
    assert wrong == pytest.approx([0, 1 / 3, 1 / 3, 2 / 5])
    assert recall == pytest.approx([1 / 4, 1 / 4, 2 / 4, 3 / 4])
