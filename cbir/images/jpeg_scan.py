"""The kernels that read a JPEG's entropy-coded data for `jpeg_eighth`. This imports Numba."""

from typing import Any

import numpy as np

from cbir._util.bits import lowest_one, word_at
from cbir._util.kernels import kernel
from cbir._util.lanes import LANES, intrinsic, load, repeat, store
from cbir._util.pixel_lanes import element, less_bits

#: So many bits are looked up at once. The tables of a file then fit in the first cache.
WINDOW = 12
#: Zeros after the data: more than the longest unit of six blocks, so only its start is checked.
PADDING_BYTES = 2048
#: In a skip, from the lowest byte: its bits, the coefficients that it passes, and this flag.
ENDS_BLOCK = 1 << 16


@intrinsic
def _swapped(_: Any, word: Any) -> Any:
    return word(word), lambda _, builder, __, given: builder.bswap(*given)


@kernel
def unstuff(data: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The bits without escapes and markers, or none if the markers are not as expected.

    `ends` gets the byte at which each interval between restarts ends.
    """
    bits, read, written, count = np.zeros(len(data) + PADDING_BYTES, np.uint8), 0, 0, 0
    while read + 1 < len(data):
        if read + LANES + 1 < len(data):
            store(bits, written, load(data, read))
            plain = lowest_one(less_bits(repeat(254), load(data, read)) | 1 << LANES)
            read, written = read + plain, written + plain
        bits[written] = data[read]
        if data[read] != 0xFF:
            read, written = read + 1, written + 1
        elif data[read + 1] == 0:
            read, written = read + 2, written + 1
        else:
            ends[count] = written
            if count == len(ends) - 1:
                return bits if data[read + 1] == 0xD9 else bits[:0]
            if data[read + 1] != 0xD0 + count % 8:
                break
            read, count = read + 2, count + 1
    return bits[:0]


@kernel
def fill_skips(tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each window: the tables' entries if their code fits in it, and each component's skip.

    A skip takes all the codes that begin and end in the window. One of no bits passes too many
    coefficients, so that it is never taken.
    """
    short = np.zeros((6, 1 << WINDOW), np.uint16)
    skips = np.zeros((3, 1 << WINDOW), np.uint32)
    for window in range(1 << WINDOW):
        for number in range(6):
            entry = tables[number, window << 16 - WINDOW]
            short[number, window] = entry if entry >> 8 <= WINDOW else 0
        for component in range(3):
            used = passed = flag = 0
            while used < WINDOW and passed < 64 and not flag:
                entry = tables[2 * component + 1, window << 16 - WINDOW + used & 0xFFFF]
                length, run, size = entry >> 8, entry >> 4 & 15, entry & 15
                if not length or used + length > WINDOW:
                    break
                used += length + size
                flag = 0 if size or run == 15 else ENDS_BLOCK
                passed += 0 if flag else run + 1
            skips[component, window] = used | (passed if used else 64) << 8 | flag
    return short, skips


@kernel
def decode_scan(
    bits: np.ndarray,
    ends: np.ndarray,
    tables: np.ndarray,
    short: np.ndarray,
    skips: np.ndarray,
    quarters: np.ndarray,
    across: int,
    down: int,
    interval: int,
    out: np.ndarray,
) -> bool:
    """False if it is damaged. Chroma at half size both ways gives four pixels for each block."""
    lumas, columns, units = across * down, out.shape[1] // across, out.size // (3 * across * down)
    predictions, levels = np.zeros(3, np.int64), np.empty((3, 4), np.int64)
    for part in range(len(ends)):
        # The next `held` bits are the highest of `word`, and those after them begin at `at`.
        word, held, at = np.uint64(0), 0, ends[part - 1] if part else 0
        predictions[0] = predictions[1] = predictions[2] = 0
        for unit in range(part * interval, min((part + 1) * interval, units)):
            if at > ends[part] + 8:
                return False
            for block in range(lumas + 2):
                component, k = max(block - lumas + 1, 0), 0
                is_split = component > 0 and lumas == 4
                a = b = c = d = np.float32(0)
                while k < 64:
                    word |= _swapped(word_at(bits, at)) >> np.uint64(held)
                    at, held = at + (63 - held >> 3), held | 56
                    table = 2 * component + (k > 0)
                    entry = element(short, (table << WINDOW) + np.int64(word >> np.uint64(52)))
                    if not entry:
                        entry = element(tables, (table << 16) + np.int64(word >> np.uint64(48)))
                        if not entry:
                            return False
                    length, run, size = entry >> 8, entry >> 4 & 15, entry & 15
                    value = np.int64(word << np.uint64(length) >> np.uint64(1)) >> 63 - size
                    value -= (1 << size) - 1 if 2 * value < 1 << size else 0
                    word, held = word << np.uint64(length + size), held - length - size
                    if k == 0:
                        predictions[component] = value = predictions[component] + value
                    elif size == 0 and run < 15:
                        break
                    elif k + run > 63:
                        return False
                    if is_split or k == 0:
                        place, amount = 4 * (64 * component + k + run), np.float32(value)
                        a += amount * element(quarters, place)
                        b += amount * element(quarters, place + 1)
                        c += amount * element(quarters, place + 2)
                        d += amount * element(quarters, place + 3)
                    k += run + 1
                    while not is_split:
                        # Enough bits are left to look up, so that need not wait for the refill.
                        window = np.int64(word >> np.uint64(64 - WINDOW))
                        skip = np.int64(element(skips, (component << WINDOW) + window))
                        if k + (skip >> 8 & 255) > 63:
                            break
                        word |= _swapped(word_at(bits, at)) >> np.uint64(held)
                        at, held = at + (63 - held >> 3), (held | 56) - (skip & 63)
                        word <<= np.uint64(skip & 63)
                        k += skip >> 8
                        if skip & ENDS_BLOCK:
                            break
                if component:
                    for place, mean in enumerate((a, b, c, d)):
                        levels[component, place] = min(max(np.floor(mean + 0.5), -128), 127)
                else:
                    levels[0, block] = min(max(np.floor(a + 128.5), 0), 255)
            top, left = unit // columns * down, unit % columns * across
            for block in range(lumas):  # With libjpeg's own rounding.
                y, blue, red = levels[0, block], levels[1, block], levels[2, block]
                row, column = top + (block >> across - 1), left + (block & across - 1)
                green = 32768 - 22554 * blue - 46802 * red
                out[row, column, 0] = min(max(y + (91881 * red + 32768 >> 16), 0), 255)
                out[row, column, 1] = min(max(y + (green >> 16), 0), 255)
                out[row, column, 2] = min(max(y + (116130 * blue + 32768 >> 16), 0), 255)
        if not 0 <= 8 * (ends[part] - at) + held < 8:
            return False
    return True
