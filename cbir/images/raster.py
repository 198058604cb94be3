"""What every reader returns, and the reduction that gets it there a band of rows at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import prod
from typing import BinaryIO, Protocol

import cv2
import numpy as np

from cbir.images.limits import MAX_PIXELS, MAX_TILED_PIXELS, Size, check_size

#: Small enough that the copies made of one band stay in the processor's cache.
BAND_PIXELS = 2**18


class Sizing(Protocol):
    """From the size in a file's header to the size to decode it at. It may refuse."""

    def __call__(self, size: Size, *, by_window: bool = False) -> Size: ...


@dataclass(frozen=True)
class Raster:
    """Reduced, opaque uint8 pixels, still in the file's own colours and orientation."""

    #: `(height, width, channels)`: one channel is grey, three are RGB, four are CMYK.
    pixels: np.ndarray
    stored_size: Size
    icc_profile: bytes | None = None
    #: The EXIF orientation that remains to be applied.
    orientation: int = 1


def target_size(
    size: Size, long_side_px: int | None, most_pixels: int = MAX_PIXELS, *, by_window: bool = False
) -> Size:
    """The size to decode a picture at: never enlarged, and refused if over the limit.

    A picture that is read `by_window` and reduced is never held whole, so it may be far larger.
    """
    is_small = long_side_px is not None and long_side_px**2 <= most_pixels == MAX_PIXELS
    check_size(size, MAX_TILED_PIXELS if by_window and is_small else most_pixels)
    if long_side_px is None or long_side_px >= max(size):
        return size
    factor = long_side_px / max(size)
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def same_shape(preview: Size, full: Size) -> bool:
    """Whether the proportions agree, allowing for rounding and a sensor's masked border."""
    return abs(preview[1] - preview[0] * full[1] / full[0]) <= 1 + 0.02 * preview[1]


def band_rows(size: Size) -> Iterator[tuple[int, int]]:
    """The top and bottom of each band of a picture of this size."""
    width, height = size
    step = max(1, BAND_PIXELS // width)
    return ((top, min(top + step, height)) for top in range(0, height, step))


def split(pixels: np.ndarray) -> Iterator[np.ndarray]:
    """An array as bands, without copying."""
    return (pixels[top:bottom] for top, bottom in band_rows((pixels.shape[1], len(pixels))))


def shrink(bands: Iterable[np.ndarray], target: Size) -> np.ndarray:
    """Area-average `(rows, width, channels)` bands. Narrowing each first leaves no seams."""
    narrowed = [reduced(band, (target[0], len(band))) for band in bands]
    return reduced(np.concatenate(narrowed), target)


def reduced(pixels: np.ndarray, size: Size) -> np.ndarray:
    """Area-average `(rows, columns, channels)` pixels to a size that is no larger."""
    height, width = pixels.shape[:2]
    if (width, height) == size:
        return pixels
    is_whole = not (width % size[0] or height % size[1])  # OpenCV is quick at those.
    if pixels.dtype == np.uint8 and pixels.shape[2:] == (3,) and not is_whole:
        from cbir.images.shrinking import area_average

        return area_average(pixels, *size)
    return np.atleast_3d(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))


def read_rows(stream: BinaryIO, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """The uncompressed samples that come next in a stream."""
    length = prod(shape) * dtype.itemsize
    data = stream.read(length)
    if len(data) < length:
        raise EOFError
    return np.frombuffer(data, dtype).reshape(shape)
