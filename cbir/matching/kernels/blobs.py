"""Blur a pyramid's levels, and find the maxima of the Hessian's determinant in them."""

import numpy as np

from cbir._util.bits import lowest_one
from cbir._util.kernels import kernel
from cbir._util.lanes import FLOAT_LANES, kernel_part, load, repeat, store
from cbir._util.pixel_lanes import element, less_bits, load_pairs
from cbir.matching.octaves import FIRST_SIGMA, GAP, LEVELS_PER_OCTAVE, SIGMAS, STORED_LEVELS

#: Room on either side of a row, for the widest Gaussian.
MARGIN = 16
GAINS = (SIGMAS**4).astype(np.float32)


@kernel
def blur_levels(
    grey: np.ndarray, layout: np.ndarray, taps: tuple[np.ndarray, ...], pixels: np.ndarray
) -> None:
    line = np.zeros(grey.shape[1] + 2 * MARGIN + GAP, np.float32)
    finer = finer_width = 0
    for first in range(0, len(layout), LEVELS_PER_OCTAVE):
        start, height, width = layout[first, 0], layout[first, 1], layout[first, 2]
        length = height * width + GAP
        for level in range(STORED_LEVELS):
            for at in range(start + (level + 1) * length - GAP, start + (level + 1) * length):
                pixels[at] = 0
        if first:
            for y in range(height):
                for x in range(0, width, FLOAT_LANES):
                    even = load_pairs(pixels, finer + 2 * (y * finer_width + x))[0]
                    store(pixels, start + y * width + x, even)
        else:  # The second level's place is free until the first has been made.
            for at in range(grey.size):
                pixels[np.uint64(length + at)] = element(grey, at)
        for level in range(1 if first else 0, STORED_LEVELS):
            source = start + (level - 1) * length if level else length
            _blur(pixels, source, start + level * length, height, width, taps[level], line)
        finer, finer_width = start + LEVELS_PER_OCTAVE * length, width


@kernel_part
def _blur(
    pixels: np.ndarray,
    source: int,
    target: int,
    height: int,
    width: int,
    taps: np.ndarray,
    line: np.ndarray,
) -> None:
    """Down the columns into `line`, and then along it. Four vectors at once hide the latency."""
    middle = taps[0] * np.float32(0.5)
    for y in range(height):
        for along in range(2):
            read, written = (line, pixels) if along else (pixels, line)
            for x in range(0, width, 4 * FLOAT_LANES):
                a = b = c = d = repeat(np.float32(0))
                for k in range(len(taps)):
                    before = x + (MARGIN - k if along else source + max(y - k, 0) * width)
                    after = x + (MARGIN + k if along else source + min(y + k, height - 1) * width)
                    tap = element(taps, k) if k else middle
                    a = a + (load(read, before) + load(read, after)) * tap
                    b = b + (load(read, before + 16) + load(read, after + 16)) * tap
                    c = c + (load(read, before + 32) + load(read, after + 32)) * tap
                    d = d + (load(read, before + 48) + load(read, after + 48)) * tap
                at = x + (target + y * width if along else MARGIN)
                store(written, at, a)
                store(written, at + 16, b)
                store(written, at + 32, c)
                store(written, at + 48, d)
            store(line, 0, repeat(element(line, MARGIN)))
            store(line, MARGIN + width, repeat(element(line, MARGIN + width - 1)))


