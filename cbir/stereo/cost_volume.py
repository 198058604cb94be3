"""Matching costs from the inner products of the pixels' vectors."""

import itertools
from typing import Any

import numpy as np

from cbir._util.kernels import kernel
from cbir._util.lanes import LANES, load, repeat, store, whole_lanes
from cbir.stereo.tiles import Allocator

#: The cost of vectors at right angles. Equal ones cost nothing, and 255 is the most.
UNRELATED_COST = 160
#: Beyond the other picture's border: dearer than a good match, cheaper than a chance one.
OUTSIDE_COST = 70
#: Vectors are rounded to whole numbers at a length at which their products fit 16 bits, and
#: become costs by a shift.
SHIFT = 7
LENGTH = (UNRELATED_COST << SHIFT) ** 0.5
CENSUS_REACH_PX = 3


def census(grey: np.ndarray) -> np.ndarray:
    """Zabih and Woodfill's transform as vectors, whose products count the agreeing bits."""
    height, width = grey.shape
    padded = np.pad(grey, CENSUS_REACH_PX, mode="edge")
    shifts = list(itertools.product(range(2 * CENSUS_REACH_PX + 1), repeat=2))
    del shifts[len(shifts) // 2]
    darker = np.stack([padded[y : y + height, x : x + width] < grey for y, x in shifts])
    return np.where(darker, np.int8(1), np.int8(-1))


def standardised(vectors: np.ndarray) -> np.ndarray:
    """`(channels, height, width)` vectors of any length, as `cost_volume` takes them."""
    values = vectors.transpose(1, 0, 2).astype(np.float32, order="C")
    values *= LENGTH / np.sqrt(np.einsum("ycx,ycx->yx", values, values) + 1e-12)[:, None]
    return np.rint(values).astype(np.int16)


def cost_volume(
    own: np.ndarray,
    other: np.ndarray,
    offset: int,
    levels: int,
    empty: Allocator = np.empty,
    wanted: np.ndarray | None = None,
) -> np.ndarray:
    """`(height, width, levels)` uint8: level k pairs column x with the other's x + offset + k.

    Both are `(height, channels, any width)` int16 vectors of `LENGTH`. The levels are made up to
    whole lanes with the greatest cost. A pixel that is not `wanted` costs the same at every level.
    """
    costs, width = empty((len(own), own.shape[2], whole_lanes(levels)), np.uint8), other.shape[2]
    if own.shape[:2] != other.shape[:2]:
        raise ValueError("the pictures differ in rows or channels")
    if wanted is None:
        wanted = np.ones(costs.shape[:2], bool)
    if width < LANES:
        other = np.pad(other, ((0, 0), (0, 0), (0, LANES)))
    _multiply(own, np.ascontiguousarray(other), width, np.ascontiguousarray(wanted), offset, costs)
    costs[..., levels:] = 255
    return costs


@kernel
def _multiply(
    own: np.ndarray,
    other: np.ndarray,
    other_width: int,
    wanted: np.ndarray,
    offset: int,
    costs: np.ndarray,
) -> None:
    height, width, levels = costs.shape
    _, channels, stride = other.shape
    factors, spare = np.empty((width, channels), np.int16), np.empty(LANES, np.uint8)

    def as_costs(sums: Any) -> Any:
        likeness = (sums + repeat(1 << SHIFT - 1)) >> repeat(SHIFT)
        return min(max(repeat(UNRELATED_COST) - likeness, repeat(0)), repeat(255))

    for y in range(height):
        row = y * channels * stride
        for channel in range(channels):
            for x in range(width):
                factors[x, channel] = own[y, channel, x]
        for x in range(width):
            level, pixel = 0, (y * width + x) * levels
            if not wanted[y, x]:
                for level in range(0, levels, LANES):
                    store(costs, pixel + level, repeat(OUTSIDE_COST))
                continue
            while level < levels:
                first = x + offset + level
                sums = more = repeat(0)
                if first >= 0 and first + 2 * LANES <= other_width and level + LANES < levels:
                    for channel in range(channels):
                        factor, place = repeat(factors[x, channel]), row + channel * stride + first
                        sums = sums + factor * load(other, place)
                        more = more + factor * load(other, place + LANES)
                    store(costs, pixel + level, as_costs(sums))
                    store(costs, pixel + level + LANES, as_costs(more))
                    level += 2 * LANES
                    continue
                store(costs, pixel + level, repeat(OUTSIDE_COST))
                if -LANES < first < other_width:
                    start = min(max(first, 0), stride - LANES)
                    for channel in range(channels):
                        place = row + channel * stride + start
                        sums = sums + repeat(factors[x, channel]) * load(other, place)
                    if first == start and first + LANES <= other_width:
                        store(costs, pixel + level, as_costs(sums))
                    else:
                        store(spare, 0, as_costs(sums))
                        for column in range(max(first, 0), min(first + LANES, other_width)):
                            costs[y, x, level + column - first] = spare[column - start]
                level += LANES
