"""Multi-head attention inside a kernel, with both of its products in 16-bit integers."""

import math

import numpy as np

from cbir._util.lanes import (
    FLOAT_LANES,
    as_floats,
    from_bits,
    highest,
    kernel_part,
    load,
    repeat,
    rounded,
    store,
    total,
)
from cbir.features.networks.products import (
    TILE_COLUMNS,
    TILE_ROWS,
    multiply_half_tile,
    multiply_tile,
)
from cbir.features.networks.transformer import HEAD_WIDTH

#: The largest query or key at which their dot product fits 32 bits.
KEY_LEVELS = math.isqrt((2**31 - 1) // HEAD_WIDTH) - 1
#: The largest value, and the sum of a query's shares.
VALUE_LEVELS = 2**15 - 2
#: From a dot product to an exponent of two.
TEMPERATURE = math.log2(math.e) / math.sqrt(HEAD_WIDTH)
#: Far below any dot product, and yet finite.
NO_KEY = -1e30


@kernel_part
def attend(
    projected: np.ndarray,
    count: int,
    attended: np.ndarray,
    head_levels: np.ndarray,
    key_words: np.ndarray,
    value_words: np.ndarray,
    scores: np.ndarray,
    shares: np.ndarray,
) -> None:
    """From the queries, keys and values of `count` tokens to `attended`. The rest is scratch."""
    rows, width = attended.shape
    keys, pairs = scores.shape[1], (count + 1) // 2
    head_words = head_levels.view(np.int32)
    for head in range(0, width, HEAD_WIDTH):
        key_step = _quantise(projected, count, width + head, KEY_LEVELS, head_levels)
        for token in range(count):
            for word in range(HEAD_WIDTH // 2):
                key_words[word, token] = head_words[token, word]
        value_step = _quantise(projected, count, 2 * width + head, VALUE_LEVELS, head_levels)
        value_levels = value_words.view(np.int16)
        for pair in range(pairs):
            for channel in range(HEAD_WIDTH):
                value_levels[pair, 2 * channel] = head_levels[2 * pair, channel]
                value_levels[pair, 2 * channel + 1] = head_levels[2 * pair + 1, channel]
        query_step = _quantise(projected, count, head, KEY_LEVELS, head_levels)
        for row in range(0, rows, TILE_ROWS):
            at, steps = row * HEAD_WIDTH, HEAD_WIDTH // 2
            for key in range(0, keys, TILE_COLUMNS):
                if key + TILE_COLUMNS <= keys:
                    multiply_tile(head_levels, at, key_words, key, steps, scores, key)
                else:
                    multiply_half_tile(head_levels, at, key_words, key, steps, scores, key)
            _softmax(scores, count, np.float32(query_step * key_step * TEMPERATURE), shares)
            corner = row * width + head
            multiply_tile(shares, 0, value_words, 0, pairs, attended, corner)
            for start in range(corner, corner + TILE_ROWS * width, width):
                for place in range(start, start + HEAD_WIDTH, FLOAT_LANES):
                    store(attended, place, load(attended, place) * (value_step / VALUE_LEVELS))


@kernel_part
def _quantise(
    projected: np.ndarray, count: int, column: int, largest: int, levels: np.ndarray
) -> float:
    """One head's columns as whole levels up to `largest`. Returns the size of a level."""
    stride, top, bottom = projected.shape[1], repeat(1e-12), repeat(0.0)
    for token in range(count):
        start = token * stride + column
        a, b = load(projected, start), load(projected, start + FLOAT_LANES)
        c, d = load(projected, start + 2 * FLOAT_LANES), load(projected, start + 3 * FLOAT_LANES)
        top, bottom = max(top, max(max(a, b), max(c, d))), min(bottom, min(min(a, b), min(c, d)))
    step = highest(max(top, bottom * -1)) / largest
    for token in range(count):
        for channel in range(0, HEAD_WIDTH, FLOAT_LANES):
            values = load(projected, token * stride + column + channel) * (1 / step)
            store(levels, token * HEAD_WIDTH + channel, rounded(values))
    return step


@kernel_part
def _softmax(scores: np.ndarray, count: int, factor: np.float32, shares: np.ndarray) -> None:
    """The shares of each row's first `count` scores, which add up to `VALUE_LEVELS`."""
    keys = scores.shape[1]
    for row in range(TILE_ROWS):
        for key in range(count, keys):
            scores[row, key] = NO_KEY
    for start in range(0, TILE_ROWS * keys, keys):
        top, sums = repeat(NO_KEY), repeat(0.0)
        for place in range(start, start + keys, 2 * FLOAT_LANES):
            top = max(top, max(load(scores, place), load(scores, place + FLOAT_LANES)))
        best = highest(top)
        for place in range(start, start + keys, FLOAT_LANES):
            exponents = max((load(scores, place) - best) * factor, -100)
            whole = rounded(exponents)
            rest = exponents - as_floats(whole)
            # 2 ** rest, to a part in ten thousand.
            powers = ((rest * 0.05517168 + 0.24261112) * rest + 0.69326099) * rest + 0.99992807
            powers = powers * from_bits((whole + 127) << 23)
            store(scores, place, powers)
            sums = sums + powers
        scale = np.float32(VALUE_LEVELS) / total(sums)
        for place in range(start, start + keys, FLOAT_LANES):
            store(shares, place, rounded(load(scores, place) * scale))
