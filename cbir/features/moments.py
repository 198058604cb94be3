"""Colour moments (Stricker and Orengo, 1995).

They are taken over the middle of the picture and over its surround, which tells a subject from
its background and, unlike a grid, survives turning and mirroring.
"""

import cv2
import numpy as np

from cbir.features.registry import Vector, family
from cbir.images.picture import Picture

_LEVELS = np.arange(256) / 255
_HUES = np.exp(2j * np.pi * np.arange(256) / 256)


def _shares(pixels: np.ndarray) -> np.ndarray:
    """Shares of each level, `(channel, zone, 256)`, in the middle quarter and in the rest."""
    top, left = pixels.shape[0] // 4, pixels.shape[1] // 4
    zones = (pixels[top:-top, left:-left], pixels)
    counts = np.array(
        [[cv2.calcHist([zone], [c], None, [256], [0, 256]) for zone in zones] for c in range(3)],
        np.float64,
    ).reshape(3, 2, 256)
    counts[:, 1] -= counts[:, 0]
    return counts / counts.sum(axis=-1, keepdims=True)


def _linear(shares: np.ndarray) -> np.ndarray:
    """Mean, deviation and the cube root of the third moment, along a new last axis."""
    mean = shares @ _LEVELS
    offsets = _LEVELS - mean[..., None]
    squares = shares * offsets**2
    spread, skew = np.sqrt(squares.sum(axis=-1)), np.cbrt(np.vecdot(squares, offsets))
    return np.stack([mean, spread, skew], axis=-1)


def _circular(shares: np.ndarray) -> np.ndarray:
    """The mean as a point in the unit disc, then circular deviation and skewness (Batschelet)."""
    mean = shares @ _HUES
    spread = np.sqrt(2 * np.maximum(1 - np.abs(mean), 0))
    skew = (shares @ _HUES**2 * np.exp(-2j * np.angle(mean))).imag
    return np.stack([mean.real, mean.imag, spread, skew], axis=-1)


@family("hsv_moments", kind="colour", size=2 * (4 + 3 + 3), values="measures")
def hsv_moments(picture: Picture) -> Vector:
    """The mean, deviation and skewness of hue, saturation and value.

    Hue is an angle, so its mean takes two numbers and the reds either side of zero are close.
    """
    shares = _shares(picture.standard().hsv())
    return np.append(_circular(shares[0]), _linear(shares[1:]))


@family("luv_moments", kind="colour", size=2 * 9, values="measures")
def luv_moments(picture: Picture) -> Vector:
    """The mean, deviation and skewness of each channel of CIE L*u*v*."""
    return _linear(_shares(picture.standard().luv())).ravel()


@family("lab_moments", kind="colour", size=2 * 9, values="measures")
def lab_moments(picture: Picture) -> Vector:
    """The mean, deviation and skewness of each channel of CIE L*a*b*."""
    return _linear(_shares(picture.standard().lab())).ravel()
