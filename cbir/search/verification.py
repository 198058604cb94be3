"""Check that two pictures share a part: first their keypoints' geometry, then their pixels.

Keypoints alone are fooled by a watermark, a frame or a texture that repeats. Laying one picture
over the other is not.
"""

from dataclasses import dataclass, field

import cv2
import numpy as np

from cbir.images.picture import Picture
from cbir.matching import geometry

FEWEST_INLIERS = 4
TOLERANCE_UNITS = 2.5
#: With this many inliers a homography is tried too, and kept if it explains clearly more.
PERSPECTIVE_INLIERS = 8
PERSPECTIVE_GAIN = 1.2
#: Pixels are compared where the overlap has about this many on a side.
COMPARED_SIDE_PX = 80
WINDOW_PX = 9
#: In grey levels. Flatter windows than this say little either way.
NOISE = 3.0
#: Flatter than any photograph.
BLANK = 0.2
#: Where pictures agree is kept on a grid over the query, with this many cells each way.
GRID_CELLS = 64
#: The slope of an outline's edges that still counts as neither turned nor tilted.
ALIGNED_SLOPE = 0.02

_FROM_CENTRES, _TO_CENTRES = (np.array([[1, 0, h], [0, 1, h], [0, 0, 1]]) for h in (0.5, -0.5))


@dataclass(frozen=True)
class Overlay:
    """How two pictures compare where one is laid over the other."""

    #: The mean local correlation where the query has detail: one for a copy, zero for chance.
    agreement: float
    #: The share of the query, and of the other picture, that the overlap covers.
    query_share: float
    other_share: float
    #: Whether the pictures' edges are parallel, as when software has put one into the other.
    is_aligned: bool = False
    #: The local correlation on the query's grid; NaN unless both pictures have detail there.
    cells: np.ndarray = field(default_factory=lambda: np.full((GRID_CELLS, GRID_CELLS), np.nan))


def corners(width: float, height: float) -> np.ndarray:
    return np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)


def project(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """In float32, as OpenCV's contour functions need."""
    return geometry.project(matrix, points).astype(np.float32)


def fit_transform(
    source: np.ndarray, target: np.ndarray, frame: np.ndarray
) -> tuple[np.ndarray, int] | None:
    """A 3x3 matrix from matched points, and its inliers. It keeps the query's `frame` convex."""
    if len(source) < FEWEST_INLIERS:
        return None
    similarity, mask = cv2.estimateAffinePartial2D(
        source, target, ransacReprojThreshold=TOLERANCE_UNITS, maxIters=500
    )
    if similarity is None or (inliers := _distinct(target, mask)) < FEWEST_INLIERS:
        return None
    if inliers >= PERSPECTIVE_INLIERS and inliers * PERSPECTIVE_GAIN < len(source):
        matrix, mask = cv2.findHomography(
            source, target, cv2.USAC_FAST, TOLERANCE_UNITS, maxIters=300
        )
        if matrix is not None and (more := _distinct(target, mask)) > PERSPECTIVE_GAIN * inliers:
            outline = project(matrix, frame)
            if cv2.isContourConvex(outline) and cv2.contourArea(outline, oriented=True) > 0:
                return matrix, more
    return np.vstack([similarity, [0, 0, 1]]), inliers


def _distinct(points: np.ndarray, mask: np.ndarray) -> int:
    """One place may have been found at several sizes or angles."""
    return len(set((points[mask.ravel() > 0] @ (1, 1j)).tolist()))


def overlay(
    query: Picture, other: np.ndarray, matrix: np.ndarray, ignored: np.ndarray | None = None
) -> Overlay:
    """`matrix` maps the query's pixels to the `other` grey levels, both measured from the corner.

    The `ignored` cells of the query's grid do not count towards the agreement.
    """
    outline = project(matrix, corners(query.width, query.height))
    area, shared = cv2.intersectConvexConvex(outline, corners(*other.shape[::-1]))
    outline_area = cv2.contourArea(outline)
    if shared is None or area < WINDOW_PX**2:
        return Overlay(0, 0, 0)
    # The view is of the overlap alone, and no finer than either picture.
    query_per_other = (query.width * query.height / outline_area) ** 0.5
    scale = min(COMPARED_SIDE_PX / area**0.5, 1, query_per_other)
    left, top, width, height = cv2.boundingRect(shared)
    to_view = np.array([[scale, 0, -scale * left], [0, scale, -scale * top], [0, 0, 1]])
    size = (max(1, round(scale * width)), max(1, round(scale * height)))
    first = _warp(query.grey(), to_view @ matrix, scale / query_per_other, size)
    second = _warp(other, to_view, scale, size)
    inside = np.zeros(first.shape, np.uint8)
    cv2.fillConvexPoly(inside, np.rint(project(to_view, shared[:, 0])).astype(np.int32), 1)

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values, (WINDOW_PX, WINDOW_PX))

    grid_to_view = to_view @ matrix @ np.diag([query.width, query.height, GRID_CELLS])
    if ignored is not None:
        inside &= 1 - _resample(ignored.astype(np.uint8), grid_to_view, size, cv2.INTER_NEAREST)

    first, second = (first - mean(first)) * inside, (second - mean(second)) * inside
    first_power, second_power = mean(first * first).clip(0), mean(second * second).clip(0)
    correlation = mean(first * second) / np.sqrt((first_power + 1) * (second_power + 1))
    detail = inside * first_power / (first_power + NOISE**2)
    agreement = float((detail * correlation).sum() / max(detail.sum(), WINDOW_PX**2))
    weaker, stronger = np.minimum(first_power, second_power), np.maximum(first_power, second_power)
    # A blank patch over part of a picture hides it. Neither it nor its edge contradicts anything.
    hidden = ((weaker < BLANK**2) & (stronger > NOISE**2)).astype(np.uint8)
    hidden = cv2.dilate(hidden, np.ones((2 * WINDOW_PX, 2 * WINDOW_PX), np.uint8))
    has_detail = (inside > hidden) & (weaker > NOISE**2)
    bordered = np.full((size[1] + 2, size[0] + 2), np.nan, np.float32)
    np.copyto(bordered[1:-1, 1:-1], correlation, where=has_detail)
    cells = _resample(
        bordered,
        np.linalg.inv(grid_to_view) @ [[1, 0, -1], [0, 1, -1], [0, 0, 1]],
        (GRID_CELLS, GRID_CELLS),
        cv2.INTER_NEAREST,
    )
    edges = np.abs(outline[[1, 2, 3, 0]] - outline)
    is_aligned = bool((edges.min(axis=1) <= ALIGNED_SLOPE * edges.max(axis=1)).all())
    shares = area / outline_area, area / other.size
    return Overlay(agreement, *shares, is_aligned, cells)


def _warp(grey: np.ndarray, matrix: np.ndarray, scale: float, size: tuple[int, int]) -> np.ndarray:
    # Blurred by most of a pixel of the view, which forgives the fit's own error.
    grey = cv2.GaussianBlur(grey, (0, 0), 0.8 / scale)
    return _resample(grey, matrix, size).astype(np.float32)


def _resample(
    values: np.ndarray,
    matrix: np.ndarray,
    size: tuple[int, int],
    method: int = cv2.INTER_LINEAR,
) -> np.ndarray:
    """`matrix` measures from the corner, where OpenCV measures from the first pixel's centre."""
    matrix = _TO_CENTRES @ matrix @ _FROM_CENTRES
    return cv2.warpPerspective(values, matrix, size, flags=method, borderMode=cv2.BORDER_REPLICATE)
