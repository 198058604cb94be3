"""The loop that searches the lists of local codes. It imports Numba, so import it late."""

import numpy as np

from cbir._util.bits import lowest_one, nearer_of_eight, prefetch, word_at
from cbir._util.kernels import kernel, ones

CODE_BYTES, ID_BYTES = 16, 8
#: A key is a distance, then the number of an index, then the place of an id in that index.
DISTANCE_SHIFT, INDEX_SHIFT = 55, 34


@kernel
def scan_lists(
    buffer: np.ndarray,
    starts: np.ndarray,
    index: int,
    lists: np.ndarray,
    asking: np.ndarray,
    codes: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Visit each of the `lists` for the row of `codes` that is `asking`.

    That row of `keys` holds the nearest so far, in order. A list lies in `buffer` from its place in
    `starts`: all its codes, then all their ids. Most ids are never needed, so none is read.
    """
    last = keys.shape[1] - 1
    for visit in range(len(lists)):
        start, row = starts[lists[visit]], asking[visit]
        count = (starts[lists[visit] + 1] - start) // (CODE_BYTES + ID_BYTES)
        ids_at, low, high = start + CODE_BYTES * count, codes[row, 0], codes[row, 1]
        ahead = starts[lists[min(visit + 1, len(lists) - 1)]]
        best = keys[row]
        limit = best[last] >> DISTANCE_SHIFT
        # The last eight end with the list, so the first may begin in what lies before it.
        for first in range(-(-count % 8), count, 8):
            prefetch(buffer, ahead)
            prefetch(buffer, ahead + 64)
            ahead += 128
            nearer = nearer_of_eight(buffer, start + CODE_BYTES * first, low, high, limit)
            nearer &= -1 << max(-first, 0)
            while nearer:
                number = first + lowest_one(nearer)
                nearer &= nearer - 1
                at = start + CODE_BYTES * number
                distance = ones(word_at(buffer, at) ^ low) + ones(word_at(buffer, at + 8) ^ high)
                key = distance << DISTANCE_SHIFT | index << INDEX_SHIFT | ids_at + ID_BYTES * number
                for place in range(last + 1):  # An insertion without a branch to mispredict.
                    best[place], key = min(best[place], key), max(best[place], key)
                limit = best[last] >> DISTANCE_SHIFT
