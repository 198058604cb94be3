"""The loop that searches the lists of search codes. It imports Numba, so import it late."""

import numpy as np

from cbir._util.bits import prefetch
from cbir._util.kernels import kernel, ones

WORDS = 8


@kernel
def scan_nearest_lists(
    query: np.ndarray,
    centres: np.ndarray,
    visits: int,
    starts: np.ndarray,
    codes: np.ndarray,
    radius: int,
) -> np.ndarray:
    """Rows of a distance below `radius` and a row of `codes`, from the lists nearest the query.

    All codes are rows of `WORDS` uint64. List `n` has those from `starts[n]` to `starts[n + 1]`.
    """
    apart, tally = np.zeros(len(centres), np.int64), np.zeros(64 * WORDS + 1, np.int64)
    for number in range(len(centres)):
        for word in range(WORDS):
            apart[number] += ones(centres[number, word] ^ query[word])
        tally[apart[number]] += 1
    furthest = 0
    while visits > tally[furthest]:
        visits -= tally[furthest]
        furthest += 1
    chosen, count, room = np.zeros(len(centres) + 1, np.int64), 0, 0
    for number in range(len(centres)):
        if apart[number] < furthest or (apart[number] == furthest and visits > 0):
            visits -= apart[number] == furthest
            chosen[count], count = number, count + 1
            room += starts[number + 1] - starts[number]

    found, kept = np.empty((room, 2), np.int32), 0
    for visit in range(count):
        first, end = starts[chosen[visit]], starts[chosen[visit] + 1]
        ahead = starts[chosen[visit + 1]] - first
        for row in range(first, end):
            prefetch(codes, WORDS * (row + ahead))
            distance = np.int64(0)
            for word in range(WORDS):
                distance += ones(codes[np.uint64(row), word] ^ query[word])
            if distance < radius:
                found[kept, 0], found[kept, 1], kept = distance, row, kept + 1
    return found[:kept]
