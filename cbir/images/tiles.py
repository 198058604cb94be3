"""Which pictures are also indexed as tiles, and where those lie."""

from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np

from cbir._util.lists import chunks
from cbir.images.limits import Size
from cbir.images.picture import Picture
from cbir.images.places import Box

#: On a map every house counts. Scans and slides have less in a pixel.
MAP_TILE_PX = 256
TILE_PX = 512
#: A georeferenced picture up to this size is a chip that was cut from a map already.
CHIP_PX = 1024
#: No camera's frame is larger, with a margin. The second is for a picture that names no camera,
#: and may have lost its EXIF, and the third for a TIFF in tiles, which no camera writes.
CAMERA_PIXELS = 210_000_000
PLAIN_PIXELS = 62_000_000
TILED_PIXELS = 16_000_000
PANORAMA_PX = 6000
PANORAMA_ELONGATION = 3
#: A photograph's smallest tiles are this share of its short side, or an album of panoramas
#: would take hours.
PHOTOGRAPH_SHARE = 1 / 4
#: The sides of the tiles, as multiples of the smallest. Without overviews each scale is a pass
#: over the file, so the largest are farther apart.
SCALES = (1, 2, 4, 8, 32, 128)
#: The columns and rows that are read as one window. It is wide because strips are.
BLOCK = (16, 4)
#: Grey levels that differ by no more are flat. A tile is also empty if nearly all of it is the
#: pure white or black that stands for no data.
FLAT_RANGE = 3
EMPTY_SHARE = 0.98


def smallest_tile_px(size: Size, *, is_map: bool, is_tiled: bool, has_camera: bool) -> int | None:
    """None for a picture that is searched only as a whole."""
    (short, long), pixels = sorted(size), size[0] * size[1]
    if short < MAP_TILE_PX:
        return None
    if is_map:
        return MAP_TILE_PX if long > CHIP_PX else None
    if long >= max(PANORAMA_PX, PANORAMA_ELONGATION * short) or (
        has_camera and pixels > CAMERA_PIXELS
    ):
        if has_camera or not is_tiled:
            return min(short, max(TILE_PX, int(short * PHOTOGRAPH_SHARE)))
        return min(short, TILE_PX)
    is_large = not has_camera and pixels > (TILED_PIXELS if is_tiled else PLAIN_PIXELS)
    return TILE_PX if is_large else None


def tile_sides(size: Size, smallest_px: int) -> list[int]:
    """The largest first, so that a file which is half indexed is covered roughly."""
    sides = (smallest_px * scale for scale in reversed(SCALES))
    return [side for side in sides if side <= min(size) and 1.5 * side <= max(size)]


def starts(length: int, side: int, step: int) -> list[int]:
    """Of tiles that cover a length. The last is moved back, so that it is whole."""
    return [*range(0, length - side, step), length - side]


def blocks(size: Size, side: int, step: int) -> Iterator[tuple[list[int], list[int]]]:
    """The lefts and tops of each block's tiles."""
    lefts, tops = (
        list(chunks(edges, count))
        for edges, count in zip((starts(n, side, step) for n in size), BLOCK, strict=True)
    )
    return ((across, down) for down, across in product(tops, lefts))


def cut(picture: Picture, window: Box, box: Box) -> Picture:
    """The part `box` of a picture that shows `window`, however much it was reduced."""
    across, down = picture.width / window[2], picture.height / window[3]
    left = min(round((box[0] - window[0]) * across), picture.width - 1)
    top = min(round((box[1] - window[1]) * down), picture.height - 1)
    width, height = max(round(box[2] * across), 1), max(round(box[3] * down), 1)
    return Picture(picture.rgb[top : top + height, left : left + width], box[2:])


def is_flat(picture: Picture) -> bool:
    darkest, lightest, *_ = cv2.minMaxLoc(picture.grey())
    return lightest - darkest <= FLAT_RANGE


def is_empty(tile: Picture) -> bool:
    grey = tile.grey()
    blank = int(np.count_nonzero((grey == 0) | (grey == 255)))
    # Line art is pure too, but in both tones.
    return is_flat(tile) or (blank >= EMPTY_SHARE * grey.size and not _has_both_tones(grey))


def _has_both_tones(grey: np.ndarray) -> bool:
    return bool(grey.min() == 0 and grey.max() == 255)
