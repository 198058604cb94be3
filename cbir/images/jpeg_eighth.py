"""Decode an ordinary JPEG at an eighth of its size, where each block of luma is one pixel.

libjpeg then still decodes every coefficient, one at a time. This skips several with each look-up,
and gives the same pixels. Whatever is unusual or damaged is left to libjpeg.
"""

import struct
from collections.abc import Iterator

import numpy as np

from cbir.images.jpeg_scan import decode_scan, fill_skips, unstuff

_TABLES, _QUANTISERS, _RESTART_INTERVAL, _SCAN, _ADOBE = 0xC4, 0xDB, 0xDD, 0xDA, 0xEE
_SEQUENTIAL = (0xC0, 0xC1)
#: The row and the column of each coefficient, in the order of the file.
_ROWS, _COLUMNS = np.array(
    sorted(np.ndindex(8, 8), key=lambda at: (sum(at), at[0] if sum(at) % 2 else at[1]))
).T
#: Each cosine's mean over the first half of a block. An odd one has the opposite in the second.
_HALF_MEANS = np.cos(np.outer(np.arange(8), np.arange(4) + 0.5) * np.pi / 8).mean(axis=1) / 2
_HALF_MEANS[0] = 8**-0.5
#: What each coefficient adds to the four quarters of its block, `(64, 4)`.
_QUARTERS = (
    (_HALF_MEANS[_ROWS] * _HALF_MEANS[_COLUMNS])[:, None]
    * (-1.0) ** (np.outer(_ROWS, [0, 0, 1, 1]) + np.outer(_COLUMNS, [0, 1, 0, 1]))
).round(12)


def decode_eighth(content: bytes) -> np.ndarray | None:
    """`(height, width, 3)` RGB, or None unless it is a sound, sequential, 8-bit YCbCr JPEG."""
    try:
        return _decode(content)
    except (ValueError, KeyError, IndexError, struct.error):
        return None


def _decode(content: bytes) -> np.ndarray | None:
    codes: dict[int, np.ndarray] = {}
    quantisers, frames, interval, start = {}, [], 0, 0
    for marker, body, end in _segments(content):
        if marker == _TABLES:
            codes.update(_huffman_tables(body))
        elif marker == _QUANTISERS:
            for number, *own_steps in struct.iter_unpack("65B", body):
                if number > 3:  # Its steps have 16 bits.
                    return None
                quantisers[number] = own_steps
        elif marker == _RESTART_INTERVAL:
            (interval,) = struct.unpack(">H", body)
        elif marker in _SEQUENTIAL:
            frames.append(body)
        elif marker == _SCAN:
            scan, start = body, end
        elif marker < 0xE0 or (marker == _ADOBE and body[11:12] != b"\1"):
            return None
    [frame] = frames
    depth, height, width, count, layers = struct.unpack(">BHHB9s", frame)
    is_whole = (depth, count, scan[:1], scan[7:]) == (8, 3, b"\3", b"\0\x3f\0")
    is_ycc = layers[0::3] == scan[1:7:2] == b"\1\2\3"
    is_usual = layers[1] in (0x11, 0x21, 0x12, 0x22) and layers[4::3] == b"\x11\x11"
    if not (is_whole and is_ycc and is_usual and width and height):
        return None
    across, down = divmod(layers[1], 16)
    tables = np.stack([codes[n] for own in scan[2:7:2] for n in (own >> 4, 16 | own & 15)])
    steps = np.array([quantisers[number] for number in layers[2::3]])
    rows, columns = -(-height // (8 * down)), -(-width // (8 * across))
    ends = np.empty(-(-rows * columns // interval) if interval else 1, np.int64)
    bits = unstuff(np.frombuffer(content, np.uint8, offset=start), ends)
    pixels = np.empty((rows * down, columns * across, 3), np.uint8)
    quarters = (steps[..., None] * _QUARTERS).astype(np.float32)
    coding = tables, *fill_skips(tables), quarters, across, down, interval or rows * columns
    is_sound = len(bits) and decode_scan(bits, ends, *coding, pixels)
    return pixels[: -(-height // 8), : -(-width // 8)] if is_sound else None


def _segments(content: bytes) -> Iterator[tuple[int, bytes, int]]:
    """The marker, body and end of each, up to the first scan's header."""
    end, marker = 2, 0
    while marker != _SCAN:
        flag, marker, length = struct.unpack_from(">BBH", content, end)
        if flag != 0xFF or marker == 0xFF or length < 2:
            raise ValueError("no segment")
        start, end = end + 4, end + 2 + length
        yield marker, content[start:end], end


def _huffman_tables(body: bytes) -> Iterator[tuple[int, np.ndarray]]:
    """For any 16 bits: the length of their first code times 256, plus its symbol. Zero is none."""
    while body:
        lengths = np.repeat(np.arange(1, 17), np.frombuffer(body, np.uint8, 16, 1))
        symbols, spans = np.frombuffer(body, np.uint8, len(lengths), 17), 1 << 16 - lengths
        if spans.sum() >= 1 << 16 or (body[0] < 16 and symbols.max() > 15):
            raise ValueError("no code")
        table = np.zeros(1 << 16, np.uint16)
        table[: spans.sum()] = np.repeat((lengths << 8 | symbols).astype(np.uint16), spans)
        yield body[0], table
        body = body[17 + len(lengths) :]
