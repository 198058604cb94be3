"""Which keypoints of two pictures cover the same region (Mikolajczyk and others, 2005)."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from cbir.matching.geometry import jacobians, project
from cbir.matching.keypoints import Keypoints

#: The protocol's: both regions grow until the first has this radius, or big regions would win.
NORMAL_RADIUS_PX = 30
#: The protocol's: an overlap error under 40%.
MIN_OVERLAP = 0.6
#: Centres are also within this many radii, as in OpenCV's evaluation. Growing the regions would
#: otherwise pair up most small keypoints by chance.
MAX_DISTANCE_RADII = 4
#: Rows that an intersection is summed over, which gives an overlap to about 0.002.
SLICES = 64


@dataclass(frozen=True)
class Overlaps:
    #: The rows of A's keypoints that fall inside B, and of B's that fall inside A.
    shared_a: np.ndarray
    shared_b: np.ndarray
    #: `(n, 2)` rows of A and B whose regions overlap enough, the closest first.
    pairs: np.ndarray
    #: How many of those are left when each keypoint is used once.
    correspondences: int

    @property
    def repeatability(self) -> float:
        return self.correspondences / max(1, min(len(self.shared_a), len(self.shared_b)))

    def are_correct(self, matches: np.ndarray) -> np.ndarray:
        """For each of `(n, 2)` rows of A and B, whether their regions overlap enough."""
        key = np.array([1 << 32, 1])
        return np.isin(matches @ key, self.pairs @ key)


def find_overlaps(
    a: Keypoints,
    b: Keypoints,
    homography: np.ndarray,
    size_a: tuple[int, int],
    size_b: tuple[int, int],
) -> Overlaps:
    """Compare A's circles with the ellipses that B's become in A. Sizes are (width, height)."""
    inverse = np.linalg.inv(homography)
    # A point on the horizon goes to infinity, which is inside no picture.
    with np.errstate(divide="ignore", invalid="ignore"):
        b_in_a, slopes = project(inverse, b.xy), jacobians(inverse, b.xy)
        shared_a = _inside(project(homography, a.xy), size_b)
    shared_b = _inside(b_in_a, size_a)

    radius_a = a.size_px / 2
    reach = np.minimum(MAX_DISTANCE_RADII * radius_a[shared_a], NORMAL_RADIUS_PX)
    near = KDTree(b_in_a[shared_b]).query_ball_point(a.xy[shared_a], reach)
    rows_a = np.repeat(shared_a, [len(found) for found in near])
    rows_b = shared_b[[row for found in near for row in found]]

    axes = slopes[rows_b] * (b.size_px[rows_b] / 2 / radius_a[rows_a])[:, None, None]
    overlap = overlap_with_unit_circle((b_in_a[rows_b] - a.xy[rows_a]) / NORMAL_RADIUS_PX, axes)
    enough = np.flatnonzero(overlap > MIN_OVERLAP)
    pairs = np.column_stack([rows_a, rows_b])[enough[np.argsort(-overlap[enough], kind="stable")]]
    return Overlaps(shared_a, shared_b, pairs, _count_one_to_one(pairs))


def overlap_with_unit_circle(centres: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Intersection over union, for the ellipses that `(n, 2, 2)` matrices make of that circle."""
    area = np.abs(np.linalg.det(axes))
    half_height_squared = (axes[:, 1] ** 2).sum(axis=1)
    slant = (axes[:, 0] * axes[:, 1]).sum(axis=1) / half_height_squared
    shared = np.zeros(len(centres))
    for y in (np.arange(SLICES) + 0.5) * 2 / SLICES - 1:
        rise = y - centres[:, 1]
        middle = centres[:, 0] + slant * rise
        half = area * np.sqrt(np.maximum(half_height_squared - rise**2, 0)) / half_height_squared
        edge = np.sqrt(1 - y**2)
        shared += np.maximum(np.minimum(middle + half, edge) - np.maximum(middle - half, -edge), 0)
    shared *= 2 / SLICES
    return shared / (np.pi * (1 + area) - shared)


def _inside(xy: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return np.flatnonzero(((xy >= -0.5) & (xy <= np.subtract(size, 0.5))).all(axis=1))


def _count_one_to_one(pairs: np.ndarray) -> int:
    used_a: set[int] = set()
    used_b: set[int] = set()
    for row_a, row_b in pairs.tolist():
        if row_a not in used_a and row_b not in used_b:
            used_a.add(row_a)
            used_b.add(row_b)
    return len(used_a)
