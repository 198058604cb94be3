"""Decoded pixels, and the views of them that feature families share."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import cv2
import numpy as np

Arguments = ParamSpec("Arguments")
View = TypeVar("View")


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
    """Upright sRGB pixels, `(height, width, 3)` uint8, often smaller than the file's."""

    def __init__(self, rgb: np.ndarray, original_size: tuple[int, int] | None = None) -> None:
        self.rgb = np.ascontiguousarray(rgb)
        self.height, self.width = rgb.shape[:2]
        #: Width and height of the upright picture before it was reduced.
        self.original_size = original_size or (self.width, self.height)
        self.views: dict[Hashable, Any] = {}

    @view
    def resized(self, width: int, height: int) -> "Picture":
        """The whole picture at exactly this size."""
        shrinking = width <= self.width and height <= self.height
        method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
        pixels = cv2.resize(self.rgb, (width, height), interpolation=method)
        return Picture(pixels, self.original_size)

    def scaled(self, long_side_px: int) -> "Picture":
        """The picture in its own proportions, with a longer side of this length."""
        factor = long_side_px / max(self.width, self.height)
        return self.resized(max(1, round(self.width * factor)), max(1, round(self.height * factor)))

    @view
    def grey(self) -> np.ndarray:
        """Luma, uint8."""
        return cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY)
