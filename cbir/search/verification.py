"""Check that two pictures share a part: first their keypoints' geometry, then their pixels.

Keypoints alone are fooled by a watermark, a frame or a texture that repeats. Laying one picture
over the other is not.
"""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class Overlay:
    """How two pictures compare where one is laid over the other."""

    #: The mean local correlation where the query has detail: one for a copy, zero for chance.
    agreement: float
    #: The share of the query, and of the other picture, that the overlap covers.
    query_share: float
    other_share: float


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
        if matrix is not None and _distinct(target, mask) > PERSPECTIVE_GAIN * inliers:
            outline = project(matrix, frame)
            if cv2.isContourConvex(outline) and cv2.contourArea(outline, oriented=True) > 0:
                return matrix, _distinct(target, mask)
    return np.vstack([similarity, [0, 0, 1]]), inliers


def _distinct(points: np.ndarray, mask: np.ndarray) -> int:
    """One place may have been found at several sizes or angles."""
    return len(set(map(tuple, points[mask.ravel() > 0].tolist())))


def overlay(query: Picture, other: Picture, matrix: np.ndarray) -> Overlay:
    """`matrix` maps the query's pixels to the other's, both measured from the picture's corner."""
    outline = project(matrix, corners(query.width, query.height))
    area, shared = cv2.intersectConvexConvex(outline, corners(other.width, other.height))
    outline_area = cv2.contourArea(outline)
    if shared is None or area < WINDOW_PX**2:
        return Overlay(0, 0, 0)
    # The view is of the overlap alone, and no finer than either picture.
    query_per_other = (query.width * query.height / outline_area) ** 0.5
    scale = min(COMPARED_SIDE_PX / area**0.5, 1, query_per_other)
    left, top, width, height = cv2.boundingRect(shared)
    to_view = np.array([[scale, 0, -scale * left], [0, scale, -scale * top], [0, 0, 1]])
    size = (max(1, round(scale * width)), max(1, round(scale * height)))
    first = _warp(query, to_view @ matrix, scale / query_per_other, size)
    second = _warp(other, to_view, scale, size)
    inside = np.zeros(first.shape, np.uint8)
    cv2.fillConvexPoly(inside, np.rint(project(to_view, shared[:, 0])).astype(np.int32), 1)

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values, (WINDOW_PX, WINDOW_PX))

    first, second = (first - mean(first)) * inside, (second - mean(second)) * inside
    first_power, second_power = mean(first * first).clip(0), mean(second * second).clip(0)
    correlation = mean(first * second) / np.sqrt((first_power + 1) * (second_power + 1))
    detail = inside * first_power / (first_power + NOISE**2)
    agreement = float((detail * correlation).sum() / max(detail.sum(), WINDOW_PX**2))
    return Overlay(agreement, area / outline_area, area / (other.width * other.height))


def _warp(picture: Picture, matrix: np.ndarray, scale: float, size: tuple[int, int]) -> np.ndarray:
    # Blurred by most of a pixel of the view, which forgives the fit's own error.
    grey = cv2.GaussianBlur(picture.grey(), (0, 0), 0.8 / scale)
    centred = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    warped = cv2.warpPerspective(
        grey, np.linalg.inv(centred) @ matrix @ centred, size, borderMode=cv2.BORDER_REPLICATE
    )
    return warped.astype(np.float32)
