"""The loop that searches the lists of local codes. It imports Numba, so import it late."""

import numpy as np

from cbir._util.bits import lowest_one, nearer_of_eight, prefetch, word_at
from cbir._util.kernels import kernel, ones

CODE_BYTES, ID_BYTES = 16, 8


@kernel
def scan_lists(
    buffer: np.ndarray,
    starts: np.ndarray,
    lists: np.ndarray,
    asking: np.ndarray,
    codes: np.ndarray,
    distances: np.ndarray,
    ids: np.ndarray,
) -> None:
    """Visit each of the `lists` for the row of `codes` that is `asking`.

    That row of `distances` and `ids` holds the nearest so far, in order. A list lies in `buffer`
    from its place in `starts`: all its codes, then all their ids.
    """
    last = distances.shape[1] - 1
    for visit in range(len(lists)):
        start, row = starts[lists[visit]], asking[visit]
        count = (starts[lists[visit] + 1] - start) // (CODE_BYTES + ID_BYTES)
        ids_at, low, high = start + CODE_BYTES * count, codes[row, 0], codes[row, 1]
        ahead = starts[lists[min(visit + 1, len(lists) - 1)]]
        limit = np.int64(distances[row, last])
        # The last eight end with the list, so the first may begin in what lies before it.
        for first in range(-(-count % 8), count, 8):
            prefetch(buffer, ahead)
            prefetch(buffer, ahead + 64)
            ahead += 128
            nearer = nearer_of_eight(buffer, start + CODE_BYTES * first, low, high, limit)
            while nearer:
                number = first + lowest_one(nearer)
                nearer &= nearer - 1
                at = start + CODE_BYTES * number
                distance = ones(word_at(buffer, at) ^ low) + ones(word_at(buffer, at + 8) ^ high)
                if number < 0 or distance >= limit:
                    continue
                place = last
                while place and distances[row, place - 1] > distance:
                    distances[row, place] = distances[row, place - 1]
                    ids[row, place] = ids[row, place - 1]
                    place -= 1
                # Most are displaced again, so only the id's place is noted, as a negative number.
                distances[row, place], ids[row, place] = distance, -(ids_at + ID_BYTES * number)
                limit = np.int64(distances[row, last])
    for row in range(len(ids)):
        for place in range(last + 1):
            if ids[row, place] < 0:
                ids[row, place] = word_at(buffer, -ids[row, place])
