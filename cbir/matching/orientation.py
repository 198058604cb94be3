"""The direction in which a keypoint faces."""

from functools import cache

import numpy as np

from cbir.matching.keypoints import Keypoints
from cbir.matching.scale_space import Pyramid, grid, in_lanes

# Samples along the window's side: about one for each sigma of the keypoint.
SIDE = 11
# In those sigmas: half that side, the samples' blur, and the Gaussian weight. A wider window was
# no steadier, and suffered at the edge of a crop.
REACH = 4.5
BLUR = 1.0
WINDOW = 2.5
# The histogram of gradient directions is kept as its first harmonics, with these weights.
# Sharper peaks swap places more often; the mean gradient alone does worse under tilt.
HARMONICS = (1.0, 0.7, 0.3, 0.1)
# Where it is evaluated, before the peak is interpolated.
DIRECTIONS = 32


def orientations(pyramid: Pyramid, upright: Keypoints) -> np.ndarray:
    """The peak of each keypoint's smoothed histogram of gradient directions, in radians."""
    from cbir.matching.kernels.sampling import peak_directions

    offsets, window, waves = _tables()
    angles = np.empty(len(upright), np.float32)
    peak_directions(pyramid.sample(upright, BLUR, offsets), SIDE, window, waves, angles)
    return angles


@cache
def _tables() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    offsets = grid(SIDE, REACH)
    # A gradient lies between four samples; those that would wrap round a row fall outside.
    radius = np.hypot(*(offsets + REACH / (SIDE - 1)))[: -SIDE - 1]
    window = np.exp(-0.5 * (radius / WINDOW) ** 2) * (radius < REACH)
    angles = np.arange(DIRECTIONS) * (2 * np.pi / DIRECTIONS)
    waves = [w * f(k * angles) for k, w in enumerate(HARMONICS, 1) for f in (np.cos, np.sin)]
    return in_lanes(offsets), in_lanes(window[None]), np.array(waves, np.float32)
