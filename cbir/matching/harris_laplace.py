"""Colour corners, each at the scale where its Laplacian peaks.

Mikolajczyk and Schmid (2004), over the opponent channels as van de Weijer and others (2006) do.
"""

import cv2
import numpy as np

from cbir.images.picture import Picture
from cbir.matching.keypoints import Keypoints
from cbir.matching.octaves import FIRST_SIGMA, LEVELS_PER_OCTAVE
from cbir.matching.opponent import channel_picture, opponent_channels
from cbir.matching.orientation import orientations
from cbir.matching.scale_space import (
    NATIVE_SIGMA,
    SMALLEST_SIDE_PX,
    blur_further,
    intensity_pyramid,
)

#: The published weights of O1, O2 and O3: a rare change of colour outweighs a common one of light.
SALIENCY_WEIGHTS = np.array([0.850, 0.524, 0.065], np.float32)
#: Harris's penalty on edges, at its usual value.
EDGE_PENALTY = 0.04
#: In grey levels to the fourth power: a corner a few levels deep, above what rounding leaves.
FAINTEST_RESPONSE = 0.01
#: Colour gives the angle only where it is this many times stronger than intensity, which is
#: sharper and less noisy.
COLOUR_LEAD = 3


def detect(picture: Picture, limit: int) -> Keypoints:
    return _detect(picture, limit, np.ones(3, np.float32))


def detect_boosted(picture: Picture, limit: int) -> Keypoints:
    """Changes of colour count for more. On a grey picture it is `detect`."""
    return _detect(picture, limit, SALIENCY_WEIGHTS / SALIENCY_WEIGHTS[2])


def _detect(picture: Picture, limit: int, weights: np.ndarray) -> Keypoints:
    channels = cv2.split(opponent_channels(picture.rgb))
    first_blur = (FIRST_SIGMA**2 - NATIVE_SIGMA**2) ** 0.5
    finest = [_blur(channel, first_blur) * w for channel, w in zip(channels, weights, strict=True)]
    found, step = [np.empty((0, 7))], 1
    while min(finest[0].shape) >= SMALLEST_SIDE_PX:
        levels = [finest]
        for within in range(1, LEVELS_PER_OCTAVE + 2):
            levels.append([blur_further(plane, within) for plane in levels[-1]])
        for within in range(1, LEVELS_PER_OCTAVE + 1):
            found.append(_corners(levels, within))
            found[-1][:, :3] *= step
        finest, step = [plane[::2, ::2].copy() for plane in levels[LEVELS_PER_OCTAVE]], 2 * step
    corners = np.concatenate(found, dtype=np.float32)
    best = corners[np.argsort(-corners[:, 3], kind="stable")[: max(limit, 0)]]

    upright = Keypoints(best[:, :2].copy(), 2 * best[:, 2], np.zeros(len(best), np.float32))
    leading = (best[:, 4:] / weights * (1, 1, COLOUR_LEAD)).argmax(axis=1)
    angle = np.empty(len(best), np.float32)
    for channel in np.unique(leading):
        source = picture if channel == 2 else channel_picture(channels[channel])
        rows = leading == channel
        angle[rows] = orientations(intensity_pyramid(source), upright[rows])
    return Keypoints(upright.xy, upright.size_px, angle)


def _corners(levels: list[list[np.ndarray]], within: int) -> np.ndarray:
    """Rows of x, y and sigma in the octave's pixels, the response, and each channel's Laplacian."""
    around = np.arange(within - 1, within + 2)
    sigmas = (FIRST_SIGMA * 2 ** (around / LEVELS_PER_OCTAVE)).tolist()
    response = _harris(levels[within - 1], sigmas[0], sigmas[1])
    peaks = (response >= cv2.dilate(response, np.ones((3, 3)))) & (response > FAINTEST_RESPONSE)
    y, x = np.add(np.nonzero(peaks[1:-1, 1:-1]), 1)

    laplacians = np.array(
        [
            [sigma**2 * np.abs(_laplacian(plane, x, y)) for plane in levels[number]]
            for number, sigma in zip(around, sigmas, strict=True)
        ]
    )
    strength = np.linalg.norm(laplacians, axis=1)
    kept = (strength[1] > strength[0]) & (strength[1] >= strength[2])
    x, y = x[kept], y[kept]
    at = response[y, x]
    return np.column_stack(
        [
            x + _peak_offset(response[y, x - 1], at, response[y, x + 1]),
            y + _peak_offset(response[y - 1, x], at, response[y + 1, x]),
            sigmas[1] * np.exp2(_peak_offset(*strength[:, kept]) / LEVELS_PER_OCTAVE),
            at,
            *laplacians[1][:, kept],
        ]
    )


def _harris(planes: list[np.ndarray], sigma: float, window_sigma: float) -> np.ndarray:
    """The channels' structure tensors add up, so opposite gradients do not cancel."""
    xx, xy, yy = np.zeros((3, *planes[0].shape), np.float32)
    for plane in planes:
        # Times sigma, a gradient is the same at any scale.
        dx = cv2.Sobel(plane, cv2.CV_32F, 1, 0, ksize=1, scale=sigma / 2)
        dy = cv2.Sobel(plane, cv2.CV_32F, 0, 1, ksize=1, scale=sigma / 2)
        cv2.accumulateSquare(dx, xx)
        cv2.accumulateProduct(dx, dy, xy)
        cv2.accumulateSquare(dy, yy)
    xx, xy, yy = (_blur(moment, window_sigma) for moment in (xx, xy, yy))
    return xx * yy - xy * xy - EDGE_PENALTY * (xx + yy) ** 2


def _blur(plane: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(plane, (0, 0), sigma, borderType=cv2.BORDER_REPLICATE)


def _laplacian(plane: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return plane[y, x - 1] + plane[y, x + 1] + plane[y - 1, x] + plane[y + 1, x] - 4 * plane[y, x]


def _peak_offset(before: np.ndarray, at: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where the parabola through three samples peaks, in steps from the middle one."""
    return 0.5 * (after - before) / np.maximum(2 * at - before - after, 1e-9)
