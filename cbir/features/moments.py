"""Colour moments (Stricker and Orengo, 1995).

They are taken over the middle of the picture and over its surround, which tells a subject from
its background and, unlike a grid, survives turning and mirroring.
"""

import numpy as np

from cbir._util.kernels import kernel
from cbir.features.registry import Vector, family
from cbir.images.picture import Picture

_HUES = np.exp(2j * np.pi * np.arange(256) / 256)


@kernel
def _moments(pixels: np.ndarray, first_is_hue: bool) -> np.ndarray:
    """For each channel, those of the middle quarter and then those of the rest.

    They are the mean, the deviation and the cube root of the third moment. A hue has its mean as a
    point in the unit disc, then circular deviation and skewness (Batschelet).
    """
    height, width = pixels.shape[:2]
    top, left = height // 4, width // 4
    counts = np.zeros((2, 3, 256), np.int32)
    for y in range(height):
        for x in range(width):
            is_outer = np.uint64(not (top <= y < height - top and left <= x < width - left))
            for channel in range(3):
                counts[is_outer, channel, pixels[y, x, channel]] += 1
    moments, at = np.empty(18 + 2 * first_is_hue), 0
    for channel in range(3):
        for zone in range(2):
            own = counts[zone, channel]
            area = own.sum()
            if first_is_hue and channel == 0:
                point = double = 0j
                for level in range(256):
                    point += own[level] / area * _HUES[level]
                    double += own[level] / area * _HUES[2 * level % 256]
                turn = -2 * np.arctan2(point.imag, point.real)
                moments[at], moments[at + 1] = point.real, point.imag
                moments[at + 2] = np.sqrt(2 * max(1 - abs(point), 0))
                moments[at + 3] = double.real * np.sin(turn) + double.imag * np.cos(turn)
                at += 4
                continue
            total, square, cube = 0, 0.0, 0.0
            for level in range(256):
                total += own[level] * level
            for level in range(256):
                offset = (level * area - total) / (255 * area)
                square += own[level] * offset * offset
                cube += own[level] * offset * offset * offset
            moments[at], moments[at + 1] = total / (255 * area), np.sqrt(square / area)
            moments[at + 2] = np.cbrt(cube / area)
            at += 3
    return moments


@family("hsv_moments", kind="colour", size=2 * (4 + 3 + 3), values="measures")
def hsv_moments(picture: Picture) -> Vector:
    """The mean, deviation and skewness of hue, saturation and value.

    Hue is an angle, so its mean takes two numbers and the reds either side of zero are close.
    """
    return _moments(picture.standard().hsv(), True)


@family("luv_moments", kind="colour", size=2 * 9, values="measures")
def luv_moments(picture: Picture) -> Vector:
    """The mean, deviation and skewness of each channel of CIE L*u*v*."""
    return _moments(picture.standard().luv(), False)


@family("lab_moments", kind="colour", size=2 * 9, values="measures")
def lab_moments(picture: Picture) -> Vector:
    """The mean, deviation and skewness of each channel of CIE L*a*b*."""
    return _moments(picture.standard().lab(), False)
