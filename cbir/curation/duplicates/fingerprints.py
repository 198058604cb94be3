"""Pair the pictures whose whole frames look alike, in a time that grows only with their number."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

from cbir._util.kernels import kernel, ones
from cbir._util.threads import map_in_threads
from cbir.features.fingerprint import FREQUENCIES

#: Unrelated fingerprints differ in about 128 bits, and a captioned copy's in up to this many.
RADIUS_BITS = 70
#: A fingerprint is filed under each of its sixteen pieces, and sought with any one bit changed.
PIECES = 16
#: No more are read under one piece, which only a crowd of look-alikes fills.
MOST_SCANNED = 24
#: A picture with this many look-alikes is in a crowd: a timelapse, or a pile of forms.
CROWD = 24
#: In a crowd, the nearest few are chosen by a finer likeness.
CROWD_NEIGHBOURS = 3
SKETCH_PX, SKETCH_SIZE = 64, 96
#: Up to this many sketches are searched exactly.
EXACT_SKETCHES = 5000
QUERIES_AT_ONCE = 4096


def turned(fingerprints: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Those of the seven turned and mirrored pictures, each with its placement."""
    bits = np.unpackbits(fingerprints, axis=1).reshape(-1, FREQUENCIES, FREQUENCIES)
    odd = (np.arange(FREQUENCIES) % 2).astype(np.uint8)
    for number in range(1, 8):
        across, down, transposed = number & 1, number >> 1 & 1, number >> 2
        changed = bits ^ (odd * across ^ (odd * down)[:, None])
        placement = np.array([[1 - 2 * across, 0, across], [0, 1 - 2 * down, down], [0, 0, 1.0]])
        if transposed:
            changed, placement = changed.swapaxes(1, 2), placement[[1, 0, 2]]
        yield np.packbits(changed.reshape(len(bits), -1), axis=1), placement


class FingerprintIndex:
    def __init__(self, fingerprints: np.ndarray) -> None:
        self._words = np.ascontiguousarray(fingerprints).view(np.uint64)
        pieces = self._words.view(np.uint16).T
        self._rows = np.argsort(pieces, axis=1, kind="stable").astype(np.int32)
        counts = np.array([np.bincount(piece, minlength=1 << 16) for piece in pieces])
        self._starts = np.pad(counts.cumsum(axis=1), ((0, 0), (1, 0))).astype(np.int32)

    def nearest(self, queries: np.ndarray) -> np.ndarray:
        """`(queries, CROWD)` rows within the radius, the nearest first, and then -1."""
        words = np.ascontiguousarray(queries).view(np.uint64)
        found = np.full((len(words), CROWD), -1, np.int32)

        def search(start: int) -> None:
            chunk = slice(start, start + QUERIES_AT_ONCE)
            asked = words[chunk]
            _nearest(
                self._words, self._rows, self._starts, asked, asked.view(np.uint16), found[chunk]
            )

        list(map_in_threads(search, range(0, len(words), QUERIES_AT_ONCE)))
        return found


@kernel
def _nearest(
    words: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    asked: np.ndarray,
    pieces: np.ndarray,
    found: np.ndarray,
) -> None:
    distances = np.empty(CROWD, np.int64)
    for query in range(len(asked)):
        distances[:] = RADIUS_BITS + 1
        best = found[query]
        for piece in range(PIECES):
            for flip in range(17):
                key = pieces[query, piece] ^ (1 << flip >> 1)
                start = starts[piece, key]
                for row in rows[piece, start : min(starts[piece, key + 1], start + MOST_SCANNED)]:
                    distance = np.int64(0)
                    for word in range(4):
                        distance += ones(words[row, word] ^ asked[query, word])
                    if distance >= distances[-1] or row in best:
                        continue
                    at = CROWD - 1
                    while at and distances[at - 1] > distance:
                        distances[at], best[at] = distances[at - 1], best[at - 1]
                        at -= 1
                    distances[at], best[at] = distance, row


def sketches(rows: np.ndarray, greys: Callable[[np.ndarray], list[np.ndarray]]) -> np.ndarray:
    """Short vectors that are as far apart as the thumbnails are, whatever their brightness."""
    axes = np.random.default_rng(0).standard_normal((SKETCH_PX**2, SKETCH_SIZE), np.float32)

    def sketch(chunk: np.ndarray) -> np.ndarray:
        size = (SKETCH_PX, SKETCH_PX)
        small = [cv2.resize(grey, size, interpolation=cv2.INTER_AREA) for grey in greys(chunk)]
        table = np.array(small, np.float32).reshape(len(chunk), -1)
        table -= table.mean(axis=1, keepdims=True)
        return table / (table.std(axis=1, keepdims=True) + 1) @ axes

    return np.vstack(list(map_in_threads(sketch, np.array_split(rows, len(rows) // 256 + 1))))


def nearest_sketches(stored: np.ndarray, queries: np.ndarray, count: int) -> np.ndarray:
    """`(queries, count)` rows of `stored`, or -1."""
    import faiss

    centre = stored.mean(axis=0)  # Far from the origin, float32 would lose their differences.
    is_few = len(stored) <= EXACT_SKETCHES
    index = faiss.IndexFlatL2(SKETCH_SIZE) if is_few else faiss.IndexHNSWFlat(SKETCH_SIZE, 16)
    index.add(stored - centre)
    return index.search(queries - centre, count)[1]
