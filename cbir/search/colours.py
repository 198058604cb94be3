"""How much of a picture has the colours that a user names."""

from collections.abc import Sequence
from functools import cache
from itertools import chain

import cv2
import numpy as np

from cbir._util.lists import chunks
from cbir._util.threads import map_in_threads
from cbir.images import Picture
from cbir.search.colour_names import BASIC_COLOURS

#: Colours are looked up in a table with this many bits of each channel.
CHANNEL_BITS = 5
#: How softly a basic colour ends: in degrees of hue, and in saturation and value from 0 to 1.
SOFTNESS = np.array([5, 0.04, 0.04])
#: A shade matches by half at this distance in CIE L*a*b*, where lightness counts for half, because
#: light and shadow change it most. Vivid shades get more room, as the eye tells them apart less.
SHADE_RADIUS = 12.0
RADIUS_PER_CHROMA = 0.15
#: A picture scores a half when this share of it has the colour, or that share of each of several
#: over the root of their number.
NOTICEABLE_SHARE = 0.15
SWATCH_SIDE_PX = 128
THUMBNAILS_PER_TASK = 64


def colour_scores(thumbnails: Sequence[bytes], colours: Sequence[str]) -> np.ndarray:
    """From 0 to 1 for each JPEG, by the colour that it has least of."""
    tables = np.column_stack([_membership(colour) for colour in colours])

    def measure(jpegs: Sequence[bytes]) -> list[float]:
        pixels = map(_table_rows, jpegs)
        return [tables[rows].sum(axis=0).min() / max(len(rows), 1) for rows in pixels]

    shares = np.array([*chain(*map_in_threads(measure, chunks(thumbnails, THUMBNAILS_PER_TASK)))])
    half = NOTICEABLE_SHARE / len(colours) ** 0.5
    odds = (shares / half) * (1 - half) / np.maximum(1 - shares, 1e-9)
    return odds / (1 + odds)


def swatch(colours: Sequence[str]) -> Picture:
    """A picture of nothing but these colours, in all their shades and in equal parts."""
    rng = np.random.default_rng(0)
    shares = sum(table / table.sum() for table in map(_membership, colours)) / len(colours)
    rows = rng.choice(len(_cube()), (SWATCH_SIDE_PX, SWATCH_SIDE_PX), p=shares)
    return Picture(np.rint(255 * _cube()[rows]).astype(np.uint8))


def _table_rows(jpeg: bytes) -> np.ndarray:
    """At an eighth of its size, which needs only each block's mean."""
    flags = cv2.IMREAD_REDUCED_COLOR_8 | cv2.IMREAD_IGNORE_ORIENTATION
    bgr = cv2.imdecode(np.frombuffer(jpeg, np.uint8), flags) if jpeg else None
    if bgr is None:
        return np.zeros(0, int)
    return (np.asarray(bgr, np.uint8).reshape(-1, 3) >> (8 - CHANNEL_BITS)) @ (
        1 << CHANNEL_BITS * np.arange(3)
    )


@cache
def _cube() -> np.ndarray:
    """The RGB colour of each row of a table, from 0 to 1."""
    steps = 1 << CHANNEL_BITS
    return (np.indices((steps,) * 3, np.float32).reshape(3, -1).T + 0.5) / np.float32(steps)


def _membership(colour: str) -> np.ndarray:
    """For each row of the table, how well it fits a basic colour's name or `#rrggbb`."""
    if colour in BASIC_COLOURS:
        return np.max([_inside(ranges) for ranges in BASIC_COLOURS[colour]], axis=0)
    wanted = _converted(np.array([*bytes.fromhex(colour[1:])]) / 255, cv2.COLOR_RGB2Lab)
    distances = np.linalg.norm(
        (_converted(_cube(), cv2.COLOR_RGB2Lab) - wanted) * (0.5, 1, 1), axis=1
    )
    radius = SHADE_RADIUS + RADIUS_PER_CHROMA * np.hypot(*wanted[0, 1:])
    return 0.5 ** ((distances / radius) ** 4)


def _inside(ranges: Sequence[tuple[float, float]]) -> np.ndarray:
    low, high = np.array(ranges).T
    offsets = _converted(_cube(), cv2.COLOR_RGB2HSV) - (low + high) / 2
    offsets[:, 0] = (offsets[:, 0] + 180) % 360 - 180
    margins = (high - low) / 2 - np.abs(offsets)
    return np.clip(0.5 + margins / (2 * SOFTNESS), 0, 1).prod(axis=1)


def _converted(rgb: np.ndarray, conversion: int) -> np.ndarray:
    return cv2.cvtColor(rgb.reshape(1, -1, 3).astype(np.float32), conversion)[0]
