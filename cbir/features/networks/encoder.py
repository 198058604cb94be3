"""A whole vision transformer as one kernel, with 8-bit products, for x86 processors.

Before each linear layer a token is rotated and then scaled by itself, so an outlier costs the
other channels little and the other tokens nothing.
"""

import threading
from typing import Any

import numpy as np

from cbir._util.kernels import kernel
from cbir._util.lanes import (
    FLOAT_LANES,
    butterfly,
    highest,
    kernel_part,
    load,
    repeat,
    rounded,
    store,
    swapped,
    total,
    whole_lanes,
)
from cbir.features.networks.attention import attend
from cbir.features.networks.processor import LONGEST_INPUTS, ROUNDING, ZERO_LEVEL, instructions
from cbir.features.networks.products import TILE_COLUMNS, TILE_ROWS, multiply_bytes, multiply_tile
from cbir.features.networks.transformer import EPSILON, HEAD_WIDTH

_OFFERED = instructions()
HAS_VNNI = _OFFERED is not None and _OFFERED.has_vnni
#: What a linear layer does with its outputs.
KEEP, ACTIVATE, ADD = range(3)
#: The normal distribution function is 0.5 + x * p(x * x) within this reach, to 2e-4.
GELU_REACH = 4.0
GELU_TERMS = (
    2.36805016e-08,
    -1.65262146e-06,
    4.92371639e-05,
    -8.29199940e-04,
    8.86553412e-03,
    -6.48466512e-02,
    3.98172171e-01,
)


