"""Dense SIFT's bins of gradients, and the nearest visual word to each descriptor."""

import numpy as np

from cbir._util.bits import lowest_one
from cbir._util.kernels import kernel
from cbir._util.lanes import FLOAT_LANES, highest, load, repeat, store, total
from cbir._util.pixel_lanes import ROWS, element, less_bits, load_pairs, multiply, root

#: Descriptors at a time, whose scores then stay in cache.
BATCH = 4 * ROWS


@kernel
def root_sift(padded: np.ndarray, faint: float, out: np.ndarray) -> None:
    """Of patches of 4 x 4 bins of 4 px, every second bin, in a square with a border of a pixel."""
    side, zero, root2 = len(padded) - 2, repeat(np.float32(0)), np.float32(np.sqrt(2))
    count, stride = side // 4, (side // 64 + 2) * 64
    levels = np.zeros(padded.size + 2 * FLOAT_LANES, np.float32)
    for at in range(padded.size):
        levels[np.uint64(at)] = element(padded, at) * np.float32(0.5)
    # A row is shared bilinearly between two strips of bins, and a strip's columns likewise.
    strips, pooled = np.zeros((2, 8, stride), np.float32), np.empty((8, stride // 4), np.float32)
    phases, bins = np.empty((2, stride // 2), np.float32), np.zeros((count, count * 8), np.float32)
    for y in range(side + 2):
        strip, share = (y + 2) // 4, np.float32(((y + 2) % 4 + 0.5) / 4)
        rising, falling = strip % 2 * 8 * stride + 2, (1 - strip % 2) * 8 * stride + 2
        for x in range(0, side if y < side else 0, FLOAT_LANES):
            at = (y + 1) * (side + 2) + x + 1
            dx = load(levels, at + 1) - load(levels, at - 1)
            dy = load(levels, at + side + 2) - load(levels, at - side - 2)
            left, up = zero - dx, zero - dy
            wide, tall = max(dx, left), max(dy, up)
            # A gradient is a sum of steps along the nearest axis and the nearest diagonal,
            # which shares it between two directions without an arctangent.
            steps = (
                dx - tall, min(dx, dy) * root2, dy - wide, min(left, dy) * root2,
                left - tall, min(left, up) * root2, up - wide, min(dx, up) * root2,
            )  # fmt: skip
            for direction in range(8):
                step, to = max(steps[direction], zero), direction * stride + x
                store(strips, rising + to, load(strips, rising + to) + step * share)
                store(strips, falling + to, load(strips, falling + to) + step * (1 - share))
        if (y + 2) % 4 < 3:
            continue
        for direction in range(8):
            first = falling - 2 + direction * stride
            store(strips, first + 2 + side, zero)  # What lay beyond the row.
            for x in range(0, stride, 2 * FLOAT_LANES):
                even, odd = load_pairs(strips, first + x)
                store(phases, x // 2, even)
                store(phases, (stride + x) // 2, odd)
                store(strips, first + x, zero)
                store(strips, first + x + FLOAT_LANES, zero)
            for column in range(0, count, FLOAT_LANES):
                p0, p2 = load_pairs(phases, 2 * column)
                p1, p3 = load_pairs(phases, stride // 2 + 2 * column)
                p4, p6 = load_pairs(phases, 2 * column + 2)
                p5, p7 = load_pairs(phases, stride // 2 + 2 * column + 2)
                tent = p0 + p7 + (p1 + p6) * 3 + (p2 + p5) * 5 + (p3 + p4) * 7
                store(pooled, direction * (stride // 4) + column, root(tent * np.float32(0.125)))
        for column in range(count if strip else 0):
            for direction in range(8):
                place = np.uint64(strip - 1), np.uint64(8 * column + direction)
                bins[place] = element(pooled, direction * (stride // 4) + column)
    patches = count // 2 - 1
    for patch in range(patches**2):
        first, squares = 2 * (patch // patches) * count * 8 + patch % patches * 16, zero
        for k in range(8):
            roots = load(bins, first + k // 2 * count * 8 + k % 2 * 16)
            squares = squares + roots * roots
        scale = np.float32(1) / np.sqrt(total(squares) + np.float32(faint))
        for k in range(8):
            roots = load(bins, first + k // 2 * count * 8 + k % 2 * 16)
            store(out, patch * 128 + k * 16, roots * scale)


@kernel
def nearest_words(
    descriptors: np.ndarray, mirror: np.ndarray, centres: np.ndarray, biases: np.ndarray
) -> np.ndarray:
    """Words come in mirrored pairs, which halves the work.

    `mirror` pairs the columns, `(2, 64)`. `centres` is `(2, 64, pairs)`: half the sums, then half
    the differences, of those columns. The sums score both words of a pair alike, and the
    differences choose between them.
    """
    half, pairs, zero = mirror.shape[1], centres.shape[2], repeat(np.float32(0))
    sums, differences = np.zeros((BATCH, half), np.float32), np.zeros((BATCH, half), np.float32)
    scores, leads = np.empty((BATCH, pairs), np.float32), np.empty((BATCH, pairs), np.float32)
    words = np.empty(len(descriptors), np.int64)
    for start in range(0, len(words), BATCH):
        count = min(BATCH, len(words) - start)
        for n in range(count):
            for k in range(half):
                a = element(descriptors, (start + n) * 2 * half + element(mirror, k))
                b = element(descriptors, (start + n) * 2 * half + element(mirror, half + k))
                sums[n, k], differences[n, k] = a + b, a - b
        multiply(sums, centres[0], scores)
        multiply(differences, centres[1], leads)
        for n in range(count):
            best = repeat(np.float32(-1e9))
            for k in range(0, pairs, FLOAT_LANES):
                lead = load(leads, n * pairs + k)
                own = load(scores, n * pairs + k) + max(lead, zero - lead) + load(biases, k)
                store(scores, n * pairs + k, own)
                best = max(best, own)
            best, pair = repeat(highest(best)), 0
            for k in range(pairs - FLOAT_LANES, -1, -FLOAT_LANES):
                found = less_bits(load(scores, n * pairs + k), best) ^ 0xFFFF
                pair = k + lowest_one(found | 0x10000) if found else pair
            words[start + n] = 2 * pair + (leads[n, pair] < 0)
    return words
