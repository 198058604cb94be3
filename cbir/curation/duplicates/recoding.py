"""Save a picture as a copy was saved. If that gives the copy's very pixels, it holds nothing else.

Most programs write JPEG with libjpeg and WebP with libwebp, as Pillow does.
"""

from io import BytesIO
from typing import Any

import cv2
import numpy as np
from PIL import Image

from cbir.curation.duplicates.quantisation import BLOCK_PX
from cbir.images.stored_pages import StoredPage

#: Pillow's names for how many pixels across and down share one of chroma.
SUBSAMPLINGS = {(1, 1): "4:4:4", (2, 1): "4:2:2", (2, 2): "4:2:0"}
#: A WebP file does not state its quality, so it is sought among the round ones.
WEBP_QUALITIES = range(50, 101, 5)
#: Another program's rounding shows all over a picture. A change shows in a few spots.
MOST_SPOTS, MOST_SPOTTED_SHARE = 3, 0.25


def saved_like(pixels: np.ndarray, copy: StoredPage) -> np.ndarray | None:
    """`(height, width, channels)` after the copy's coding, or None if that cannot be repeated."""
    if not copy.is_lossy:
        return pixels
    jpeg = copy.jpeg
    if not jpeg or len(jpeg.steps) != pixels.shape[2] or jpeg.subsampling not in SUBSAMPLINGS:
        return None
    tables = [steps.astype(int).ravel().tolist() for steps in jpeg.steps]
    return _saved(pixels, "JPEG", qtables=tables, subsampling=SUBSAMPLINGS[jpeg.subsampling])


def is_webp_of(pixels: np.ndarray, found: np.ndarray) -> bool:
    """The quality is found by bisection, as the error falls with it."""
    qualities, error = WEBP_QUALITIES, cv2.norm(pixels, found)
    while qualities:
        middle = len(qualities) // 2
        tried = _saved(pixels, "WEBP", quality=qualities[middle])
        if np.array_equal(tried, found):
            return True
        is_coarser = cv2.norm(pixels, tried) > error
        qualities = qualities[middle + 1 :] if is_coarser else qualities[:middle]
    return False


def differs_in_spots(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two pictures that are not equal are so in all but a few places."""
    block = np.ones((BLOCK_PX, BLOCK_PX), np.uint8)
    gaps = np.atleast_3d(
        cv2.dilate(cv2.absdiff(first, second), block, anchor=(0, 0))[::BLOCK_PX, ::BLOCK_PX]
    )
    if (differing := np.asarray(gaps.any(axis=2))).mean() > MOST_SPOTTED_SHARE:
        return False
    spots = cv2.dilate(np.asarray(differing, np.uint8), np.ones((3, 3), np.uint8))
    return cv2.connectedComponents(spots)[0] - 1 <= MOST_SPOTS


def _saved(pixels: np.ndarray, format_name: str, **options: Any) -> np.ndarray:
    picture = Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0])
    picture.save(file := BytesIO(), format_name, **options)
    return np.atleast_3d(np.asarray(Image.open(file, formats=[format_name])))
