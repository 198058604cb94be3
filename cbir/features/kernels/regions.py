"""What neighbouring pixels with like labels form: connected regions, and correlograms."""

from typing import Any

import numpy as np

from cbir._util.bits import lowest_one
from cbir._util.kernels import kernel
from cbir._util.lanes import LANES, kernel_part, load, repeat, store
from cbir._util.pixel_lanes import element, less_bits


@kernel_part
def _framed(labels: np.ndarray, margin: int) -> tuple[np.ndarray, int, int]:
    """Flat int16 with a border of -1; the step between its rows; the place of its first pixel."""
    height, width = labels.shape
    stride = width + margin
    flat = np.full((height + 2 * margin + 1) * stride + 2 * LANES, -1, np.int16)
    first = margin * stride + margin
    for y in range(height):
        for x in range(width):
            flat[np.uint64(first + y * stride + x)] = element(labels, y * width + x)
    return flat, stride, first


@kernel_part
def _differs(flat: np.ndarray, a: int, b: int) -> Any:
    """One or zero in each lane."""
    return min((load(flat, a) - load(flat, b)) & 511, 1)


@kernel
def region_areas(labels: np.ndarray) -> np.ndarray:
    """For each pixel, the area of the 8-connected region of its label, `(height, width)` int32.

    It is union-find over the runs of each row. Masks pick the few pixels at which two runs first
    touch, since a branch at every pixel would often be mispredicted.
    """
    height, width = labels.shape
    flat, stride, first = _framed(labels, 1)
    end, one = first + height * stride, repeat(1)
    runs, ends = np.zeros(len(flat), np.uint32), np.zeros(len(flat), np.int32)
    count, ends[0] = 0, first - 1
    for at in range(first, end):
        count += element(flat, at) != element(flat, at - 1)
        runs[np.uint64(at)], ends[np.uint64(count)] = count, at
    parents = np.arange(count + 1).astype(np.uint32)
    above, below, touches = np.empty(2 * end, np.uint32), np.empty(2 * end, np.uint32), 0
    for at in range(first + stride, end, LANES):
        inside = less_bits(repeat(-1), load(flat, at))
        left = less_bits(_differs(flat, at, at - 1), one)
        right = less_bits(_differs(flat, at, at + 1), one)
        up = less_bits(_differs(flat, at, at - stride), one)
        up_left = less_bits(_differs(flat, at, at - stride - 1), one)
        up_right = less_bits(_differs(flat, at, at - stride + 1), one) & ~(up | right) & inside
        found = ((up & ~(left & up_left)) | (up_left & ~(up | left))) & inside | up_right << LANES
        while found:
            bit = lowest_one(found)
            found &= found - 1
            own, shift = at + bit % LANES, 1 if bit >= LANES else (up >> bit & 1) - 1
            above[np.uint64(touches)] = element(runs, own - stride + shift)
            below[np.uint64(touches)] = element(runs, own)
            touches += 1
    for touch in range(touches):  # A parent always comes before its child.
        a, b = parents[parents[above[touch]]], parents[below[touch]]
        while parents[a] != a or parents[b] != b:
            parents[a], parents[b] = parents[parents[a]], parents[parents[b]]
            a, b = parents[a], parents[b]
        parents[max(a, b)] = parents[above[touch]] = parents[below[touch]] = min(a, b)
    areas, out = np.zeros(count + 1, np.int32), np.empty((height, width), np.int32)
    for run in range(1, count + 1):
        parents[run] = parents[parents[run]]
        areas[parents[run]] += ends[run] - ends[run - 1]
    for y in range(height):
        for x in range(width):
            out[y, x] = areas[parents[element(runs, first + y * stride + x)]]
    return out


@kernel
def like_neighbours(labels: np.ndarray, colours: int, steps: np.ndarray) -> np.ndarray:
    """Per colour, its pixels and then the like neighbours found by each ring of `(y, x)` steps.

    There are three rings of four steps. Each stands for its opposite too, which finds the same
    pairs. A pixel's four counts are added at once, as 16 bits each of one word.
    """
    height, width = labels.shape
    flat, stride, first = _framed(labels, np.abs(steps).max())
    alike, counts = np.empty(width + LANES, np.int16), np.zeros((4, colours), np.int64)
    packed = np.zeros((4, colours), np.int64)
    for y in range(height):
        for x in range(0, width, LANES):
            at, code = first + y * stride + x, repeat(0x444)
            for ring in range(3):
                for step in range(4):
                    other = at + steps[ring, step, 0] * stride + steps[ring, step, 1]
                    code = code - (_differs(flat, at, other) << 4 * ring)
            store(alike, x, code)
        for x in range(width):
            spread = element(alike, x) * (1 << 16 | 1 << 28 | 1 << 40) & 0x0007_0007_0007_0000
            packed[x & 3, element(labels, y * width + x)] += spread + 1
        if y % 64 == 63 or y == height - 1:  # Before they can overflow, at 1,000 px a row.
            for table in range(4):
                for colour in range(colours):
                    for k in range(4):
                        counts[k, colour] += (packed[table, colour] >> 16 * k & 0xFFFF) << min(k, 1)
                    packed[table, colour] = 0
    return counts
