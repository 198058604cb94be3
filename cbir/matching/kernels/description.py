"""From a keypoint's patches to its HSI descriptor."""

import numpy as np

from cbir._util.kernels import kernel
from cbir._util.lanes import FLOAT_LANES, kernel_part, load, repeat, store
from cbir._util.pixel_lanes import ROWS, element, less_bits, multiply, root
from cbir.matching.hsi_layout import (
    CELLS,
    COLOUR_CELLS,
    COLOUR_LENGTH,
    COLOUR_SIDE,
    DARK,
    DIRECTIONS,
    FAINT_COLOUR,
    LEAST_COSINE,
    MEAN_LENGTH,
    SIDE,
)

PLANES = DIRECTIONS + 1
#: Descriptors that are hashed at a time.
BATCH = 5 * ROWS
_REVERSED = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")
#: The gradients of one row of a patch fill one vector.
assert SIDE - 1 == FLOAT_LANES and CELLS <= ROWS


@kernel
def describe(
    grey: np.ndarray,
    colour: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
    colour_pooling: np.ndarray,
    out: np.ndarray,
) -> None:
    """A cell's weights are those of its row times those of its column, so grey is pooled twice."""
    planes = np.empty((SIDE - 1, PLANES * FLOAT_LANES), np.float32)
    bands = np.empty((ROWS, PLANES * FLOAT_LANES), np.float32)
    cells = np.empty((-(-CELLS * PLANES // ROWS) * ROWS, FLOAT_LANES), np.float32)
    points = np.empty((3, colour.shape[2]), np.float32)
    colour_planes = np.zeros((ROWS, len(colour_pooling)), np.float32)
    colour_cells = np.empty((ROWS, FLOAT_LANES), np.float32)
    for n in range(len(out)):
        _intensity_planes(grey, n * grey.shape[2], planes)
        multiply(down, planes, bands)
        multiply(bands, across, cells)
        _colour_planes(colour, n * points.size, points, colour_planes)
        multiply(colour_planes, colour_pooling, colour_cells)
        _normalise(cells, colour_cells, out[n])


@kernel_part
def _intensity_planes(patches: np.ndarray, start: int, out: np.ndarray) -> None:
    """For each row: the gradient's share in each of eight directions, then the intensity itself."""
    zero, diagonal = repeat(np.float32(0)), np.float32(0.5**0.5)
    for y in range(SIDE - 1):
        at, to = start + y * SIDE, y * PLANES * FLOAT_LANES
        a, b = load(patches, at), load(patches, at + 1)
        c, d = load(patches, at + SIDE), load(patches, at + SIDE + 1)
        falling, rising = d - a, b - c
        length = root(falling * falling + rising * rising)
        # Strong edges are damped, since their strength is what light and blur change most.
        damping = repeat(np.float32(1)) / root(length + np.float32(1))
        falling, rising = falling * damping, rising * damping
        floor = length * damping * np.float32(LEAST_COSINE)
        axes = (falling, (falling + rising) * diagonal, rising, (rising - falling) * diagonal)
        for k in range(4):
            store(out, to + k * FLOAT_LANES, max(axes[k] - floor, zero))
            store(out, to + (k + 4) * FLOAT_LANES, max(zero - axes[k] - floor, zero))
        store(out, to + DIRECTIONS * FLOAT_LANES, a + b + c + d)


@kernel_part
def _colour_planes(patches: np.ndarray, start: int, points: np.ndarray, out: np.ndarray) -> None:
    """The gradient of saturation, then the direction of hue with saturation as its length."""
    count, squares, side = points.shape[1], out.shape[1], COLOUR_SIDE
    for p in range(0, count, FLOAT_LANES):
        r, g = load(patches, start + p), load(patches, start + count + p)
        b = load(patches, start + 2 * count + p)
        least = min(min(r, g), b)
        colourful = max(r - least, 0) + max(g - least, 0) + max(b - least, 0)  # Zero for grey.
        saturation = colourful / (r + g + b + np.float32(3 * DARK))
        red, green = (r - g + (r - b)) * np.float32(0.5), (g - b) * np.float32(0.75**0.5)
        weight = saturation / root(red * red + green * green + np.float32(1e-6))
        store(points, p, saturation)
        store(points, count + p, red * weight)
        store(points, 2 * count + p, green * weight)
    for p in range(0, squares, FLOAT_LANES):
        store(out, p, load(points, p + side + 1) - load(points, p))
        store(out, squares + p, load(points, p + 1) - load(points, p + side))
        for k in range(1, 3):
            at = k * count + p
            upper = load(points, at) + load(points, at + 1)
            lower = load(points, at + side) + load(points, at + side + 1)
            store(out, (k + 1) * squares + p, (upper + lower) * np.float32(0.25))


@kernel_part
def _normalise(cells: np.ndarray, colour: np.ndarray, row: np.ndarray) -> None:
    """Square-root the histograms, as RootSIFT does, and bring each feature to its length."""
    area, colour_area = CELLS**2, COLOUR_CELLS**2
    bins = DIRECTIONS * area
    for plane in range(PLANES):  # Each vector's surplus is overwritten by what follows it.
        for y in range(CELLS):
            store(row, plane * area + y * CELLS, load(cells, (y * PLANES + plane) * FLOAT_LANES))
    total = np.float32(1e-6)
    for k in range(bins):
        total += row[k]
    for k in range(bins):
        row[k] = np.sqrt(row[k] / total)
    mean, squares = np.float32(0), np.float32(1)
    for k in range(bins, bins + area):
        mean += row[k] / np.float32(area)
    for k in range(bins, bins + area):
        squares += (row[k] - mean) ** 2
    for k in range(bins, bins + area):
        row[k] = (row[k] - mean) * np.float32(MEAN_LENGTH) / np.sqrt(squares)
    for first in range(0, 4, 2):
        squares = np.float32((FAINT_COLOUR * COLOUR_CELLS) ** 2)
        for plane in range(first, first + 2):
            for k in range(colour_area):
                squares += element(colour, plane * FLOAT_LANES + k) ** 2
        scale = np.float32(COLOUR_LENGTH) / np.sqrt(squares)
        for plane in range(first, first + 2):
            for k in range(colour_area):
                row[bins + area + plane * colour_area + k] = colour[plane, k] * scale


@kernel
def sign_codes(described: np.ndarray, projection: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """The codes of `PairHash.encode`, without its margins."""
    size, bits = projection.shape
    codes = np.empty((len(described), bits // 8), np.uint8)
    rows, offsets = np.zeros((BATCH, size), np.float32), np.empty((BATCH, bits), np.float32)
    for start in range(0, len(codes), BATCH):
        count = min(BATCH, len(codes) - start)
        for n in range(count):
            for k in range(size):
                rows[n, k] = element(described, (start + n) * size + k)
        multiply(rows, projection, offsets)
        for n in range(count):
            for k in range(0, bits, FLOAT_LANES):
                signs = less_bits(load(thresholds, k), load(offsets, n * bits + k))
                codes[start + n, k // 8] = _REVERSED[signs & 255]
                codes[start + n, k // 8 + 1] = _REVERSED[signs >> 8]
    return codes