@kernel
def find_maxima(pixels: np.ndarray, layout: np.ndarray, faintest: float, out: np.ndarray) -> int:
    """Write rows of x, y and sigma in the picture's pixels, and the response.

    Three rows of responses at a time stay in cache.
    """
    stride, count = layout[0, 2] + 2 * FLOAT_LANES, 0
    rows = np.zeros(STORED_LEVELS * 3 * stride, np.float32)
    for first in range(0, len(layout), LEVELS_PER_OCTAVE):
        start, height, width = layout[first, 0], layout[first, 1], layout[first, 2]
        for y in range(1, height - 1 if min(height, width) >= 5 else 0):
            up, mid, low = (y + 1) % 3 * stride, (y + 2) % 3 * stride, y % 3 * stride
            for level in range(STORED_LEVELS):
                for x in range(0, width - 2, FLOAT_LANES):
                    b = start + level * (height * width + GAP) + y * width + x
                    a, c, twice = b - width, b + width, load(pixels, b + 1) * np.float32(2)
                    xx = load(pixels, b) + load(pixels, b + 2) - twice
                    yy = load(pixels, a + 1) + load(pixels, c + 1) - twice
                    xy = load(pixels, a) + load(pixels, c + 2) - load(pixels, a + 2)
                    xy = (xy - load(pixels, c)) * np.float32(0.25)
                    store(rows, 3 * stride * level + low + x, (xx * yy - xy * xy) * GAINS[level])
            for level in range(1, STORED_LEVELS - 1 if y >= 3 else 0):
                for x in range(0, width - 4, FLOAT_LANES):
                    at, apart = 3 * stride * level + x, 3 * stride
                    a, b, c = at + up, at + mid, at + low
                    # A tie goes to the earlier one.
                    earlier = max(max(_most(rows, a), load(rows, b)), load(rows, b + 1 - apart))
                    later = max(max(_most(rows, c), load(rows, b + 2)), load(rows, b + 1 + apart))
                    own = load(rows, b + 1)
                    found = less_bits(max(earlier, np.float32(faintest)), own)
                    found &= ~less_bits(own, later) & ((1 << min(width - 4 - x, 16)) - 1)
                    while found and count < len(out):
                        lane = lowest_one(found) + 1
                        found &= found - 1
                        if _refine(rows, a + lane, b + lane, c + lane, apart, out, count):
                            step = layout[first, 3]
                            octaves = (level + out[count, 2]) / LEVELS_PER_OCTAVE
                            out[count, 0] = (out[count, 0] + x + lane + 1) * step
                            out[count, 1] = (out[count, 1] + y - 1) * step
                            out[count, 2] = FIRST_SIGMA * np.exp2(octaves) * step
                            count += 1
    return count


@kernel_part
def _most(rows: np.ndarray, at: int) -> np.ndarray:
    return max(max(load(rows, at), load(rows, at + 1)), load(rows, at + 2))


@kernel_part
def _refine(rows: np.ndarray, a: int, b: int, c: int, apart: int, out: np.ndarray, n: int) -> bool:
    """If it beats the levels on either side, write its offsets in x, y and level, and its peak."""
    v, below, above = element(rows, b), element(rows, b - apart), element(rows, b + apart)
    for row in (a, b, c):
        for column in range(-1, 2):
            below = max(below, element(rows, row + column - apart))
            above = max(above, element(rows, row + column + apart))
    if v <= below or v < above:
        return False
    left, right, top, bottom = rows[b - 1], rows[b + 1], rows[a], rows[c]
    dx, dy = (right - left) * 0.5, (bottom - top) * 0.5
    xx, yy = 2 * v - left - right, 2 * v - top - bottom
    xy = (rows[a + 1] + rows[c - 1] - rows[a - 1] - rows[c + 1]) * 0.25
    # The floor keeps the step short along a ridge.
    determinant = max(xx * yy - xy * xy, 0.05 * xx * yy, 1e-12)
    out[n, 0] = across = min(max((yy * dx - xy * dy) / determinant, -1.0), 1.0)
    out[n, 1] = down = min(max((xx * dy - xy * dx) / determinant, -1.0), 1.0)
    out[n, 2] = 0.5 * (above - below) / (2 * v - above - below)
    out[n, 3] = v + 0.5 * (dx * across + dy * down)
    return True


@kernel
def divide_by_rank(
    strength: np.ndarray,
    strongest: np.ndarray,
    blobs: np.ndarray,
    cell_px: float,
    rows: int,
    columns: int,
) -> None:
    """By each blob's rank in its cell of a grid, from 1."""
    ranks, side = np.zeros((rows, columns), np.float32), np.float32(cell_px)
    for n in strongest:
        cell = min(int(blobs[n, 1] / side), rows - 1), min(int(blobs[n, 0] / side), columns - 1)
        ranks[cell] += 1
        strength[n] /= ranks[cell]
