"""Sample patches from a pyramid, and find the direction in which each faces."""

import numpy as np

from cbir._util.bits import word_at
from cbir._util.kernels import kernel
from cbir._util.lanes import (
    FLOAT_LANES,
    as_floats,
    from_bits,
    load,
    repeat,
    rounded,
    store,
    total,
)
from cbir._util.pixel_lanes import element, floored, load_pairs, root


@kernel
def sample(
    pixels: np.ndarray,
    layout: np.ndarray,
    per_octave: int,
    blur: float,
    frames: np.ndarray,
    offsets: np.ndarray,
    out: np.ndarray,
) -> None:
    """Bilinearly, for frames of x, y, size and angle. `pixels` are the pyramid's bytes.

    One word of eight bytes holds two neighbours, whether they are grey floats or RGB bytes.
    """
    channels, points = out.shape[1:]
    pixel_bytes, zero = (4 if channels == 1 else 3), np.float32(0)
    places, shares = np.empty(points, np.int32), np.empty((2, points), np.float32)
    words = np.empty(2 * points, np.uint64)
    halves = words.view(np.int32)
    for n in range(len(frames)):
        sigma = max(frames[n, 2] / 2, 1e-3)
        level = min(max(int(np.rint(per_octave * np.log2(sigma * blur))), 0), len(layout) - 1)
        start, height, width = layout[level, 0], layout[level, 1], layout[level, 2]
        shrink = np.float32(1 / layout[level, 3])
        x0, y0, reach = frames[n, 0] * shrink, frames[n, 1] * shrink, np.float32(sigma) * shrink
        cos, sin = np.cos(frames[n, 3]) * reach, np.sin(frames[n, 3]) * reach
        for p in range(0, points, FLOAT_LANES):
            u, v = load(offsets, p), load(offsets, points + p)
            x = min(max(u * cos - v * sin + x0, zero), np.float32(width - 1))
            y = min(max(u * sin + v * cos + y0, zero), np.float32(height - 1))
            # Clamped as integers too, so that a keypoint of NaN reads inside the level.
            column = min(max(rounded(floored(x)), 0), max(width - 2, 0))
            row = min(max(rounded(floored(y)), 0), max(height - 2, 0))
            store(places, p, row * width + column)
            store(shares, p, x - as_floats(column))
            store(shares, points + p, y - as_floats(row))
        first = 4 * start if channels == 1 else start
        below = width * pixel_bytes if height > 1 else 0
        for p in range(points):
            at = first + element(places, p) * pixel_bytes
            words[np.uint64(p)] = word_at(pixels, at)
            words[np.uint64(points + p)] = word_at(pixels, at + below)
        for p in range(0, points, FLOAT_LANES):
            top, bottom = load_pairs(halves, 2 * p), load_pairs(halves, 2 * (points + p))
            right, down = load(shares, p), load(shares, points + p)
            for channel in range(channels):
                if channels == 1:
                    a, b = from_bits(top[0]), from_bits(top[1])
                    c, d = from_bits(bottom[0]), from_bits(bottom[1])
                else:
                    half, own, next_ = min(channel, 1), 8 * channel, 8 * (channel + 3) % 32
                    a, b = as_floats(top[0] >> own & 255), as_floats(top[half] >> next_ & 255)
                    c, d = as_floats(bottom[0] >> own & 255), as_floats(bottom[half] >> next_ & 255)
                upper, lower = a + (b - a) * right, c + (d - c) * right
                store(out, (n * channels + channel) * points + p, upper + (lower - upper) * down)


@kernel
def peak_directions(
    patches: np.ndarray, side: int, window: np.ndarray, waves: np.ndarray, out: np.ndarray
) -> None:
    """From four harmonics of the gradients' directions, which `waves` turn into a histogram."""
    directions = waves.shape[1]
    histogram = np.empty(directions, np.float32)
    for n in range(len(patches)):
        c1 = s1 = c2 = s2 = c3 = s3 = c4 = s4 = repeat(np.float32(0))
        for p in range(0, window.size, FLOAT_LANES):
            at = n * patches.shape[2] + p
            falling = load(patches, at + side + 1) - load(patches, at)
            rising = load(patches, at + 1) - load(patches, at + side)
            dx, dy = falling + rising, falling - rising
            inverse = repeat(np.float32(1)) / root(dx * dx + dy * dy + np.float32(1e-6))
            cos, sin = dx * inverse, dy * inverse
            c, s = dx * load(window, p), dy * load(window, p)
            c1, s1 = c1 + c, s1 + s
            c, s = c * cos - s * sin, c * sin + s * cos
            c2, s2 = c2 + c, s2 + s
            c, s = c * cos - s * sin, c * sin + s * cos
            c3, s3 = c3 + c, s3 + s
            c4, s4 = c4 + c * cos - s * sin, s4 + c * sin + s * cos
        harmonics = (c1, s1, c2, s2, c3, s3, c4, s4)
        for p in range(0, directions, FLOAT_LANES):
            counts = repeat(np.float32(0))
            for k in range(len(harmonics)):
                counts = counts + load(waves, k * directions + p) * total(harmonics[k])
            store(histogram, p, counts)
        peak, most = 0, histogram[0]
        for p in range(directions):
            peak, most = (p, histogram[p]) if histogram[p] > most else (peak, most)
        before, after = histogram[peak - 1], histogram[peak + 1 - directions]
        turn = peak + 0.5 * (after - before) / max(2 * most - before - after, 1e-9)
        out[n] = (turn + directions if turn < 0 else turn) * (2 * np.pi / directions)
