"""The blurred and halved copies of a picture that the detector and the descriptor share."""

from dataclasses import dataclass
from functools import cache, lru_cache

import cv2
import numpy as np

from cbir._util.arrays import padded
from cbir.images.picture import Picture, view
from cbir.matching.keypoints import Keypoints
from cbir.matching.octaves import FIRST_SIGMA, GAP, LEVELS_PER_OCTAVE, SIGMAS, STORED_LEVELS

# What a camera or a resize is taken to have left in the pixels.
NATIVE_SIGMA = 0.5
# The blur after one `cv2.pyrDown`, in the picture's pixels.
HALVED_SIGMA_PX = 1.1
# An octave with a shorter side has no room for a blob and its surroundings.
SMALLEST_SIDE_PX = 8


@dataclass(frozen=True)
class Pyramid:
    """Levels from fine to coarse in one buffer, so that one kernel call reaches them all."""

    #: Grey float32, or RGB uint8.
    pixels: np.ndarray
    #: A row for each level: its start in `pixels`, height, width, and picture pixels per pixel.
    layout: np.ndarray
    #: The first level's blur, which doubles every `per_octave` levels.
    sigma_px: float
    per_octave: int

    def sample(self, keypoints: Keypoints, blur: float, offsets: np.ndarray) -> np.ndarray:
        """`(n, channels, points)` float32, from the levels that are blurred by `blur` sigmas.

        The `offsets` are in keypoint sigmas, as `in_lanes` gives them. Beyond the border, the
        border's pixels continue.
        """
        from cbir.matching.kernels.sampling import sample

        frames = np.empty((len(keypoints), 4), np.float32)
        frames[:, :2], frames[:, 2], frames[:, 3] = keypoints.xy, keypoints.size_px, keypoints.angle
        channels = 3 if self.pixels.dtype == np.uint8 else 1
        patches = np.empty((len(frames), channels, offsets.shape[1]), np.float32)
        levels = (self.pixels.view(np.uint8), self.layout, self.per_octave, blur / self.sigma_px)
        sample(*levels, frames, offsets, patches)
        return patches


def blur_further(previous: np.ndarray, within: int) -> np.ndarray:
    """Level `within` of an octave, from the level before it, for a plane that is in no pyramid."""
    taps = np.concatenate([_taps()[within][:0:-1], _taps()[within]])
    return cv2.sepFilter2D(previous, cv2.CV_32F, taps, taps, borderType=cv2.BORDER_REPLICATE)


def grid(side: int, reach: float) -> np.ndarray:
    """`(2, side * side)` offsets, x then y, row by row from `-reach` to `reach`."""
    steps = np.linspace(-reach, reach, side, dtype=np.float32)
    return np.stack(np.meshgrid(steps, steps)).reshape(2, -1)


def in_lanes(table: np.ndarray) -> np.ndarray:
    """As float32, with zeros that fill each row up to whole vectors."""
    return padded(table, 1, 16)


@view
def intensity_pyramid(picture: Picture) -> Pyramid:
    """Gaussian levels of the grey picture, float32 from 0 to 255."""
    from cbir.matching.kernels.blobs import blur_levels

    layout, size = _layout(picture.height, picture.width, is_grey=True)
    pyramid = Pyramid(np.empty(size, np.float32), layout, FIRST_SIGMA, LEVELS_PER_OCTAVE)
    blur_levels(picture.grey(), layout, _taps(), pyramid.pixels)
    return pyramid


@view
def colour_pyramid(picture: Picture) -> Pyramid:
    """RGB levels from half size down, one an octave: colour is seldom stored any finer."""
    layout, size = _layout(picture.height, picture.width, is_grey=False)
    pixels, finer = np.empty(size, np.uint8), picture.rgb
    for start, height, width, _ in layout.tolist():
        level = pixels[start : start + height * width * 3].reshape(height, width, 3)
        finer = cv2.pyrDown(finer, level)
    return Pyramid(pixels, layout, HALVED_SIGMA_PX, 1)


@cache
def _taps() -> tuple[np.ndarray, ...]:
    """For each level, the Gaussian that makes it from the one before: its middle and one side."""
    steps = np.sqrt(np.diff(SIGMAS**2, prepend=NATIVE_SIGMA**2))
    whole = (cv2.getGaussianKernel(2 * round(2.8 * s) + 1, s, cv2.CV_32F) for s in steps.tolist())
    return tuple(taps.ravel()[len(taps) // 2 :].copy() for taps in whole)


@lru_cache(maxsize=64)
def _layout(full_height: int, full_width: int, *, is_grey: bool) -> tuple[np.ndarray, int]:
    """A pyramid's layout, and the length of its buffer."""
    step, channels, listed, stored = (
        (1, 1, LEVELS_PER_OCTAVE, STORED_LEVELS) if is_grey else (2, 3, 1, 1)
    )
    rows: list[tuple[int, int, int, int]] = []
    start = 0
    while True:
        height, width = -(-full_height // step), -(-full_width // step)
        if rows and min(height, width) < SMALLEST_SIDE_PX:
            return np.array(rows), start
        length = height * width * channels + GAP
        rows += [(start + level * length, height, width, step) for level in range(listed)]
        start, step = start + stored * length, 2 * step
