"""Decoded pixels, and the views of them that feature families share."""

import math
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import cv2
import numpy as np

from cbir.images.raster import reduced

Arguments = ParamSpec("Arguments")
View = TypeVar("View")

#: Long and short sides for `Picture.standard`: the usual proportions, each about 128 x 128 pixels
#: in area, and with no prime factor above 5, which keeps Fourier transforms fast.
STANDARD_SIZES_PX = ((128, 128), (144, 108), (162, 108), (160, 90))


def view(
    compute: Callable[Concatenate["Picture", Arguments], View],
) -> Callable[Concatenate["Picture", Arguments], View]:
    """Remember a function of a picture on that picture, so that it runs at most once.

    `functools.cached_property` would not do: on Python 3.11 it holds one lock for all instances.
    """

    @wraps(compute)
    def remembered(picture: "Picture", /, *args: Arguments.args, **kw: Arguments.kwargs) -> View:
        key = (compute, args, *kw.items())
        if key not in picture.views:
            picture.views[key] = compute(picture, *args, **kw)
        return picture.views[key]

    return remembered


class Picture:
    """Decoded, upright sRGB pixels, often fewer than the file has.

    Its methods remember their results, so treat every array as read-only.

    Parameters
    ----------
    rgb : ndarray
        `(height, width, 3)` uint8.
    original_size : tuple of int, optional
        Width and height of the upright picture before it was reduced. Default: those of `rgb`.

    Attributes
    ----------
    width, height : int
        The size of `rgb`.
    """

    def __init__(self, rgb: np.ndarray, original_size: tuple[int, int] | None = None) -> None:
        self.rgb = np.ascontiguousarray(rgb)
        self.height, self.width = rgb.shape[:2]
        self.original_size = original_size or (self.width, self.height)
        self.views: dict[Hashable, Any] = {}

    @view
    def resized(self, width: int, height: int) -> "Picture":
        """Resize the whole picture, whatever its proportions.

        Parameters
        ----------
        width, height : int
            The new size.

        Returns
        -------
        Picture
        """
        if (width, height) == (self.width, self.height):
            # Not `self`: a picture among its own views would wait for the cycle collector.
            return Picture(self.rgb, self.original_size)
        if width <= self.width and height <= self.height:
            pixels = reduced(self.rgb, (width, height))
        else:
            pixels = cv2.resize(self.rgb, (width, height), interpolation=cv2.INTER_LINEAR)
        return Picture(pixels, self.original_size)

    def scaled(self, long_side_px: int) -> "Picture":
        """Resize the picture in its own proportions.

        Parameters
        ----------
        long_side_px : int
            The new length of the longer side.

        Returns
        -------
        Picture
        """
        factor = long_side_px / max(self.width, self.height)
        return self.resized(max(1, round(self.width * factor)), max(1, round(self.height * factor)))

    def within(self, long_side_px: int) -> "Picture":
        """Reduce the picture in its own proportions, but never enlarge it.

        Parameters
        ----------
        long_side_px : int
            The greatest length of the longer side.

        Returns
        -------
        Picture
        """
        return self.scaled(long_side_px) if max(self.width, self.height) > long_side_px else self

    @view
    def standard(self) -> "Picture":
        """Resize to about 128 x 128 pixels in area, so that cost and scale are the same for all.

        Returns
        -------
        Picture
            At the standard size whose proportions are nearest.
        """
        elongation = abs(math.log(self.width / self.height))
        long, short = min(
            STANDARD_SIZES_PX, key=lambda size: abs(math.log(size[0] / size[1]) - elongation)
        )
        return self.resized(long, short) if self.width >= self.height else self.resized(short, long)

    @view
    def grey(self) -> np.ndarray:
        """Convert to luma.

        Returns
        -------
        ndarray
            `(height, width)` uint8.
        """
        return cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY)

    @view
    def hsv(self) -> np.ndarray:
        """Convert to hue, saturation and value.

        Returns
        -------
        ndarray
            uint8. A full turn of hue is 256.
        """
        return cv2.cvtColor(self.rgb, cv2.COLOR_RGB2HSV_FULL)

    @view
    def luv(self) -> np.ndarray:
        """Convert to CIE LUV.

        Returns
        -------
        ndarray
            uint8: `L * 255/100`, `(u + 134) * 255/354`, `(v + 140) * 255/262`.
        """
        return cv2.cvtColor(self.rgb, cv2.COLOR_RGB2Luv)

    @view
    def lab(self) -> np.ndarray:
        """Convert to CIE LAB.

        Returns
        -------
        ndarray
            uint8: `L * 255/100`, `a + 128`, `b + 128`.
        """
        return cv2.cvtColor(self.rgb, cv2.COLOR_RGB2Lab)

    @view
    def gradients(self) -> tuple[np.ndarray, np.ndarray]:
        """Find the Sobel gradient of the luma.

        Returns
        -------
        magnitude : ndarray
            float32, in grey levels per pixel.
        direction : ndarray
            float32 radians from 0 to 2 pi, clockwise from rightwards, pointing to the light.
        """
        dx = cv2.Sobel(self.grey(), cv2.CV_32F, 1, 0, scale=1 / 8, borderType=cv2.BORDER_REPLICATE)
        dy = cv2.Sobel(self.grey(), cv2.CV_32F, 0, 1, scale=1 / 8, borderType=cv2.BORDER_REPLICATE)
        return cv2.cartToPolar(dx, dy)
