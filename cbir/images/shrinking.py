"""Average pixels over areas, as OpenCV does but several times sooner. This imports Numba."""

from functools import lru_cache

import numpy as np

from cbir._util.kernels import kernel
from cbir._util.lanes import FLOAT_LANES, load, repeat, store
from cbir._util.pixel_lanes import element


def area_average(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """`(rows, columns, channels)` uint8 at a size that is no larger."""
    out = np.empty((height, width, pixels.shape[2]), np.uint8)
    source = np.ascontiguousarray(pixels).view()
    source.flags.writeable = False  # Numba would compile again for each sort.
    _average(source, *_shares(len(pixels), height), *_shares(pixels.shape[1], width), out)
    return out


@lru_cache(maxsize=256)
def _shares(before: int, after: int) -> tuple[np.ndarray, np.ndarray]:
    """For each new pixel: the first old one that it covers, and the shares of those from there."""
    edges = np.arange(after + 1) * before / after
    count = int((np.ceil(edges[1:]) - np.floor(edges[:-1])).max())
    firsts = np.minimum(edges[:-1].astype(np.int64), before - count)
    covered = np.diff(
        (firsts[:, None] + np.arange(count + 1)).clip(edges[:-1, None], edges[1:, None])
    )
    return firsts, (covered * after / before).astype(np.float32)


@kernel
def _average(
    pixels: np.ndarray,
    tops: np.ndarray,
    down: np.ndarray,
    lefts: np.ndarray,
    across: np.ndarray,
    out: np.ndarray,
) -> None:
    """A vector begins with one pixel's channels. The next pixel overwrites the rest of it."""
    height, width, channels = out.shape
    length, taps, rows = pixels.shape[1] * channels, across.shape[1], out.reshape(height, -1)
    line = np.zeros(length + FLOAT_LANES, np.float32)
    narrow = np.empty(width * channels + FLOAT_LANES, np.float32)
    for y in range(height):
        line[:] = 0
        for k in range(down.shape[1]):
            first, share = (tops[y] + k) * length, down[y, k]
            for x in range(length if share else 0):
                line[x] += share * np.float32(element(pixels, first + x))
        for x in range(width):
            at, mean = lefts[x] * channels, repeat(np.float32(0))
            for k in range(taps):
                mean = mean + load(line, at + k * channels) * element(across, x * taps + k)
            store(narrow, x * channels, mean)
        for x in range(width * channels):
            rows[y, x] = np.int32(np.rint(narrow[x]))