class Encoder:
    """Runs the weights that `packing.pack` laid out. Threads may share it."""

    def __init__(self, packed: np.ndarray) -> None:
        names = "patch_panels", "offsets", "norms", "levels", "runs", "terms"
        self._weights = [np.asarray(packed[name]) for name in names]
        for array in self._weights:  # As a mapped file's are, so that one compilation serves.
            array.flags.writeable = False
        self._count, self._width = packed["offsets"].shape
        self._patch_px, self._hidden = map(int, packed["sizes"])
        self._thread = threading.local()

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """The `(tokens, width)` of one `(side, side, 3)` uint8 picture."""
        if not hasattr(self._thread, "scratch"):
            self._thread.scratch = self._scratch()
        patches, _, normed, *_ = self._thread.scratch
        grid, side = len(pixels) // self._patch_px, self._patch_px
        # A class token is a patch of zeros, so that only its offset is left.
        own = patches[self._count - grid * grid : self._count].reshape(grid, grid, side, -1)
        own[:] = pixels.reshape(grid, side, grid, -1).swapaxes(1, 2)
        _encode(*self._weights, *self._thread.scratch)
        return normed[: self._count].copy()

    def _scratch(self) -> list[np.ndarray]:
        """It is kept, because fresh pages cost more than a pass over them."""
        rows, keys = -(-self._count // TILE_ROWS) * TILE_ROWS, whole_lanes(self._count)
        widest = max(self._hidden, 3 * self._width)
        shapes: list[tuple[int, int, Any]] = [
            (rows, 3 * self._patch_px**2, np.float32),
            (rows, self._width, np.float32),
            (rows, self._width, np.float32),
            (rows, 3 * self._width, np.float32),
            (rows, self._hidden, np.float32),
            (rows, widest, np.uint8),
            (rows + 1, HEAD_WIDTH, np.int16),
            (HEAD_WIDTH // 2, keys, np.int32),
            (keys // 2, HEAD_WIDTH, np.int32),
            (TILE_ROWS, keys, np.float32),
            (TILE_ROWS, keys, np.int16),
        ]
        return [_aligned(*shape) for shape in shapes]


def _aligned(rows: int, columns: int, dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = rows * columns * np.dtype(dtype).itemsize
    room = np.zeros(size + 64, np.uint8)
    return room[-room.ctypes.data % 64 :][:size].view(dtype).reshape(rows, columns)


@kernel
def _encode(
    patch_panels: np.ndarray,
    offsets: np.ndarray,
    norms: np.ndarray,
    levels: np.ndarray,
    runs: np.ndarray,
    terms: np.ndarray,
    patches: np.ndarray,
    tokens: np.ndarray,
    normed: np.ndarray,
    projected: np.ndarray,
    hidden: np.ndarray,
    inputs: np.ndarray,
    head_levels: np.ndarray,
    key_words: np.ndarray,
    value_words: np.ndarray,
    scores: np.ndarray,
    shares: np.ndarray,
) -> None:
    """From `patches` to `normed`."""
    (rows, width), depth = tokens.shape, patches.shape[1]
    for column in range(0, width, TILE_COLUMNS):
        for row in range(0, rows, TILE_ROWS):
            corner = row * width + column
            multiply_tile(patches, row * depth, patch_panels, column * depth, depth, tokens, corner)
    for place in range(0, offsets.size, FLOAT_LANES):
        store(tokens, place, load(tokens, place) + load(offsets, place))
    weights, read = (levels, runs, terms), np.zeros(2, np.int64)
    for norm in range(len(norms)):
        _normalise(tokens, norms[norm], normed)
        if norm % 2:
            _linear(normed, weights, read, inputs, hidden, np.int64(ACTIVATE))
            _linear(hidden, weights, read, inputs, tokens, np.int64(ADD))
        elif norm + 1 < len(norms):
            _linear(normed, weights, read, inputs, projected, np.int64(KEEP))
            attend(
                projected, len(offsets), normed, head_levels, key_words, value_words, scores, shares
            )
            _linear(normed, weights, read, inputs, tokens, np.int64(ADD))


@kernel_part
def _normalise(tokens: np.ndarray, gain_and_bias: np.ndarray, normed: np.ndarray) -> None:
    width = tokens.shape[1]
    for start in range(0, tokens.size, width):
        sums = squares = repeat(0.0)
        for place in range(start, start + width, FLOAT_LANES):
            values = load(tokens, place)
            sums, squares = sums + values, squares + values * values
        mean = total(sums) / width
        scale = 1 / np.sqrt(max(total(squares) / width - mean * mean, 0) + EPSILON)
        for channel in range(0, width, FLOAT_LANES):
            values = (load(tokens, start + channel) - mean) * scale
            values = values * load(gain_and_bias, channel) + load(gain_and_bias, width + channel)
            store(normed, start + channel, values)


@kernel_part
def _linear(
    given: np.ndarray,
    weights: tuple[np.ndarray, np.ndarray, np.ndarray],
    read: np.ndarray,
    room: np.ndarray,
    outputs: np.ndarray,
    use: np.int64,
) -> None:
    """Apply the next linear layer. `read` counts the levels and the terms used so far."""
    (rows, depth), width, (levels, runs, terms) = given.shape, outputs.shape[1], weights
    inputs = room.reshape(-1)[: given.size].reshape(rows, depth)
    input_steps = _quantise(given, inputs)
    tile, words = np.empty((TILE_ROWS, TILE_COLUMNS), np.float32), depth // 4
    for first in range(0, width, TILE_COLUMNS):
        panel = read[0] + first * words
        for top in range(0, rows, TILE_ROWS):
            multiply_bytes(inputs, top * depth, levels, panel, words, tile, 0, runs)
            for column in range(0, TILE_COLUMNS, FLOAT_LANES):
                term = read[1] + first + column
                zero = load(terms, term) if HAS_VNNI else repeat(0.0)
                step = load(terms, terms.shape[1] + term)
                bias = load(terms, 2 * terms.shape[1] + term)
                for row in range(TILE_ROWS):
                    values = (load(tile, row * TILE_COLUMNS + column) + zero) * step
                    values = values * input_steps[top + row] + bias
                    place = (top + row) * width + first + column
                    if use == ACTIVATE:
                        values = _gelu(values)
                    elif use == ADD:
                        values = values + load(outputs, place)
                    store(outputs, place, values)
    read[0] += width * words
    read[1] += width


@kernel_part
def _quantise(given: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Rotate each token in place, and write it as bytes. Returns each one's size of a level."""
    rows, depth = given.shape
    steps = np.empty(rows, np.float32)
    for row in range(rows):
        top, bottom, longest = repeat(1e-12), repeat(0.0), repeat(0.0)
        for place in range(row * depth, (row + 1) * depth, 2 * FLOAT_LANES):
            low, high = butterfly(load(given, place)), butterfly(load(given, place + FLOAT_LANES))
            low, high = low + high, low - high
            store(given, place, low)
            store(given, place + FLOAT_LANES, high)
            top, bottom = max(top, max(low, high)), min(bottom, min(low, high))
            if not HAS_VNNI:
                squares = low * low + high * high
                squares = squares + swapped(squares, 8)
                squares = squares + swapped(squares, 4)
                longest = max(longest, squares + swapped(squares, 1))
        steps[row] = max(
            highest(max(top, bottom * -1)) / (ZERO_LEVEL - 1),
            np.sqrt(highest(longest)) / (LONGEST_INPUTS - ROUNDING),
        )
        scale = 1 / steps[row]
        for place in range(row * depth, (row + 1) * depth, FLOAT_LANES):
            store(levels, place, rounded(load(given, place) * scale + ZERO_LEVEL))
    return steps


@kernel_part
def _gelu(values: Any) -> Any:
    """It serves for the tanh form too: the two differ by far less than a level."""
    values = max(values, -GELU_REACH)
    near = min(values, GELU_REACH)
    squares, series = near * near, repeat(GELU_TERMS[0])
    for term in GELU_TERMS[1:]:
        series = series * squares + term
    return values * (series * near + 0.5)
